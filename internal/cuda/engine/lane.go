package engine

import (
	"cmp"
	"errors"

	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/kernels/ptx"
)

// maxLanes bounds the concurrent runs of one model. More would only hold memory while they waited for the device.
const maxLanes = 16

// A lane is what one run has to itself. It is the state of the run's workspace, where the programs of a model take
// turns with it.
type lane struct {
	engine *engine
	stream driver.Stream
	memory driver.Ptr
	bytes  int
	// staging mirrors the ports at the start of memory. Copies to and from it are faster, and a graph can hold them.
	staging []byte
	record  [ptx.FaultBytes]byte // for the faults of a run that is not staged
	args    []uint64
	// replays are the captured runs, which hold the lane's addresses. The engine's mutex guards them.
	replays map[*bound]driver.Graph
}

// laneOf returns the lane of a workspace, which gets a new one if it has none.
func (e *engine) laneOf(w *backend.Workspace) (*lane, error) {
	if l, ok := w.State.(*lane); ok {
		return l, nil
	}
	stream, err := e.device.NewStream()
	if err != nil {
		return nil, err
	}
	l := &lane{engine: e, stream: stream, replays: map[*bound]driver.Graph{}}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	w.State, e.lanes[l] = l, true
	return l, nil
}

// withSlack returns what to allocate in place of too little, so that a decoder does not allocate for every token.
func withSlack(had, needed int) int { return max(needed, had+had/2) }

// reserve gives a lane at least so much memory and staging.
func (l *lane) reserve(w *backend.Workspace, bytes, staging int) (err error) {
	if bytes > l.bytes || staging > len(l.staging) {
		err = l.dropReplays()
	}
	if had := len(l.staging); err == nil && staging > had {
		err = w.Replace(had, staging, withSlack(had, staging), l.replaceStaging)
	}
	if err == nil && bytes > l.bytes {
		err = l.growMemory(bytes)
	}
	w.NoteRemote(bytes, l.bytes)
	return err
}

func (l *lane) replaceStaging(size int) (err error) {
	if err = l.freeStaging(); err == nil {
		l.staging, err = l.engine.pinned.AllocPinned(size)
	}
	return err
}

func (l *lane) growMemory(bytes int) (err error) {
	size := withSlack(l.bytes, bytes)
	if err := l.freeMemory(); err != nil {
		return err
	}
	const purpose = "the working memory"
	if l.memory, err = l.engine.allocate(size, purpose); errors.Is(err, driver.ErrOutOfMemory) && size > bytes {
		size = bytes
		l.memory, err = l.engine.allocate(size, purpose)
	}
	if err == nil {
		l.bytes = size
	}
	return err
}

func (l *lane) freeMemory() error {
	if l.bytes == 0 {
		return nil
	}
	l.bytes = 0
	return l.engine.device.Free(l.memory)
}

func (l *lane) freeStaging() error {
	staging := l.staging
	if l.staging = nil; staging == nil {
		return nil
	}
	return l.engine.pinned.FreePinned(staging)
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

func (l *lane) free() error {
	err := cmp.Or(l.dropReplays(), l.freeMemory(), l.freeStaging(), l.engine.device.DestroyStream(l.stream))
	l.engine.mutex.Lock()
	defer l.engine.mutex.Unlock()
	delete(l.engine.lanes, l)
	return err
}

// dropReplays destroys the graphs of a lane that is not running.
func (l *lane) dropReplays() (err error) {
	l.engine.mutex.Lock()
	defer l.engine.mutex.Unlock()
	for b := range l.replays {
		err = cmp.Or(err, l.dropReplay(b))
	}
	return err
}

// dropReplay is called with the engine's mutex held.
func (l *lane) dropReplay(b *bound) error {
	graph, captured := l.replays[b]
	if !captured {
		return nil
	}
	delete(l.replays, b)
	return l.engine.graphs.DestroyGraph(graph)
}
