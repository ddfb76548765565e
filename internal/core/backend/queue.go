package backend

import (
	"context"
	"slices"
)

// Nothing that holds a share of the memory ever waits for more, so every wait ends when some run does.

// A waiter is a run that has not started, or a weight that is not yet loaded.
type waiter struct {
	isRun       bool
	least, most int
	grant       func(bytes int) // is called with the mutex held

	isFirst bool
	since   uint64 // the runs that had started when it came first
	done    chan struct{}
	err     error
}

// Admit returns the workspace for a run, which must be released. The run is sure to need least bytes, and fails at
// once if it could never have them. It gets a share of most bytes, or of least if most could never be had, and waits
// while other runs hold those.
func (o *Owner) Admit(ctx context.Context, least, most int) (*Workspace, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if len(o.queue) == 0 && most <= o.room() && !o.isFull(len(o.running)) {
		return o.start(most), nil
	}
	var w *Workspace
	err := o.await(ctx, &waiter{isRun: true, least: least, most: most, grant: func(bytes int) { w = o.start(bytes) }})
	return w, err
}

// await is called with the mutex held, and releases that while it waits.
func (o *Owner) await(ctx context.Context, w *waiter) error {
	cancelled := ctx.Done()
	w.done, o.queue = make(chan struct{}), append(o.queue, w)
	o.dispatch()
	o.mutex.Unlock()
	select {
	case <-w.done:
	case <-cancelled:
	}
	o.mutex.Lock()
	if i := slices.Index(o.queue, w); i >= 0 {
		o.queue = slices.Delete(o.queue, i, i+1)
		o.dispatch()
		return ctx.Err()
	}
	return w.err
}

// dispatch serves the waiters that fit, in their order, and refuses those that never will.
func (o *Owner) dispatch() {
	for i := 0; i < len(o.queue); {
		w, bytes := o.queue[i], o.share(o.queue[i])
		if i == 0 && !w.isFirst {
			w.isFirst, w.since = true, o.started
		}
		w.err = o.checkAlone(w.isRun, bytes)
		fits := bytes <= o.room() && (!w.isRun || !o.isFull(len(o.running)))
		if w.err == nil && (!fits || i > 0 && !o.mayOvertake(o.queue[0])) {
			i++
			continue
		}
		if o.queue = slices.Delete(o.queue, i, i+1); w.err == nil {
			w.grant(bytes)
		}
		close(w.done)
		i = 0 // new weights may leave no hope for one that was passed over
	}
}

func (o *Owner) share(w *waiter) int {
	if o.heldBytes+w.most > o.limit() {
		return w.least
	}
	return w.most
}

// mayOvertake reports whether the first waiter is still held up by the runs that it found in flight. Until then small
// runs may pass it, so that none waits for nothing. From then on they may not, so that it cannot starve.
func (o *Owner) mayOvertake(first *waiter) bool {
	room := o.limit() - o.heldBytes
	for _, w := range o.running {
		if w.number <= first.since {
			room -= w.share
		}
	}
	return o.share(first) > room
}

func (o *Owner) start(bytes int) *Workspace {
	w := o.takeIdle(bytes)
	o.started++
	w.number, w.position, o.running = o.started, len(o.running), append(o.running, w)
	w.promised, w.mostPromised, w.hasExcess = bytes, max(w.mostPromised, bytes), w.kept > 0
	o.setShare(w, max(bytes, w.kept))
	return w
}

// setShare takes a share for which there is room.
func (o *Owner) setShare(w *Workspace, bytes int) {
	o.runningBytes += bytes - w.share
	w.share = bytes
	o.evict()
}

// Release ends the run.
func (w *Workspace) Release() {
	isWellUsed := w.isWellUsed()
	w.needed, w.used, w.remoteNeeded, w.isCrowded = 0, 0, 0, false
	o := w.owner
	o.mutex.Lock()
	defer o.mutex.Unlock()
	last := len(o.running) - 1
	o.running[last].position, o.running[w.position] = w.position, o.running[last]
	o.running[last], o.running = nil, o.running[:last]
	o.setShare(w, 0)
	o.putIdle(w, isWellUsed)
	o.dispatch()
}
