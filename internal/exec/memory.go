package exec

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
)

// A buffer describes the memory that the workspace has for a slot. That is kept from one run, or one trip of a loop,
// to the next.
type buffer struct {
	dims   []int
	needed int // the most that this run has asked of it
}

// A tally is the most that a run has counted for one purpose, as needed and as used.
type tally struct{ needed, used int }

// admit waits until the model has the memory that the run is expected to need, and takes a workspace.
func (f *frame) admit(inputs []array.Array) (err error) {
	if f.expected, err = f.forecast(inputs); err != nil {
		return err
	}
	f.copies, f.toDeliver = f.bytesToCopy(inputs), f.bytesToDeliver()
	least, most := f.expected.least+f.copies+f.toDeliver, f.expected.most+f.copies+int(f.unforeseen.Load())
	if f.workspace, err = f.owner.Admit(f.ctx, least, most); err != nil {
		return err
	}
	if lacking := len(f.buffers) - len(f.workspace.Buffers); lacking > 0 { // it is new, or was another variant's
		f.workspace.Buffers = append(f.workspace.Buffers, make([]backend.Buffer, lacking)...)
	}
	return nil
}

// release gives back the workspace, if the run has one.
func (f *frame) release() {
	if f.workspace == nil {
		return
	}
	_ = f.workspace.Wait() // only a panic leaves work queued, and that is the error to report
	f.learn(f.workspace.Needed() - f.copies - f.expected.most)
	f.workspace.Release()
	f.workspace, f.arena, f.delivered, f.hostWork = nil, 0, tally{}, tally{}
	for i := range f.buffers {
		f.buffers[i].needed = 0
	}
}

// learn notes what a run has needed beyond its forecast, and later runs ask for as much at their start. Otherwise they
// would fill the limit between them, and fail when their data asks for a little more. One large run is soon forgotten.
func (e *Executable) learn(unforeseen int) {
	const kept, of = 7, 8
	before := e.unforeseen.Load()
	if now := max(int64(unforeseen), before*kept/of); now != before {
		e.unforeseen.Store(now)
	}
}

// need counts memory that the run uses again and again, of which it has counted so much already.
func (f *frame) need(counted *int, bytes int) error {
	if bytes <= *counted {
		return nil
	}
	err := f.workspace.Need(bytes - *counted)
	if err == nil {
		*counted = bytes
	}
	return err
}

// use is like need, for memory that is not kept in the workspace.
func (f *frame) use(t *tally, bytes int) error {
	if bytes <= t.used {
		return nil
	}
	err := f.need(&t.needed, bytes)
	if err == nil {
		err = f.workspace.Use(bytes - t.used)
	}
	if err == nil {
		t.used = bytes
	}
	return err
}

// reserve returns size bytes of a slot's memory, and keeps what the first of them hold.
func (f *frame) reserve(slot, size, carried int) (backend.Buffer, error) {
	memory := &f.workspace.Buffers[slot]
	err := f.need(&f.buffers[slot].needed, size)
	if err == nil && size > memory.Len() { // a run that begins again knows how large it gets
		err = f.workspace.Grow(f.ctx, memory, f.buffers[slot].needed, 2*memory.Len(), carried)
	}
	if err != nil {
		return backend.Buffer{}, err
	}
	return memory.Slice(0, size), nil
}

// hold returns a copy of v in the memory of a slot.
func (f *frame) hold(slot int, v value) (value, error) {
	memory, err := f.reserve(slot, v.data.Len(), 0)
	if err != nil {
		return value{}, err
	}
	b := &f.buffers[slot]
	b.dims = append(b.dims[:0], v.dims...)
	return value{memory, b.dims}, f.workspace.Copy(f.ctx, memory, v.data)
}

// place finds memory for a value that is about to be computed.
func (f *frame) place(slot, size int, dims []int) (memory backend.Buffer, err error) {
	isPlaced := false
	switch output := f.uses[slot].output; {
	case output < 0 || f.signature.outputs[output].DType == dtype.String:
	case f.carriedFrom[output] == nil:
		memory, isPlaced, err = f.placeInResult(output, size, dims)
	case f.carriedFrom[output].inPlace:
		memory, isPlaced = f.carriedFrom[output].buffer.Slice(0, size), true
	default:
		f.dropIfOversized(slot, size)
	}
	if !isPlaced && err == nil {
		memory, err = f.reserve(slot, size, 0)
	}
	f.values[slot] = value{memory, dims}
	return memory, err
}

// placeInResult returns the caller's memory for an output, if the kernels can write there.
func (f *frame) placeInResult(output, size int, dims []int) (_ backend.Buffer, ok bool, err error) {
	isNew := !f.results[output].DType.Valid()
	if isNew && f.owner.Device != nil {
		return backend.Buffer{}, false, nil
	}
	if isNew {
		err = f.workspace.Use(size)
	}
	if err == nil {
		err = f.prepareOutput(output, dims)
	}
	if err != nil || f.owner.Device != nil || !f.results[output].IsDense() || f.defers && !isNew {
		return backend.Buffer{}, false, err
	}
	f.placedInResults++
	return backend.OnHost(f.results[output].Bytes()), true, nil
}
