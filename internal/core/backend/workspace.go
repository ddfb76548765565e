package backend

import "slices"

// A Workspace is the memory of one run, which a later run of the same model reuses. Only its run may use it.
//
// The run's share of the limit covers two sums: what the run needs, and what the workspace really holds, which is more
// where earlier runs left it large. A run that is over its share gets more if there is room, and never waits for it.
type Workspace struct {
	// Buffers are the executor's, and State is the backend's. Both are empty at first, and after a Shed.
	Buffers []Buffer
	State   any

	owner      *Owner
	needed     int
	used, kept int  // the memory that is held: for this run alone, and from run to run
	hasExcess  bool // memory that the run may not need: what earlier runs left, or much to spare
	isCrowded  bool // whether something was refused that might fit without that

	remoteNeeded, remoteKept int // on a device

	// These change only under the owner's mutex.
	share, promised, mostPromised int
	number                        uint64 // of the run
	position                      int    // among those that are running
	wellUsedAt                    int    // a count of sweeps
}

// NewWorkspace returns one for a single call outside any model's runs. It has the default limits, and is not released.
func NewWorkspace() *Workspace { return &Workspace{owner: new(Owner)} }

// A Freer is a [Workspace.State] with memory that Go's collector does not free.
type Freer interface {
	// Free is called once, on a goroutine of its own, when the state is dropped. The program that last used it may
	// be closed by then. [Owner.Close] waits for it.
	Free()
}

// Need counts memory that the run cannot do without, before any of it is allocated.
func (w *Workspace) Need(bytes int) error {
	if err := w.cover(w.needed + bytes); err != nil {
		return err
	}
	w.needed += bytes
	return nil
}

// Needed returns the sum of what Need has counted.
func (w *Workspace) Needed() int { return w.needed }

// Use counts needed memory that is about to be allocated, and that the workspace will not keep.
func (w *Workspace) Use(bytes int) error { return w.hold(&w.used, bytes) }

// Discard undoes a Use, for memory that the run is done with before it ends.
func (w *Workspace) Discard(bytes int) { w.used -= bytes }

// NoteRemote says how much a stage needs of the memory that the State keeps on a device. The limit does not cover that
// memory, but it too is given back if runs leave most of it unused.
func (w *Workspace) NoteRemote(needed, kept int) {
	w.remoteNeeded, w.remoteKept = max(w.remoteNeeded, needed), kept
}

func (w *Workspace) hold(sum *int, bytes int) error {
	if err := w.cover(w.used + w.kept + bytes); err != nil {
		w.isCrowded = w.hasExcess
		return err
	}
	*sum += bytes
	return nil
}

func (w *Workspace) cover(total int) error {
	if total <= w.share {
		return nil
	}
	return w.owner.raiseShare(w, total)
}

func (o *Owner) raiseShare(w *Workspace, bytes int) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if err := o.checkAlone(true, bytes); err != nil {
		return err
	}
	if err := o.Limits.CheckMemory(everything, int64(o.heldBytes+o.runningBytes-w.share+bytes)); err != nil {
		return err
	}
	o.setShare(w, bytes)
	return nil
}

// takeSpare counts memory that only saves growing again soon, and returns how much of it may be had. That leaves most
// of the room to real needs, unless each growth would copy all that there is.
func (w *Workspace) takeSpare(bytes int, savesCopying bool) int {
	const part = 4
	if bytes <= 0 {
		return 0
	}
	o := w.owner
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if savesCopying {
		unused := w.share - w.used - w.kept
		bytes, w.hasExcess = min(bytes, unused+o.room()), true
		o.setShare(w, w.share+max(0, bytes-unused))
	} else {
		bytes = min(bytes, o.room()/part)
		o.setShare(w, w.share+bytes)
	}
	w.kept += bytes
	return bytes
}

// Replace counts the replacing of had bytes, which the workspace keeps, by size bytes or up to roomy. It then calls
// allocate with the amount. If that fails, it must have let go of the old memory too.
func (w *Workspace) Replace(had, size, roomy int, allocate func(size int) error) error {
	return w.replace(had, size, roomy, false, allocate)
}

func (w *Workspace) replace(had, size, roomy int, copies bool, allocate func(size int) error) error {
	if err := w.hold(&w.kept, size-had); err != nil {
		return err
	}
	size += w.takeSpare(roomy-size, copies)
	err := allocate(size)
	if err != nil {
		w.kept -= size
	}
	return err
}

// Shed empties the workspace if memory that the run does not need may be why it was refused, and reports whether it
// did. The run must then begin again, and what it has counted stays counted.
func (w *Workspace) Shed() bool {
	if !w.isCrowded {
		return false
	}
	o := w.owner
	o.mutex.Lock()
	defer o.mutex.Unlock()
	w.free()
	w.isCrowded, w.hasExcess, w.mostPromised = false, false, w.promised
	o.setShare(w, max(w.promised, w.needed))
	o.dispatch()
	return true
}

func (w *Workspace) free() {
	// A driver may be slow, and has locks of its own.
	o := w.owner
	if state, ok := w.State.(Freer); ok {
		o.freeing.Go(state.Free)
	}
	if o.Device != nil {
		buffers := slices.Clone(w.Buffers)
		o.freeing.Go(func() {
			for i := range buffers {
				o.free(nil, &buffers[i])
			}
		})
	}
	clear(w.Buffers)
	w.State, w.kept, w.remoteKept = nil, 0, 0
}
