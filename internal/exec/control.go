package exec

import (
	"math"
	"slices"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/elem"
	"github.com/kn/kn/internal/guard"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/internal/pace"
)

// A control runs an [ir.Control] node.
type control interface {
	run(f *frame) error
	kernels() []string
}

type bindControl struct {
	slot, symbol int
	source       *ir.Source
}

func (c bindControl) run(f *frame) (err error) {
	f.sizes[c.symbol], err = asSize(f.values[c.slot].data, c.source)
	return err
}

func (bindControl) kernels() []string { return nil }

type ifControl struct {
	condition       int
	then, otherwise *routine
	results         []int
	defines         []definition
}

func (f *frame) isTrue(slot int) bool { return f.values[slot].data[0] != 0 }

func (c *ifControl) run(f *frame) error {
	branch := c.otherwise
	if f.isTrue(c.condition) {
		branch = c.then
	}
	if err := branch.run(f); err != nil {
		return err
	}
	for i, slot := range c.results {
		f.values[slot] = f.values[branch.outputs[i]]
	}
	f.define(c.defines)
	return nil
}

func (c *ifControl) kernels() []string {
	return slices.Concat(labelled("then", c.then), labelled("else", c.otherwise))
}

func labelled(label string, r *routine) []string {
	kernels := r.kernels()
	for i, kernel := range kernels {
		kernels[i] = label + ": " + kernel
	}
	return kernels
}

// A carry is a value that one trip of a loop hands to the next.
type carry struct{ initial, param, next, result int }

// A scan feeds a loop's body the slices of a value.
type scan struct{ whole, param int }

// A stack gathers a value of every trip.
type stack struct {
	part, result int
	width        int // of an element, in bytes
	// emptyDims has, for each axis of a part, the place of its size if that is known without a trip.
	emptyDims []int
}

// counterBytes is the size of the i64 that tells a body its trip.
const counterBytes = 8

type loopControl struct {
	body           *routine
	trips          int // a place in the size table
	index          int
	while, reverse bool
	carries        []carry
	scans          []scan
	stacks         []stack
	varying        []definition
	defines        []definition
	source         *ir.Source
}

func (c *loopControl) kernels() []string { return labelled("loop", c.body) }

func (c *loopControl) run(f *frame) error {
	counter, err := f.place(c.index, counterBytes, nil)
	if err != nil {
		return err
	}
	for _, v := range c.carries {
		f.values[v.param] = f.values[v.initial]
	}
	trips, done := f.sizes[c.trips], 0
	for ; done < trips && (!c.while || f.isTrue(c.carries[0].param)); done++ {
		index := done
		if c.reverse {
			index = trips - 1 - done
		}
		elem.As[int64](counter)[0] = int64(index)
		if err := c.trip(f, index, done); err != nil {
			return err
		}
	}
	for _, v := range c.carries {
		f.values[v.result] = f.values[v.param]
	}
	for _, s := range c.stacks {
		s.finish(f, done)
	}
	f.define(c.defines)
	return nil
}

func (c *loopControl) trip(f *frame, index, done int) error {
	if err := f.ctx.Err(); err != nil {
		return err
	}
	for _, s := range c.scans {
		whole := f.values[s.whole]
		size := len(whole.data) / whole.dims[0]
		f.values[s.param] = value{whole.data[index*size:][:size:size], whole.dims[1:]}
	}
	f.define(c.varying)
	if err := c.body.run(f); err != nil {
		return err
	}
	room := f.sizes[c.trips]
	if c.while {
		room = done + 1
	}
	for _, s := range c.stacks {
		if err := s.put(f, index, done, room); err != nil {
			return c.source.Wrap(err)
		}
	}
	return c.advance(f, done)
}

// advance copies the carried values out of the body, whose next trip would overwrite them. They alternate between
// two buffers, because one may be made from the old memory of another.
func (c *loopControl) advance(f *frame, done int) (err error) {
	for _, v := range c.carries {
		spare := [2]int{v.param, v.result}[done%2]
		if f.values[v.result], err = f.hold(spare, f.values[v.next]); err != nil {
			return err
		}
	}
	for _, v := range c.carries {
		f.values[v.param] = f.values[v.result]
	}
	return nil
}

// put stores the part of one trip, in a stack with room for that many.
func (s stack) put(f *frame, index, done, room int) error {
	part, b := f.values[s.part], &f.buffers[s.result]
	if done == 0 {
		b.dims = append(append(b.dims[:0], 0), part.dims...)
	} else if !slices.Equal(b.dims[1:], part.dims) {
		return backend.BadInputf("values to be stacked must have one shape, but trip 0 gives %v and trip %d gives %v",
			b.dims[1:], done, part.dims)
	}
	size := len(part.data)
	if size > 0 && room > guard.MaxElements/size {
		return f.owner.CheckRun(math.MaxInt)
	}
	memory, err := f.reserve(s.result, room*size, done*size)
	if err != nil {
		return err
	}
	return pace.CopyBytes(f.ctx, memory[index*size:], part.data)
}

func (s stack) finish(f *frame, done int) {
	b := &f.buffers[s.result]
	if done == 0 {
		b.dims = append(b.dims[:0], 0)
		for _, place := range s.emptyDims {
			if b.dims = append(b.dims, 0); place != unknown {
				b.dims[len(b.dims)-1] = max(f.sizes[place], 0)
			}
		}
	}
	b.dims[0] = done
	size := array.Count(b.dims) * s.width
	f.values[s.result] = value{f.workspace.Buffers[s.result][:size:size], b.dims}
}
