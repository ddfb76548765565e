package backend

import (
	"sync"

	"github.com/kn/kn/internal/guard"
)

// An Owner is the model that some programs belong to. It holds their weights to its limits, all together.
// It is safe for concurrent use, and the zero Owner has the default limits.
type Owner struct {
	Limits guard.Limits

	mutex   sync.Mutex
	claims  map[any]claim
	weights int
	shared  sync.Map
}

type claim struct{ bytes, holders int }

// CheckWeights refuses weights of the given total size.
func (o *Owner) CheckWeights(bytes int) error {
	return o.Limits.CheckMemory("the total of the weights", int64(bytes))
}

// CheckRun refuses a run that needs so much memory.
func (o *Owner) CheckRun(bytes int) error {
	return o.Limits.CheckMemory("the memory for the run", int64(bytes))
}

// Claim counts a weight that is about to be allocated. Claims with equal keys are for the same memory.
// Unless it fails, the caller must call Drop when it lets go of the weight.
func (o *Owner) Claim(key any, bytes int) error {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	c, known := o.claims[key]
	if !known {
		if err := o.CheckWeights(o.weights + bytes); err != nil {
			return err
		}
		c.bytes, o.weights = bytes, o.weights+bytes
	}
	if o.claims == nil {
		o.claims = map[any]claim{}
	}
	c.holders++
	o.claims[key] = c
	return nil
}

// Drop undoes one Claim.
func (o *Owner) Drop(key any) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	c := o.claims[key]
	if c.holders--; c.holders > 0 {
		o.claims[key] = c
		return
	}
	delete(o.claims, key)
	o.weights -= c.bytes
}

// Shared returns the one T that the programs of a model have in common. It starts as the zero T.
func Shared[T any](o *Owner) *T {
	shared, _ := o.shared.LoadOrStore((*T)(nil), new(T))
	return shared.(*T)
}
