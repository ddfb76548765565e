package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/kernels/ptx"
)

// maxLanes bounds the concurrent runs of one program. More would only hold memory while they waited for the device.
const maxLanes = 16

// A lane is what one run has to itself.
type lane struct {
	engine *engine
	stream driver.Stream
	memory driver.Ptr
	bytes  int
	// staging mirrors the ports at the start of memory. Copies to and from it are faster, and a graph can hold them.
	staging []byte
	record  [ptx.FaultBytes]byte // for the faults of a run that is not staged
	args    []uint64
}

// borrow returns the lane that was used last, or a new one.
func (p *program) borrow(ctx context.Context) (*lane, error) {
	select {
	case p.permits <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		l := p.idle[last]
		p.idle = p.idle[:last]
		return l, nil
	}
	stream, err := p.engine.device.NewStream()
	if err != nil {
		<-p.permits
		return nil, err
	}
	return &lane{engine: p.engine, stream: stream}, nil
}

func (p *program) giveBack(l *lane) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.idle = append(p.idle, l)
	<-p.permits
}

// withSlack returns what to allocate in place of too little, so that a decoder does not allocate for every token.
func withSlack(had, needed int) int { return max(needed, had+had/2) }

// reserve gives a lane at least so much memory and staging.
func (p *program) reserve(l *lane, bytes, staging int) (err error) {
	if bytes <= l.bytes && staging <= len(l.staging) {
		return nil
	}
	if err := p.dropReplays(func(key replayKey) bool { return key.lane == l }); err != nil {
		return err
	}
	if bytes > l.bytes {
		size := withSlack(l.bytes, bytes)
		if err := l.freeMemory(); err != nil {
			return err
		}
		const purpose = "the working memory"
		if l.memory, err = p.engine.allocate(size, purpose); errors.Is(err, driver.ErrOutOfMemory) && size > bytes {
			size = bytes
			l.memory, err = p.engine.allocate(size, purpose)
		}
		if err != nil {
			return err
		}
		l.bytes = size
	}
	if staging > len(l.staging) {
		size := withSlack(len(l.staging), staging)
		if err := l.freeStaging(); err != nil {
			return err
		}
		l.staging, err = p.engine.pinned.AllocPinned(size)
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

func (l *lane) free() error {
	return cmp.Or(l.freeMemory(), l.freeStaging(), l.engine.device.DestroyStream(l.stream))
}

// A replayKey names a captured run. A graph holds addresses, and so belongs to one lane.
type replayKey struct {
	bound *bound
	lane  *lane
}

// dropReplays destroys some graphs, none of which may be running.
func (p *program) dropReplays(unwanted func(replayKey) bool) (err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for key, graph := range p.replays {
		if unwanted(key) {
			delete(p.replays, key)
			err = cmp.Or(err, p.engine.graphs.DestroyGraph(graph))
		}
	}
	return err
}
