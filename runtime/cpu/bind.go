package cpu

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/kernels"
)

// A task is work in chunks that may run in any order and at once. It is shared by all runs, and so never changes.
type task struct {
	chunks int
	run    func(w *worker, chunk int)
	step   *kernels.Step
	joined []*kernels.Step // the steps after that one which it does too
}

// A bound is a program for one set of sizes: a list of tasks, and the memory that they need.
type bound struct {
	*program
	sizes *ir.Sizes
	tasks []task
	// The arena holds the plan's buffers, and then a workspace that each step may use as it likes.
	arenaBytes int
	needs      scratchNeeds
}

// scratchNeeds is what each thread must have to itself.
type scratchNeeds struct{ bytes, tileSlots, registers, taps int }

// A binder is a bound under construction.
type binder struct {
	*bound
	*kernels.Placement
	step          *kernels.Step
	workspaceUsed int    // by the current step
	bands         *bands // or nil
}

func (p *program) Bind(sizes *ir.Sizes) (backend.Bound, error) {
	b := &binder{bound: &bound{program: p, sizes: sizes, tasks: make([]task, 0, len(p.kernels))}, Placement: p.plan.Place(sizes)}
	b.arenaBytes = b.Placement.Bytes
	err := ir.Try(func() {
		for i := 0; i < len(p.kernels); i++ {
			b.step, b.workspaceUsed = p.plan.Steps[i], 0
			if banding := p.bandings[i]; banding != nil && b.pays(banding) {
				b.addBands(banding)
				i = banding.last
			} else if array.Count(sizes.Dims(b.step.Out.Type)) > 0 {
				p.kernels[i](b)
			}
		}
	})
	if err != nil {
		return nil, b.step.Source.Wrap(err)
	}
	return b.bound, array.CheckMemory(b.ArenaBytes())
}

func (b *bound) ArenaBytes() int { return b.arenaBytes + b.options.Threads*b.needs.bytes }

func (*bound) Release() {}

// inBand is the home of an image that exists only a band at a time.
const inBand = kernels.Constant + 1

// A memory says where a run finds some bytes.
type memory struct {
	home       kernels.Home
	port       int // or which band
	start, end int // in the arena
	constant   []byte
}

// A tensor is a view with known sizes, whose Data each run has in a different place.
type tensor struct {
	array.Array
	memory
}

func (b *binder) resolve(v kernels.View) tensor {
	buffer := v.Buffer
	m := memory{home: buffer.Home, port: buffer.Port, constant: b.constants[buffer.ID], start: b.Offsets[buffer.ID]}
	m.end = m.start + b.Sizes.Int(buffer.Len)*buffer.DType.Size()
	if b.bands != nil && slices.Contains(b.bands.buffers[:], buffer) {
		m = memory{home: inBand, port: slices.Index(b.bands.buffers[:], buffer)}
	}
	return tensor{b.Resolve(v), m}
}

func (b *binder) resolveAll(views []kernels.View) []tensor {
	tensors := make([]tensor, len(views))
	for i, v := range views {
		tensors[i] = b.resolve(v)
	}
	return tensors
}

// workspace returns memory that the tasks of the current step share.
func (b *binder) workspace(bytes int) memory {
	ir.Must(0, array.CheckMemory(bytes))
	start := b.Placement.Bytes + b.workspaceUsed
	b.workspaceUsed += kernels.AlignUp(bytes)
	b.arenaBytes = max(b.arenaBytes, b.Placement.Bytes+b.workspaceUsed)
	return memory{start: start, end: start + bytes}
}

// temporary returns a dense tensor in the workspace, with one axis moved to be the innermost.
func (b *binder) temporary(t dtype.Type, dims []int, inner int) tensor {
	return tensor{withInnermost(t, nil, dims, inner), b.workspace(ir.Must(array.ByteSize(t, dims)))}
}

func withInnermost(t dtype.Type, data []byte, dims []int, inner int) array.Array {
	order := append(array.OtherAxes(len(dims), []int{inner}), inner)
	return array.Over(t, data, array.Pick(dims, order)...).Permute(ir.InverseOrder(order))
}

// needScratch makes each thread's scratch at least this long.
func (b *binder) needScratch(bytes int) {
	ir.Must(0, array.CheckMemory(bytes))
	b.needs.bytes = max(b.needs.bytes, bytes)
}

func (b *binder) add(chunks int, run func(w *worker, chunk int)) {
	if chunks > 0 {
		b.tasks = append(b.tasks, task{chunks: chunks, run: run, step: b.step})
	}
}

// Costs are rough numbers of processor cycles.
const (
	minChunkCost    = 15e3 // less is not worth handing to another thread
	maxChunkCost    = 10e6 // more would delay a cancellation
	chunksPerThread = 4    // evens out threads that start late or run slowly
	maxChunks       = 1 << 30
)

// chunksFor returns how many chunks work of the given cost should have.
func (b *binder) chunksFor(cost float64) int {
	chunks := 1
	if threads := b.options.Threads; threads > 1 {
		if chunks = int(min(cost/minChunkCost, float64(threads*chunksPerThread))); chunks > threads {
			chunks -= chunks % threads
		}
	}
	return max(1, chunks, int(min(cost/maxChunkCost, maxChunks)))
}

// addRanges adds a task over n independent items, which together have the given cost.
func (b *binder) addRanges(n int, cost float64, run func(w *worker, first, end int)) {
	parts := split{n, min(n, b.chunksFor(cost)), 1}
	b.add(parts.parts, func(w *worker, chunk int) {
		first, end := parts.part(chunk)
		run(w, first, end)
	})
}

// A split divides n items into parts that are whole units, bar the last, and as equal as they can be.
type split struct{ n, parts, unit int }

// splitBy returns a split into at least the wanted number of parts, if there are that many units, with none over limit.
func splitBy(n, unit, limit, wanted int) split {
	units := ceilDiv(n, unit)
	return split{n, min(units, max(wanted, ceilDiv(units, max(1, limit/unit)))), unit}
}

func (s split) part(i int) (first, end int) {
	if s.parts == 1 {
		return 0, s.n
	}
	units := ceilDiv(s.n, s.unit)
	each, extra := units/s.parts, units%s.parts
	return (i*each + min(i, extra)) * s.unit, min(s.n, ((i+1)*each+min(i+1, extra))*s.unit)
}

// largest returns the size of the largest part.
func (s split) largest() int {
	_, end := s.part(0)
	return end
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, unit int) int { return ceilDiv(a, unit) * unit }
