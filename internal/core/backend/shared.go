package backend

import (
	"cmp"
	"sync"
)

// Shared holds one thing for each key, for as long as some [Holder] does: a packed weight, a module on a device, or a
// claim on memory. It is safe for concurrent use, and the zero Shared is empty.
type Shared[K comparable, V any] struct {
	mutex   sync.Mutex
	entries map[K]*entry[V]
}

type entry[V any] struct {
	get     func() (V, error)
	isMade  bool
	holders int
}

// Acquire returns the thing with a key, which create makes if nobody holds it. No lock is held meanwhile. When the last
// holder is released, free, unless nil, gets the thing.
func (s *Shared[K, V]) Acquire(h *Holder, key K, create func() (V, error), free func(V) error) (V, error) {
	s.mutex.Lock()
	e := s.entries[key]
	if e == nil {
		e = &entry[V]{}
		e.get = sync.OnceValues(func() (V, error) {
			thing, err := create()
			e.isMade = err == nil
			return thing, err
		})
		if s.entries == nil {
			s.entries = map[K]*entry[V]{}
		}
		s.entries[key] = e
	}
	e.holders++
	s.mutex.Unlock()

	h.add(func() error {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if e.holders--; e.holders > 0 {
			return nil
		}
		if delete(s.entries, key); !e.isMade || free == nil {
			return nil
		}
		thing, _ := e.get() // it was made
		return free(thing)
	})
	return e.get()
}

// A Holder is all that one program has acquired. It must be released, even if acquiring has failed.
type Holder struct {
	mutex    sync.Mutex
	releases []func() error
}

func (h *Holder) add(release func() error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.releases = append(h.releases, release)
}

// Release lets go of everything, and returns the first error. Nothing may be acquired meanwhile.
func (h *Holder) Release() (err error) {
	for _, release := range h.releases {
		err = cmp.Or(err, release())
	}
	h.releases = nil
	return err
}
