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
func (p *Pool[T]) Get() *T {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.idle) == 0 {
		return new(T)
	}
	last := len(p.idle) - 1
	x := p.idle[last]
	p.idle[last], p.idle = nil, p.idle[:last]
	return x
}

// Put offers x for reuse.
func (p *Pool[T]) Put(x *T) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if len(p.idle) < maxIdle {
		p.idle = append(p.idle, x)
	}
}
