package engine

import (
	"cmp"
	"errors"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/kernels/ptx"
)

// maxLanes bounds the concurrent runs of one model. More would only hold memory while they waited for the device.
const maxLanes = 16

// A lane is what one run has to itself: a stream, and the memory that its work uses. It is the state of the run's
// workspace, where the programs of a model take turns with it.
type lane struct {
	engine *engine
	stream driver.Stream
	arena  driver.Ptr
	bytes  int // of the arena
	record driver.Ptr
	// bases are the addresses that the pointers of the current launches count from.
	bases, args []uint64
	staging

	// These are about what has been queued since the last wait.
	work     float64
	suspects []*program // those that may fault
	garbage  []driver.Ptr

	// The engine's mutex guards the rest. Graphs are stale when their bound is released while the lane is busy.
	isBusy  bool
	replays map[*bound][]replay
	stale   []driver.Graph
}

// enter keeps the engine open until e.inUse is released, and returns the lane of a workspace, ready for more work.
func (e *engine) enter(w *backend.Workspace) (l *lane, err error) {
	if err := e.hold(); err != nil {
		return nil, err
	}
	if l, _ = w.State.(*lane); l == nil {
		l = &lane{engine: e, replays: map[*bound][]replay{}}
		if l.stream, err = e.device.NewStream(); err != nil {
			e.inUse.RUnlock()
			return nil, err
		}
		e.mutex.Lock()
		defer e.mutex.Unlock()
		w.State, e.lanes[l] = l, true
	}
	return l, nil
}

// begin is called before anything is queued.
func (l *lane) begin() {
	if !l.isBusy {
		l.engine.mutex.Lock()
		defer l.engine.mutex.Unlock()
		l.isBusy = true
	}
}

// Wait implements backend.Device.
func (e *engine) Wait(w *backend.Workspace) error {
	l, _ := w.State.(*lane)
	if l == nil {
		return nil
	}
	if err := e.hold(); err != nil {
		return err
	}
	defer e.inUse.RUnlock()
	return l.wait()
}

// wait finishes all that is queued, and returns the first fault in it.
func (l *lane) wait() error {
	if !l.isBusy {
		return nil
	}
	e := l.engine
	record, err := l.fetchRecord()
	if err = cmp.Or(e.device.Synchronize(l.stream), err); err == nil && record != nil {
		err = l.faultIn(record)
	}
	l.finish(err == nil)
	for _, p := range l.garbage {
		err = cmp.Or(err, e.freeBuffer(p))
	}
	clear(l.suspects)
	l.work, l.suspects, l.garbage = 0, l.suspects[:0], l.garbage[:0]
	e.mutex.Lock()
	defer e.mutex.Unlock()
	l.isBusy = false
	return cmp.Or(err, l.dropStale())
}

// watch has the next wait look for a fault in a program.
func (l *lane) watch(p *program) (err error) {
	for _, suspect := range l.suspects {
		if suspect == p {
			return nil
		}
	}
	if l.record == 0 {
		l.record, err = l.allocate(ptx.FaultBytes)
	}
	if l.begin(); err == nil && len(l.suspects) == 0 {
		err = l.engine.device.Memset(l.stream, l.record, 0, ptx.FaultBytes)
	}
	if err == nil {
		l.suspects = append(l.suspects, p)
	}
	return err
}

func (l *lane) fetchRecord() ([]byte, error) {
	if len(l.suspects) == 0 {
		return nil, nil
	}
	record := l.staging.record()
	if !l.hasRecord() { // see copyDirectly
		if err := l.engine.device.Synchronize(l.stream); err != nil {
			return nil, err
		}
	}
	return record, l.engine.device.CopyToHost(l.stream, record, l.record)
}

func (l *lane) faultIn(record []byte) error {
	number, err := ptx.Fault(record)
	if err == nil {
		return nil
	}
	for _, p := range l.suspects {
		if step := number - p.firstStep; step >= 0 && step < len(p.steps) {
			return p.plan.Steps[step].Source.Wrap(backend.Fault(err))
		}
	}
	return backend.Fault(err)
}

// reserve gives a lane an arena of at least so many bytes, and some slack so that a decoder does not allocate for
// every token.
func (l *lane) reserve(w *backend.Workspace, bytes int) (err error) {
	if bytes > l.bytes {
		size := max(bytes, l.bytes+l.bytes/2)
		l.discard(l.arena)
		if l.arena, err = l.allocate(size); errors.Is(err, driver.ErrOutOfMemory) && size > bytes {
			size = bytes
			l.arena, err = l.allocate(size)
		}
		if l.bytes = 0; err == nil {
			l.bytes = size
		}
	}
	w.NoteRemote(bytes, l.bytes)
	return err
}

// Free implements backend.Freer.
func (l *lane) Free() {
	e := l.engine
	if e.hold() != nil {
		return // closing the engine freed it
	}
	defer e.inUse.RUnlock()
	_ = l.free() // fails only if the device has, and then the next run says so
}

// free may meet queued work, if the engine is closed during a run.
func (l *lane) free() error {
	e := l.engine
	l.suspects, l.downloads = nil, nil
	err := cmp.Or(l.wait(), e.freeBuffer(l.arena), e.freeBuffer(l.record), l.freePinned(), e.device.DestroyStream(l.stream))
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for b := range l.replays {
		l.forget(b)
	}
	delete(e.lanes, l)
	return cmp.Or(err, l.dropStale())
}
