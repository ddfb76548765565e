package exec

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/kn/kn/internal/core/backend"
)

// maxPlans bounds the cache. Binding is cheap, so a miss matters little.
const maxPlans = 64

// A plan is a stage bound to one set of sizes.
type plan struct {
	key         []int         // the values of the symbols that the stage needs
	published   []int         // the values of the sizes that it publishes
	bound       backend.Bound // nil if the stage has no kernels
	hostBytes   int           // of working memory
	outputDims  [][]int
	outputBytes []int
	newBytes    []int                    // the same, but 0 for an output that grows where an instance has it
	forecast    atomic.Pointer[forecast] // only of a model's first stage

	holders  int // the runs using it, and the cache while it is in there
	lastUsed uint64
}

// A planCache keeps the plans used most recently, by their keys.
type planCache struct {
	mutex sync.Mutex
	plans map[string]*plan
	clock uint64
	key   []byte // reused, so that a hit allocates nothing
}

// acquire returns the plan for a key, which the caller must release.
func (c *planCache) acquire(key []int, bind func() (*plan, error)) (*plan, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.key = c.key[:0]
	for _, n := range key {
		c.key = binary.AppendUvarint(c.key, uint64(n))
	}
	p := c.plans[string(c.key)]
	if p == nil {
		var err error
		if p, err = c.insert(string(c.key), bind); err != nil {
			return nil, err
		}
	}
	c.clock++
	p.lastUsed = c.clock
	p.holders++
	return p, nil
}

// insert binds with the lock released, so that runs at other sizes go on meanwhile.
func (c *planCache) insert(key string, bind func() (*plan, error)) (*plan, error) {
	p, err := func() (*plan, error) {
		c.mutex.Unlock()
		defer c.mutex.Lock()
		return bind()
	}()
	if err != nil {
		return nil, err
	}
	if first := c.plans[key]; first != nil {
		p.free()
		return first, nil
	}
	if c.plans == nil {
		c.plans = map[string]*plan{}
	}
	if len(c.plans) == maxPlans {
		c.evictOldest()
	}
	c.plans[key], p.holders = p, 1
	return p, nil
}

func (c *planCache) evictOldest() {
	var oldestKey string
	var oldest *plan
	for key, p := range c.plans {
		if oldest == nil || p.lastUsed < oldest.lastUsed {
			oldestKey, oldest = key, p
		}
	}
	delete(c.plans, oldestKey)
	oldest.letGo()
}

func (p *plan) letGo() {
	if p.holders--; p.holders == 0 {
		p.free()
	}
}

func (p *plan) free() {
	if p.bound != nil {
		p.bound.Release()
	}
}

func (c *planCache) release(p *plan) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	p.letGo()
}

func (c *planCache) clear() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, p := range c.plans {
		p.letGo()
	}
	c.plans = nil
}
