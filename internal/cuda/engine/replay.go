package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/kn/kn/internal/cuda/driver"
)

// mostReplays bounds what a lane remembers of one bound. What is carried round a loop, or by an instance, takes turns
// between two buffers.
const mostReplays = 4

// A replay is the addresses that a bound has been launched with. The second time, its launches are captured.
type replay struct {
	bases []uint64
	graph driver.Graph
}

// graph returns the graph for a bound at the lane's current addresses, or 0 to launch the kernels one by one.
func (l *lane) graph(b *bound) driver.Graph {
	e := l.engine
	if e.graphs == nil || len(b.launches) == 0 || b.uncapturable.Load() {
		return 0
	}
	known := l.recall(b)
	if known == nil {
		return 0
	}
	if known.graph == 0 {
		// A graph only saves time, and whatever else makes the capture fail will make the launches fail too.
		work := l.work
		graph, err := e.graphs.Capture(l.stream, func() error { return l.launch(context.Background(), b, b.launches) })
		if l.work = work; err != nil {
			b.uncapturable.Store(true)
			return 0
		}
		known.graph = graph
	}
	return known.graph
}

// recall returns the replay for the current addresses. If there is none it makes one for next time, and returns nil.
// A bound is not released while it runs, so its replays can be used without the lock.
func (l *lane) recall(b *bound) *replay {
	l.engine.mutex.Lock()
	defer l.engine.mutex.Unlock()
	replays := l.replays[b]
	if i := slices.IndexFunc(replays, func(r replay) bool { return slices.Equal(r.bases, l.bases) }); i >= 0 {
		return &replays[i]
	}
	var spare []uint64
	if len(replays) == mostReplays {
		l.retire(replays[0])
		spare = replays[0].bases
		replays = slices.Delete(replays, 0, 1)
	}
	l.replays[b] = append(replays, replay{bases: append(spare[:0], l.bases...)})
	return nil
}

// The rest are called with the engine's mutex held.

func (l *lane) retire(r replay) {
	if r.graph != 0 {
		l.stale = append(l.stale, r.graph)
	}
}

func (l *lane) forget(b *bound) {
	for _, r := range l.replays[b] {
		l.retire(r)
	}
	delete(l.replays, b)
}

// dropStale destroys nothing while a launch of it may be queued.
func (l *lane) dropStale() (err error) {
	if l.isBusy {
		return nil
	}
	for _, graph := range l.stale {
		err = cmp.Or(err, l.engine.graphs.DestroyGraph(graph))
	}
	l.stale = l.stale[:0]
	return err
}
