package cpu

import (
	"sync"
	"weak"

	"github.com/kn/kn/internal/core/ir"
)

// A weightKey names a constant in one format. It does not keep the constant alive: the packed form replaces it.
// With no constant, the format alone says what the memory holds.
type weightKey struct {
	data   weak.Pointer[ir.Data]
	format string
}

type cachedWeight struct {
	load    func() ([]byte, error)
	holders int
}

// A weightCache holds each packed constant once, for as long as some program uses it.
type weightCache struct {
	mutex   sync.Mutex
	entries map[weightKey]*cachedWeight
}

// acquire returns a function that gives what pack makes, or made earlier. The caller must release the key.
func (c *weightCache) acquire(key weightKey, pack func() ([]byte, error)) func() ([]byte, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	entry := c.entries[key]
	if entry == nil {
		if c.entries == nil {
			c.entries = map[weightKey]*cachedWeight{}
		}
		entry = &cachedWeight{load: sync.OnceValues(pack)}
		c.entries[key] = entry
	}
	entry.holders++
	return entry.load
}

func (c *weightCache) release(keys []weightKey) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, key := range keys {
		if c.entries[key].holders--; c.entries[key].holders == 0 {
			delete(c.entries, key)
		}
	}
}
