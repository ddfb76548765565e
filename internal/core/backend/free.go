package backend

import "sync"

// maxIdle bounds a pool after a burst of concurrent runs.
const maxIdle = 64

// Pool is a bounded list of idle objects. Unlike a sync.Pool it keeps them across garbage collections, so that
// a steady state allocates nothing. The zero Pool is empty.
type Pool[T any] struct {
	mutex sync.Mutex
	idle  []*T
}

// Get returns the object that was put back last, or a new zero one.
func (f *Pool[T]) Get() *T {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if len(f.idle) == 0 {
		return new(T)
	}
	last := len(f.idle) - 1
	x := f.idle[last]
	f.idle[last], f.idle = nil, f.idle[:last]
	return x
}

// Put offers x for reuse.
func (f *Pool[T]) Put(x *T) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if len(f.idle) < maxIdle {
		f.idle = append(f.idle, x)
	}
}
