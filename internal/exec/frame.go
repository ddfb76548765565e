package exec

import (
	"context"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/pace"
)

// A value is a dense tensor in a run. Its element type is known from the graph.
type value struct {
	data []byte
	dims []int
}

// A buffer is memory that is kept from one run, or one trip of a loop, to the next.
type buffer struct {
	memory []byte
	dims   []int
	taken  int // the most that this run has asked of it
}

// reserve makes room in a buffer for size bytes, and keeps the first used.
func (f *frame) reserve(b *buffer, size, used int) error {
	if err := f.raise(&b.taken, size); err != nil || size <= len(b.memory) {
		return err
	}
	spare := min(2*len(b.memory)-size, f.memoryLimit-f.taken)
	memory, err := pace.Allocate(f.ctx, size+max(0, spare))
	if err != nil {
		return err
	}
	b.memory, memory = memory, b.memory
	return pace.CopyBytes(f.ctx, b.memory, memory[:used])
}

// hold returns a copy of v in a buffer.
func (f *frame) hold(b *buffer, v value) (value, error) {
	if err := f.reserve(b, len(v.data), 0); err != nil {
		return value{}, err
	}
	b.dims = append(b.dims[:0], v.dims...)
	return value{b.memory[:len(v.data):len(v.data)], b.dims}, pace.CopyBytes(f.ctx, b.memory, v.data)
}

// A frame is the state of one run. Each value that passes between stages has a slot in it.
type frame struct {
	*Executable
	ctx     context.Context
	values  []value  // by slot
	buffers []buffer // by slot
	sizes   []int    // by place in the size table
	plans   []*plan  // by stage: the last one used, which a loop is likely to want again
	results []array.Array

	// taken is the memory of the run so far. Stages take turns with one arena, so only the largest is part of it.
	taken, arena int

	extents         []extent
	copied, key     []int
	inputs, outputs [][]byte
}

func (e *Executable) borrow(ctx context.Context) *frame {
	f := e.frames.Get()
	if f.Executable == nil {
		slots := len(e.uses)
		f.Executable, f.values, f.buffers = e, make([]value, slots), make([]buffer, slots)
		f.sizes, f.plans = make([]int, len(e.sizes.sizes)), make([]*plan, len(e.stages))
	}
	f.ctx = ctx
	return f
}

// giveBack lets go of the plans and of the caller's memory.
func (e *Executable) giveBack(f *frame) {
	for i, p := range f.plans {
		if p != nil {
			e.stages[i].plans.release(p)
		}
	}
	clear(f.plans)
	clear(f.values)
	clear(f.inputs[:cap(f.inputs)])
	clear(f.outputs[:cap(f.outputs)])
	kept := 0
	for i := range f.buffers {
		kept, f.buffers[i].taken = kept+len(f.buffers[i].memory), 0
	}
	if kept > e.memoryLimit { // runs of different sizes have each left their own buffers large
		clear(f.buffers)
	}
	f.ctx, f.results, f.taken, f.arena = nil, nil, 0, 0
	e.frames.Put(f)
}

// place finds memory for a value that is about to be computed: the caller's, if it is a dense output.
func (f *frame) place(slot, size int, dims []int) ([]byte, error) {
	if i := f.uses[slot].output; i >= 0 {
		if err := f.prepareOutput(i, dims); err != nil {
			return nil, err
		}
		if f.results[i].IsDense() {
			f.values[slot] = value{f.results[i].Bytes(), dims}
			return f.values[slot].data, nil
		}
	}
	if err := f.reserve(&f.buffers[slot], size, 0); err != nil {
		return nil, err
	}
	f.values[slot] = value{f.buffers[slot].memory[:size:size], dims}
	return f.values[slot].data, nil
}

// A definition gives a symbol the size of an axis of a value.
type definition struct{ symbol, slot, axis int }

func (f *frame) define(definitions []definition) {
	for _, d := range definitions {
		f.sizes[d.symbol] = f.values[d.slot].dims[d.axis]
	}
}
