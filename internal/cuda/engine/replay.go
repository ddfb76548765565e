package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/kn/kn/internal/cuda/driver"
)

// mostReplays bounds what a queue remembers of one bound. What is carried round a loop, or by an instance, takes turns
// between two buffers.
const mostReplays = 4

// A replay is the addresses that a bound has been launched with. The second time, its launches are captured.
type replay struct {
	bases []uint64
	graph driver.Graph
}

// graph returns the graph for a bound at the queue's current addresses, or 0 to launch the kernels one by one.
func (q *queue) graph(b *bound) driver.Graph {
	e := q.engine
	if e.graphs == nil || len(b.launches) == 0 || b.uncapturable.Load() {
		return 0
	}
	known := q.recall(b)
	if known == nil {
		return 0
	}
	if known.graph == 0 {
		// A graph only saves time, and whatever else makes the capture fail will make the launches fail too.
		work := q.work
		graph, err := e.graphs.Capture(q.stream, func() error { return q.launch(context.Background(), b, b.launches) })
		if q.work = work; err != nil {
			b.uncapturable.Store(true)
			return 0
		}
		known.graph = graph
	}
	return known.graph
}

// recall returns the replay for the current addresses. If there is none it makes one for next time, and returns nil.
// A bound is not released while it runs, so its replays can be used without the lock.
func (q *queue) recall(b *bound) *replay {
	q.engine.mutex.Lock()
	defer q.engine.mutex.Unlock()
	replays := q.replays[b]
	if i := slices.IndexFunc(replays, func(r replay) bool { return slices.Equal(r.bases, q.bases) }); i >= 0 {
		return &replays[i]
	}
	var spare []uint64
	if len(replays) == mostReplays {
		q.retire(replays[0])
		spare = replays[0].bases
		replays = slices.Delete(replays, 0, 1)
	}
	q.replays[b] = append(replays, replay{bases: append(spare[:0], q.bases...)})
	return nil
}

// The rest are called with the engine's mutex held.

func (q *queue) retire(r replay) {
	if r.graph != 0 {
		q.stale = append(q.stale, r.graph)
	}
}

func (q *queue) forget(b *bound) {
	for _, r := range q.replays[b] {
		q.retire(r)
	}
	delete(q.replays, b)
}

// dropStale destroys nothing while a launch of it may be queued.
func (q *queue) dropStale() (err error) {
	if q.isBusy {
		return nil
	}
	for _, graph := range q.stale {
		err = cmp.Or(err, q.engine.graphs.DestroyGraph(graph))
	}
	q.stale = q.stale[:0]
	return err
}
