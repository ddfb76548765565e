package exec

import (
	"context"
	"slices"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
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
}

// reserve makes room for size bytes, and keeps the first used.
func (b *buffer) reserve(size, used int) error {
	if size <= len(b.memory) {
		return nil
	}
	if ample := 2 * len(b.memory); ample > size && array.CheckMemory(2*ample) == nil {
		size = ample
	}
	memory, err := array.Allocate(size)
	if err == nil {
		copy(memory, b.memory[:used])
		b.memory = memory
	}
	return err
}

// hold returns a copy of v.
func (b *buffer) hold(v value) (value, error) {
	if err := b.reserve(len(v.data), 0); err != nil {
		return value{}, err
	}
	copy(b.memory, v.data)
	b.dims = append(b.dims[:0], v.dims...)
	return value{b.memory[:len(v.data):len(v.data)], b.dims}, nil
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

	key             []int
	inputs, outputs [][]byte
}

func (e *Executable) borrow(ctx context.Context) *frame {
	f := e.frames.Get()
	if f.Executable == nil {
		slots := len(e.outputOf)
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
	f.ctx, f.results = nil, nil
	e.frames.Put(f)
}

// takeArguments copies the inputs that a backend cannot use in place: strided ones, and those that an output would
// overwrite.
func (f *frame) takeArguments(inputs, outputs []array.Array) error {
	f.results = outputs
	for i, in := range inputs {
		usable := in.IsDense()
		for j, out := range outputs {
			usable = usable && (!out.DType.Valid() || !array.MayOverlap(in, out) || array.SameMemory(in, out) && f.canOverwrite(i, j))
		}
		if !usable {
			var err error
			if in, err = in.Clone(); err != nil {
				return err
			}
		}
		f.values[f.main.inputs[i]] = value{in.Bytes(), in.Dims}
	}
	return nil
}

// canOverwrite reports whether an output may be computed straight into the memory of an input.
func (f *frame) canOverwrite(input, output int) bool {
	s, from, to := f.main.stages[0], f.main.inputs[input], f.main.outputs[output]
	program, ok := s.program.(backend.Overwriter)
	if !ok || len(f.main.stages) > 1 || len(s.controls) > 0 || slices.Contains(f.main.outputs, from) || f.outputOf[to] != output {
		return false
	}
	i, j := slices.Index(s.inputs, from), slices.Index(s.outputs, to)
	return j >= 0 && (i < 0 || program.CanOverwrite(i, j))
}

// place finds memory for a value that is about to be computed: the caller's, if it is a dense output.
func (f *frame) place(slot, size int, dims []int) ([]byte, error) {
	if i := f.outputOf[slot]; i >= 0 {
		if err := f.signature.prepareOutput(f.results, i, dims); err != nil {
			return nil, err
		}
		if f.results[i].IsDense() {
			f.values[slot] = value{f.results[i].Bytes(), dims}
			return f.values[slot].data, nil
		}
	}
	if err := f.buffers[slot].reserve(size, 0); err != nil {
		return nil, err
	}
	f.values[slot] = value{f.buffers[slot].memory[:size:size], dims}
	return f.values[slot].data, nil
}

// deliverResults copies each output that was not computed in place.
func (f *frame) deliverResults() error {
	for i, slot := range f.main.outputs {
		v := f.values[slot]
		if err := f.signature.prepareOutput(f.results, i, v.dims); err != nil {
			return err
		}
		switch out := f.results[i]; {
		case !out.IsDense():
			array.Copy(out, array.Over(out.DType, v.data, v.dims...))
		case f.outputOf[slot] != i:
			copy(out.Bytes(), v.data)
		}
	}
	return nil
}

// A definition gives a symbol the size of an axis of a value.
type definition struct{ symbol, slot, axis int }

func (f *frame) define(definitions []definition) {
	for _, d := range definitions {
		f.sizes[d.symbol] = f.values[d.slot].dims[d.axis]
	}
}
