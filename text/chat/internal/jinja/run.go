package jinja

import "context"

const (
	// maxDepth bounds the Go stack. It counts expressions, blocks and the levels of a value together.
	maxDepth = 2000

	// What the budgets charge.
	bytesPerStep  = 8   // of text that is read
	referenceSize = 16  // an item of a list, whose value exists already
	valueSize     = 80  // an item that is new
	entrySize     = 200 // a variable, or an entry of a dict

	stepsBetweenPolls = 1 << 14 // of the context
)

// A run is one rendering.
type run struct {
	ctx                    context.Context
	input                  Input
	steps, bytes, nextPoll int64
	depth, line            int
	out                    *builder
}

// step pays for time, before it is spent.
func (r *run) step(n int64) {
	if r.steps += n; r.steps > r.input.Steps {
		panic(exceeded("more than %d steps", r.input.Steps))
	}
	if r.steps >= r.nextPoll {
		r.nextPoll = r.steps + stepsBetweenPolls
		if err := r.ctx.Err(); err != nil {
			panic(failure{err})
		}
	}
}

// scan pays for reading n bytes.
func (r *run) scan(n int) { r.step(1 + int64(n/bytesPerStep)) }

// allocate pays for memory, before it is taken.
func (r *run) allocate(count, size int) {
	n := int64(count) * int64(size)
	if r.bytes += n; r.bytes > r.input.Bytes {
		panic(exceeded("more than %d bytes of strings and lists", r.input.Bytes))
	}
	r.step(1 + n/(4*bytesPerStep))
}

// descend pays for a level of recursion. Each is matched by an ascend, unless the run fails.
func (r *run) descend() {
	if r.depth++; r.depth > maxDepth {
		panic(exceeded("macros, expressions or values are nested too deeply"))
	}
	r.step(1)
}

func (r *run) ascend() { r.depth-- }

type (
	expression func(*run, *scope) value
	statement  func(*run, *scope) flow
	// flow is how a statement ended.
	flow int
)

const (
	onward flow = iota
	breaking
	continuing
)

func constant(v value) expression { return func(*run, *scope) value { return v } }

func (r *run) eval(e expression, s *scope) value {
	r.descend()
	v := e(r, s)
	r.ascend()
	return v
}

func (r *run) execute(statements []statement, s *scope) flow {
	r.descend()
	defer r.ascend()
	for _, next := range statements {
		r.step(1)
		if end := next(r, s); end != onward {
			return end
		}
	}
	return onward
}

// capture returns what body writes.
func (r *run) capture(body func() flow) (Text, flow) {
	outer := r.out
	r.out = r.newBuilder()
	end := body()
	text := r.out.text()
	r.out = outer
	return text, end
}
