package backend

import (
	"slices"
	"time"
)

// A workspace is given back at the second sweep after a run last made good use of it. The sweeps come from a timer,
// which is set only while there is something to give back, so an idle model has no goroutine.
const (
	sweepEvery  = 2 * time.Second
	sweepsToAge = 2
)

// isWellUsed reports whether the run has needed a fair part of what the workspace keeps. Otherwise one large run
// would leave its memory to an endless line of small ones.
func (w *Workspace) isWellUsed() bool {
	const part, trifle = 4, 1 << 20
	return w.kept <= part*(w.needed-w.used)+trifle && w.remoteKept <= part*w.remoteNeeded+trifle
}

// takeIdle returns a workspace for a run that is promised so many bytes.
func (o *Owner) takeIdle(bytes int) *Workspace {
	// What a small run holds of a large run's memory, others cannot have. So it leaves that idle, unless making
	// another workspace would only push it out, and nobody is waiting for it.
	const part = 8
	i := len(o.idle) - 1
	for i >= 0 && o.idle[i].mostPromised-bytes > o.limit()/part {
		i--
	}
	if i < 0 && len(o.queue) == 0 && o.idleBytes+bytes > o.room() {
		i = len(o.idle) - 1
	}
	if i < 0 {
		if o.isFull(len(o.running) + len(o.idle)) {
			o.removeIdle(0).free()
		}
		return &Workspace{owner: o, wellUsedAt: o.sweeps}
	}
	return o.removeIdle(i)
}

func (o *Owner) removeIdle(i int) *Workspace {
	w := o.idle[i]
	o.idle, o.idleBytes = slices.Delete(o.idle, i, i+1), o.idleBytes-w.kept
	return w
}

func (o *Owner) putIdle(w *Workspace, isWellUsed bool) {
	if isWellUsed {
		w.wellUsedAt = o.sweeps
	} else if o.isStale(w) {
		w.free()
		return
	}
	o.idle, o.idleBytes = append(o.idle, w), o.idleBytes+w.kept
	o.setSweeper()
}

// evict frees idle workspaces, oldest first, until the total is within the limit.
func (o *Owner) evict() {
	for o.idleBytes > 0 && o.idleBytes > o.room() {
		o.removeIdle(0).free()
	}
}

func (o *Owner) isStale(w *Workspace) bool { return o.sweeps-w.wellUsedAt >= sweepsToAge }

func (o *Owner) setSweeper() {
	switch {
	case o.isDue:
	case o.sweeper == nil:
		o.sweeper = time.AfterFunc(sweepEvery, o.sweep)
	default:
		o.sweeper.Reset(sweepEvery)
	}
	o.isDue = true
}

func (o *Owner) sweep() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.sweeps, o.isDue = o.sweeps+1, false
	for i, w := range slices.Backward(o.idle) {
		if o.isStale(w) {
			o.removeIdle(i).free()
		}
	}
	if len(o.idle) > 0 {
		o.setSweeper()
	}
}

// Close frees every workspace. No run may be in progress or follow.
func (o *Owner) Close() {
	o.mutex.Lock()
	for len(o.idle) > 0 {
		o.removeIdle(len(o.idle) - 1).free()
	}
	if o.sweeper != nil {
		o.sweeper.Stop()
	}
	o.mutex.Unlock()
	o.freeing.Wait()
}
