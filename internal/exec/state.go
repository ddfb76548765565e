package exec

import (
	"errors"
	"fmt"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
)

// A State is what an instance carries from one run to the next, in the backend's memory. It is for one run at a time.
//
// A run computes a carried value in a buffer of its workspace, and trades that for the old one when all has gone well.
// Only appended rows go straight into the state's own memory, beyond the rows that count.
type State struct {
	Carries []Carry
	owner   *backend.Owner // nil before the first run
}

// A Carry takes an output of one run to an input of the next.
type Carry struct {
	Name          string // of the input
	Input, Output int
	// For the next run: IsFed says that the caller's input counts, and not what is held. IsWanted says that the caller
	// gets a copy of the output.
	IsFed, IsWanted bool

	layout
	buffer backend.Buffer
	isHeld bool

	growing *growing // in the current run, or nil
	inPlace bool
}

// A layout has room for more rows on one axis than its sizes say, or is dense if room is 0.
type layout struct {
	dims       []int
	axis, room int
}

// Dims returns the sizes of the value, which a run or a cut overwrites, and whether there is one.
func (c *Carry) Dims() ([]int, bool) { return c.dims, c.isHeld }

// Len returns the rows of the first value that grows, or 0.
func (s *State) Len() int {
	for _, c := range s.Carries {
		if c.isHeld && c.room > 0 {
			return c.dims[c.axis]
		}
	}
	return 0
}

// Truncate cuts every value back to so many rows.
func (s *State) Truncate(rows int) error {
	length := s.Len()
	for _, c := range s.Carries {
		switch {
		case !c.isHeld:
		case c.room == 0:
			return fmt.Errorf("%q does not just have rows appended, so cutting it back is %w", c.Name, errors.ErrUnsupported)
		case c.dims[c.axis] != length:
			return backend.BadInputf("%q has %d rows and another carried input has %d", c.Name, c.dims[c.axis], length)
		}
	}
	if rows < 0 || rows > length {
		return backend.BadInputf("%d rows cannot be cut back to %d", length, rows)
	}
	for _, c := range s.Carries {
		if c.isHeld {
			c.dims[c.axis] = rows
		}
	}
	return nil
}

// Reset gives back all the memory.
func (s *State) Reset() {
	for i := range s.Carries {
		if c := &s.Carries[i]; c.isHeld {
			s.owner.FreeHeld(&c.buffer)
			c.isHeld = false
		}
	}
}

// linkState notes which of the run's inputs and outputs are carried.
func (f *frame) linkState(s *State) error {
	if f.state = s; s == nil {
		return nil
	}
	for i := range s.Carries {
		c := &s.Carries[i]
		if c.growing = nil; !c.IsFed {
			f.carriedTo[c.Input] = c
		}
		if f.isProbe {
			f.state = nil
			continue
		}
		// Only a variant knows its types. The sizes are the next run's affair, since it may be fed others.
		if from, to := f.signature.outputs[c.Output], f.signature.inputs[c.Input]; from.DType != to.DType || from.Rank() != to.Rank() {
			return fmt.Errorf("the output %q is %v, and cannot be carried to the input %q, which is %v",
				from.name, from.Type, to.name, to.Type)
		}
		f.carriedFrom[c.Output] = c
	}
	for i, g := range f.growing {
		if c := f.carriedFrom[g.output]; c != nil && c.Input == g.input {
			c.growing = &f.growing[i]
		}
	}
	return nil
}

// isReadInPlace reports whether the kernels can read what is held. It may have been laid out by another variant.
func (c *Carry) isReadInPlace() bool {
	return !c.IsFed && (c.room == 0 || c.growing != nil && c.growing.axis == c.axis)
}

// stored returns the part of the buffer that the value and its room take.
func (c *Carry) stored(width int) backend.Buffer {
	size := array.Count(c.dims) * width
	if c.room > 0 {
		size = array.Count(c.dims[:c.axis]) * c.room * array.Count(c.dims[c.axis+1:]) * width
	}
	return c.buffer.Slice(0, size)
}

// layOut decides which values grow in place. The others get room for so many times their rows.
// It reports whether there are any of those.
func (f *frame) layOut(times int) (hasSpare bool) {
	for _, g := range f.growing {
		f.sizes[g.roomBefore], f.sizes[g.roomAfter], f.sizes[g.kept] = 0, 0, 0
	}
	if f.state == nil {
		return false
	}
	if len(f.growing) > 0 {
		f.signature.nameSizes(f.sizes, f.symbols)
	}
	for i := range f.state.Carries {
		c := &f.state.Carries[i]
		g := c.growing
		if c.inPlace = false; g == nil {
			continue
		}
		rows, _ := g.length.Eval(f.symbols) // binding reports a size that is undefined
		if c.isReadInPlace() {
			f.sizes[g.roomBefore], c.inPlace = c.room, c.room >= max(rows, 1)
		}
		if c.inPlace {
			f.sizes[g.roomAfter], f.sizes[g.kept] = c.room, c.room
		} else {
			f.sizes[g.roomAfter], hasSpare = max(times*rows, 1), true
		}
	}
	return hasSpare
}

// layoutOf returns how a carried output lies.
func (f *frame) layoutOf(c *Carry) layout {
	l := layout{dims: f.values[f.main.outputs[c.Output]].dims}
	if g := c.growing; g != nil {
		l.axis, l.room = g.axis, f.sizes[g.roomAfter]
	}
	return l
}

// copyRows makes a dense copy of a value whose elements are so many bytes wide.
func (f *frame) copyRows(dst, src backend.Buffer, l layout, width int) (err error) {
	size := array.Count(l.dims) * width
	if l.room == 0 || size == 0 {
		return f.workspace.Copy(f.ctx, dst, src.Slice(0, size))
	}
	row := array.Count(l.dims[l.axis+1:]) * width
	used := row * l.dims[l.axis]
	for i := 0; err == nil && i < size/used; i++ {
		err = f.workspace.Copy(f.ctx, dst.Slice(i*used, used), src.Slice(i*row*l.room, used))
	}
	return err
}

// handoverSlot returns the slot whose buffer the state takes for an output. Beyond those of the graph there is one for
// each output, for a value that is in memory which is not its own.
func (f *frame) handoverSlot(output int) int {
	if slot := f.main.outputs[output]; f.uses[slot].output == output {
		return slot
	}
	return len(f.uses) + output
}

// prepareHandover puts each carried value in a buffer that the state can take.
func (f *frame) prepareHandover() error {
	for output, c := range f.carriedFrom {
		if c == nil || f.handoverSlot(output) < len(f.uses) {
			continue
		}
		v := f.values[f.main.outputs[output]]
		if c.inPlace = c.isHeld && c.room == 0 && v.data.StartsWith(c.buffer); c.inPlace {
			continue // the model hands its input on
		}
		f.dropIfOversized(f.handoverSlot(output), v.data.Len())
		if _, err := f.hold(f.handoverSlot(output), v); err != nil {
			return err
		}
	}
	return nil
}

// dropIfOversized keeps an instance from taking away far more memory than it needs.
func (f *frame) dropIfOversized(slot, size int) {
	if b := &f.workspace.Buffers[slot]; b.Len() > 2*size {
		f.workspace.Free(b)
	}
}

// commit makes the results of a run the state. It cannot fail.
func (f *frame) commit() {
	if f.state == nil {
		return
	}
	f.state.owner = f.owner
	for i := range f.state.Carries {
		c := &f.state.Carries[i]
		next := f.layoutOf(c)
		c.dims = append(c.dims[:0], next.dims...)
		if c.axis, c.room, c.isHeld = next.axis, next.room, true; !c.inPlace {
			f.workspace.Trade(&f.workspace.Buffers[f.handoverSlot(c.Output)], &c.buffer)
		}
	}
}
