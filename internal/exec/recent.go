package exec

import (
	"slices"
	"sync"
)

// A recent keeps the things that were used last: the bindings of a stage, or the variants of a model. One that it drops
// is freed when the last run has released it.
type recent[T counted] struct {
	mutex sync.Mutex // is held through the calls of any function that the methods take, and of free
	kept  []T        // the one used last comes first
}

type counted interface {
	// holders counts the runs that use the thing, and the list while it is in there.
	holders() *int
	free()
}

// A holderCount is embedded in what is [counted].
type holderCount struct{ count int }

func (c *holderCount) holders() *int { return &c.count }

// find returns the first thing that fits, which the caller must release, or else the zero T.
func (r *recent[T]) find(fits func(T) bool) (found T) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if i := slices.IndexFunc(r.kept, fits); i >= 0 {
		found = r.kept[i]
		copy(r.kept[1:], r.kept[:i])
		r.kept[0] = found
		*found.holders()++
	}
	return found
}

// add keeps a new thing, which the caller must release, and no more than so many in all.
func (r *recent[T]) add(thing T, most int) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	*thing.holders() = 2
	if r.kept = slices.Insert(r.kept, 0, thing); len(r.kept) > most {
		letGo(r.kept[most])
		r.kept = slices.Delete(r.kept, most, most+1)
	}
}

func (r *recent[T]) release(thing T) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	letGo(thing)
}

// dropAllBut spares one thing, or none for nil. It reports whether there were others.
func (r *recent[T]) dropAllBut(spared counted) (dropped bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.kept = slices.DeleteFunc(r.kept, func(thing T) bool {
		if counted(thing) == spared {
			return false
		}
		letGo(thing)
		dropped = true
		return true
	})
	return dropped
}

func letGo(thing counted) {
	if *thing.holders()--; *thing.holders() == 0 {
		thing.free()
	}
}
