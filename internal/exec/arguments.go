package exec

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/guard"
	"github.com/kn/kn/internal/pace"
	"github.com/kn/kn/shape"
)

// An extent is the range of addresses that one of the caller's outputs spans.
type extent struct {
	output     int
	start, end uintptr
	furthest   uintptr // the highest end of this and of those before it
}

// checkDistinct makes sure that each element of the outputs which the caller gave has memory of its own.
// It sorts them by address, so that a model with many outputs need not compare every pair.
func (f *frame) checkDistinct() error {
	f.extents = f.extents[:0]
	for i, out := range f.results {
		if !out.DType.Valid() || out.Len() == 0 {
			continue
		}
		if out.Repeats() {
			return backend.BadInputf("output %q overlaps itself", f.signature.outputs[i].name)
		}
		start, end := out.Addresses()
		f.extents = append(f.extents, extent{output: i, start: start, end: end})
	}
	slices.SortFunc(f.extents, func(a, b extent) int { return cmp.Compare(a.start, b.start) })
	var furthest uintptr
	for i := range f.extents {
		e := &f.extents[i]
		overlaps := func(other int) bool { return array.Overlap(f.results[other], f.results[e.output]) }
		if other := findMeeting(f.extents[:i], e.start, e.end, overlaps); other >= 0 {
			names := f.signature.outputs
			return backend.BadInputf("outputs %q and %q overlap",
				names[min(other, e.output)].name, names[max(other, e.output)].name)
		}
		furthest = max(furthest, e.end)
		e.furthest = furthest
	}
	return nil
}

// findMeeting returns an output that meets a range of addresses and passes a test, or -1.
func findMeeting(sorted []extent, start, end uintptr, test func(output int) bool) int {
	before := sort.Search(len(sorted), func(i int) bool { return sorted[i].start >= end })
	for i := before - 1; i >= 0 && sorted[i].furthest > start; i-- {
		if sorted[i].end > start && test(sorted[i].output) {
			return sorted[i].output
		}
	}
	return -1
}

// takeArguments lists, to be copied, the inputs that a backend cannot use in place: strided ones, and those that an
// output would overwrite.
func (f *frame) takeArguments(inputs, outputs []array.Array) error {
	f.results, f.copied = outputs, f.copied[:0]
	if err := f.checkDistinct(); err != nil {
		return err
	}
	for i, in := range inputs {
		if in.IsDense() && !f.isOverwritten(i, in) {
			f.values[f.main.inputs[i]] = value{in.Bytes(), in.Dims}
		} else {
			f.copied = append(f.copied, i)
		}
	}
	return nil
}

func (f *frame) bytesToCopy(inputs []array.Array) (bytes int) {
	for _, i := range f.copied {
		bytes = min(bytes+inputs[i].Len()*inputs[i].DType.Size(), guard.MaxElements)
	}
	return bytes
}

// copyInputs makes the copies that are still to be made.
func (f *frame) copyInputs(inputs []array.Array) error {
	if err := f.use(&f.copies, f.bytesToCopy(inputs)); err != nil {
		return err
	}
	for _, i := range f.copied {
		in, err := pace.Clone(f.ctx, inputs[i])
		if err != nil {
			return err
		}
		f.values[f.main.inputs[i]] = value{in.Bytes(), in.Dims}
	}
	f.copied = f.copied[:0]
	return nil
}

// isOverwritten reports whether writing the outputs could change an input before it has been read.
func (f *frame) isOverwritten(input int, in array.Array) bool {
	if len(f.extents) == 0 || in.Len() == 0 {
		return false
	}
	start, end := in.Addresses()
	return findMeeting(f.extents, start, end, func(output int) bool {
		return !array.SameMemory(in, f.results[output]) || !f.canOverwrite(input, output)
	}) >= 0
}

// A slotUse says what a slot is to the caller, and to the first stage. Each position is -1 if it has none.
type slotUse struct {
	// output is the one that can be computed straight into the caller's memory.
	output                  int
	stageInput, stageOutput int
	isReturned              bool
}

// canOverwrite reports whether an output may be computed straight into the memory of an input.
func (f *frame) canOverwrite(input, output int) bool {
	s, from, to := f.main.stages[0], f.uses[f.main.inputs[input]], f.uses[f.main.outputs[output]]
	program, ok := s.program.(backend.Overwriter)
	if !ok || len(f.main.stages) > 1 || len(s.controls) > 0 || from.isReturned || to.output != output {
		return false
	}
	return from.stageInput < 0 || program.CanOverwrite(from.stageInput, to.stageOutput)
}

// prepareOutput vets the array that the caller gave for an output, or else allocates one.
func (f *frame) prepareOutput(i int, dims []int) (err error) {
	switch out, want := f.results[i], f.signature.outputs[i]; {
	case !out.DType.Valid():
		f.results[i], err = pace.New(f.ctx, want.DType, dims...)
	case out.DType != want.DType || !slices.Equal(out.Dims, dims):
		return backend.BadInputf("output %q must be %v%v, but is %s",
			want.name, want.DType, shape.FromInts(dims), out.Describe())
	}
	return err
}

// bytesToDeliver sums the sizes of the outputs that are not computed in place.
func (f *frame) bytesToDeliver(size func(slot int) int) (bytes int) {
	for i, slot := range f.main.outputs {
		if f.uses[slot].output != i {
			bytes = min(bytes+size(slot), guard.MaxElements)
		}
	}
	return bytes
}

// deliverResults copies each output that was not computed in place.
func (f *frame) deliverResults() error {
	if err := f.use(&f.delivered, f.bytesToDeliver(func(slot int) int { return len(f.values[slot].data) })); err != nil {
		return err
	}
	for i, slot := range f.main.outputs {
		v := f.values[slot]
		err := f.prepareOutput(i, v.dims)
		switch out := f.results[i]; {
		case err != nil:
		case !out.IsDense():
			err = pace.Copy(f.ctx, out, array.Over(out.DType, v.data, v.dims...))
		case f.uses[slot].output != i:
			err = pace.CopyBytes(f.ctx, out.Bytes(), v.data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
