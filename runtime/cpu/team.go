package cpu

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/kn/kn/internal/core/array"
)

// spinTime is how long a helper waits for another task before it ends. Starting one takes tens of microseconds.
const spinTime = 100 * time.Microsecond

// A team shares the chunks of one task at a time between its caller and some helper goroutines.
//
// The caller works too, and waits for chunks, never for helpers: one that starts late finds nothing left to do.
// The task and run are read only by whoever has claimed a chunk, and cannot change until that chunk is done.
type team struct {
	lanes   []lane       // the first is the caller's
	running atomic.Int32 // runs in progress, each of which has a thread already
	busy    atomic.Bool

	task       *task
	run        *run
	_          [array.CacheLine]byte
	unfinished atomic.Int64
	_          [array.CacheLine]byte
	announced  atomic.Uint64 // a count of tasks, above the number of lanes that the latest has
	_          [array.CacheLine]byte
}

// A lane is one thread's own range of chunks. Neighbouring tasks are split alike, so a thread mostly reads what it
// wrote itself. When its lane is empty it takes from the others.
type lane struct {
	chunks atomic.Uint64 // the next one, above the end
	awake  atomic.Bool
	helper func() // made once, so that starting it allocates nothing
	_      [array.CacheLine]byte
}

const halfWord = 32

func newTeam(threads int) *team {
	t := &team{lanes: make([]lane, threads)}
	for i := range t.lanes {
		t.lanes[i].helper = func() { t.help(i) }
	}
	return t
}

// do returns when every chunk of the task is done.
func (t *team) do(task *task, r *run) {
	width := min(task.chunks, len(t.lanes)+1-int(t.running.Load()))
	if width < 2 || task.chunks > maxChunks || !t.busy.CompareAndSwap(false, true) {
		for chunk := 0; chunk < task.chunks && r.failure.Load() == nil; chunk++ {
			r.workers[0].do(task, chunk)
		}
		return
	}
	t.task, t.run = task, r
	t.unfinished.Store(int64(task.chunks))
	for i := range width {
		first, end := split{task.chunks, width, 1}.part(i)
		t.lanes[i].chunks.Store(uint64(first)<<halfWord | uint64(end))
	}
	t.announced.Store((t.announced.Load()>>halfWord+1)<<halfWord | uint64(width))
	t.wake(width)
	t.work(0, width)
	const spinsBeforeYielding = 1 << 14
	for spins := 0; t.unfinished.Load() > 0; spins++ {
		if spins > spinsBeforeYielding {
			runtime.Gosched()
		}
	}
	t.task, t.run = nil, nil
	t.busy.Store(false)
}

func (t *team) wake(width int) {
	started := false
	for i := 1; i < width; i++ {
		if l := &t.lanes[i]; !l.awake.Load() {
			l.awake.Store(true)
			go l.helper()
			started = true
		}
	}
	if started {
		// The newest goroutine waits in a slot that other threads are slow to steal from. This takes its place.
		go nothing()
	}
}

func nothing() {}

func (t *team) work(self, width int) {
	for i := range width {
		l := &t.lanes[(self+i)%width]
		for chunk, ok := l.claim(i > 0); ok; chunk, ok = l.claim(i > 0) {
			done := int64(1)
			if t.run.workers[self].do(t.task, chunk); t.run.failure.Load() != nil {
				done += l.drop()
			}
			t.unfinished.Add(-done)
		}
	}
}

// drop empties the lane, and returns how many chunks it had.
func (l *lane) drop() int64 {
	old := l.chunks.Swap(0)
	return int64(uint32(old)) - int64(old>>halfWord)
}

// claim takes the first chunk of the lane, or for a thief the last.
func (l *lane) claim(thief bool) (chunk int, ok bool) {
	for {
		old := l.chunks.Load()
		next, end := int(old>>halfWord), int(uint32(old))
		switch {
		case next >= end:
			return 0, false
		case thief && l.chunks.CompareAndSwap(old, old-1):
			return end - 1, true
		case !thief && l.chunks.CompareAndSwap(old, old+1<<halfWord):
			return next, true
		}
	}
}

func (t *team) help(self int) {
	const spinsPerClock = 256
	defer t.lanes[self].awake.Store(false)
	var seen uint64
	for idleSince := time.Now(); time.Since(idleSince) < spinTime; {
		for range spinsPerClock {
			if now := t.announced.Load(); now != seen {
				seen = now
				if width := int(uint32(now)); self < width {
					t.work(self, width)
					idleSince = time.Now()
				}
			}
		}
	}
}
