package exec

import (
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/kn/kn/internal/core/backend"
)

// maxBindings bounds the cache. Binding is cheap, so a miss matters little.
const maxBindings = 64

// A binding is a stage bound to one set of sizes.
type binding struct {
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

// A bindingCache keeps the bindings used most recently, by their keys.
type bindingCache struct {
	mutex    sync.Mutex
	bindings map[string]*binding
	clock    uint64
	key      []byte // reused, so that a hit allocates nothing
}

// acquire returns the binding for a key, which the caller must release.
func (c *bindingCache) acquire(key []int, bind func() (*binding, error)) (*binding, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.key = c.key[:0]
	for _, n := range key {
		c.key = binary.AppendUvarint(c.key, uint64(n))
	}
	p := c.bindings[string(c.key)]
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
func (c *bindingCache) insert(key string, bind func() (*binding, error)) (*binding, error) {
	p, err := func() (*binding, error) {
		c.mutex.Unlock()
		defer c.mutex.Lock()
		return bind()
	}()
	if err != nil {
		return nil, err
	}
	if first := c.bindings[key]; first != nil {
		p.free()
		return first, nil
	}
	if c.bindings == nil {
		c.bindings = map[string]*binding{}
	}
	if len(c.bindings) == maxBindings {
		c.evictOldest()
	}
	c.bindings[key], p.holders = p, 1
	return p, nil
}

func (c *bindingCache) evictOldest() {
	var oldestKey string
	var oldest *binding
	for key, p := range c.bindings {
		if oldest == nil || p.lastUsed < oldest.lastUsed {
			oldestKey, oldest = key, p
		}
	}
	delete(c.bindings, oldestKey)
	oldest.letGo()
}

func (p *binding) letGo() {
	if p.holders--; p.holders == 0 {
		p.free()
	}
}

func (p *binding) free() {
	if p.bound != nil {
		p.bound.Release()
	}
}

func (c *bindingCache) release(p *binding) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	p.letGo()
}

func (c *bindingCache) clear() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, p := range c.bindings {
		p.letGo()
	}
	c.bindings = nil
}
