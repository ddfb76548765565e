package backend

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kn/kn/internal/core/quota"
)

// An Owner is the model that some programs belong to. It keeps the total of their weights, of its instances, of the
// runs in flight and of the idle workspaces within its limit. It is safe for concurrent use, and the zero Owner has the
// default limits.
type Owner struct {
	Limits quota.Limits
	// Device has the memory of the buffers, or is nil if the host has.
	Device Device

	claims Shared[any, int] // in bytes

	mutex sync.Mutex
	// The limit is on the sum of these. Only idle memory can be taken from its holder, and nothing waits for what is
	// held, which is the weights and the state of instances.
	heldBytes, runningBytes, idleBytes int

	running       []*Workspace
	maxWorkspaces int    // or 0 for no bound
	started       uint64 // a count of runs
	queue         []*waiter

	idle    []*Workspace // the one used last comes last
	sweeper *time.Timer
	sweeps  int
	isDue   bool // whether the sweeper is set
	freeing sync.WaitGroup
}

// The subjects of refusals.
const (
	theWeights     = "the total of the weights"
	aRun           = "the memory for the run"
	aRunAndWeights = aRun + ", the weights and any instances"
	everything     = aRun + ", the weights, any instances and the other runs in flight"
)

// CheckWeights refuses weights of the given total size.
func (o *Owner) CheckWeights(bytes int) error { return o.Limits.CheckMemory(theWeights, int64(bytes)) }

// CheckRun refuses a run that needs so much memory, whatever else the model holds.
func (o *Owner) CheckRun(bytes int) error { return o.Limits.CheckMemory(aRun, int64(bytes)) }

// checkAlone refuses a run, or a weight, that would not fit beside the weights even with no run in flight.
func (o *Owner) checkAlone(isRun bool, bytes int) error {
	if isRun {
		return o.Limits.CheckMemory(aRunAndWeights, int64(o.heldBytes+bytes))
	}
	return o.CheckWeights(o.heldBytes + bytes)
}

// IsCrowdedByWeights reports whether err refuses something that would fit if the model had fewer weights.
func (o *Owner) IsCrowdedByWeights(err error) bool {
	excess, ok := errors.AsType[*quota.Excess](err)
	if !ok || excess.What != theWeights && excess.What != aRunAndWeights {
		return false
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return excess.Amount-int64(o.heldBytes) <= excess.Limit
}

// BoundWorkspaces is for a backend whose workspaces hold memory that the limit does not cover. While that many runs are
// in flight, others wait.
func (o *Owner) BoundWorkspaces(count int) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.maxWorkspaces = count
}

func (o *Owner) isFull(workspaces int) bool {
	return o.maxWorkspaces > 0 && workspaces >= o.maxWorkspaces
}

func (o *Owner) limit() int { return int(o.Limits.Set().MemoryBytes) }

// room returns the bytes that can be had at once, if idle memory makes way.
func (o *Owner) room() int { return o.limit() - o.heldBytes - o.runningBytes }

// Claim counts a weight that is about to be allocated, until h is released. Claims with equal keys are for the same
// memory. It waits for memory that runs hold, so a run must not call it.
func (o *Owner) Claim(h *Holder, key any, bytes int) error {
	_, err := o.claims.Acquire(h, key, func() (int, error) {
		o.mutex.Lock()
		defer o.mutex.Unlock()
		return bytes, o.await(context.Background(), &waiter{least: bytes, most: bytes, grant: func(int) {
			o.heldBytes += bytes
			o.evict()
		}})
	}, func(bytes int) error {
		o.uncount(bytes)
		return nil
	})
	return err
}

// uncount is for a weight or a state that has been freed.
func (o *Owner) uncount(bytes int) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.heldBytes -= bytes
	o.dispatch()
}
