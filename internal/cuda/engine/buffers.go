package engine

import (
	"errors"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/cuda/driver"
)

// Allocate implements backend.Device.
func (e *engine) Allocate(w *backend.Workspace, size int) (backend.Buffer, error) {
	q, err := e.enter(w)
	if err != nil {
		return backend.Buffer{}, err
	}
	defer e.inUse.RUnlock()
	p, err := q.allocate(size)
	if err != nil {
		return backend.Buffer{}, err
	}
	return backend.OnDevice(uint64(p), size), nil
}

// allocate returns memory that closing the engine frees, unless freeBuffer has.
func (q *queue) allocate(size int) (driver.Ptr, error) {
	const purpose = "working memory"
	e := q.engine
	p, err := e.allocate(size, purpose)
	if errors.Is(err, driver.ErrOutOfMemory) && len(q.garbage) > 0 {
		if err = q.wait(); err == nil {
			p, err = e.allocate(size, purpose)
		}
	}
	if err == nil {
		e.mutex.Lock()
		defer e.mutex.Unlock()
		e.buffers[p] = true
	}
	return p, err
}

// Free implements backend.Device.
func (e *engine) Free(w *backend.Workspace, b backend.Buffer) {
	if e.hold() != nil {
		return // closing the engine freed it
	}
	defer e.inUse.RUnlock()
	q := &queue{engine: e}
	if w != nil && w.State != nil {
		q = w.State.(*queue)
	}
	q.discard(driver.Ptr(b.Address()))
}

// discard frees memory, or nothing for 0, as soon as no queued work can use it.
func (q *queue) discard(p driver.Ptr) {
	if q.isBusy {
		q.garbage = append(q.garbage, p)
		return
	}
	_ = q.engine.freeBuffer(p) // fails only if the device has, and then the next call says so
}

func (e *engine) freeBuffer(p driver.Ptr) error {
	if p == 0 {
		return nil
	}
	e.mutex.Lock()
	delete(e.buffers, p)
	e.mutex.Unlock()
	return e.device.Free(p)
}
