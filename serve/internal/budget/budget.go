// Package budget shares a fixed amount of memory among the requests in flight.
package budget

import (
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/kn/kn/serve/internal/refusal"
)

// A Pool is the memory for all requests.
type Pool struct {
	size int64
	used atomic.Int64
}

// NewPool returns a pool of so many bytes.
func NewPool(size int64) *Pool { return &Pool{size: size} }

// Used returns the bytes that are taken.
func (p *Pool) Used() int64 { return p.used.Load() }

// Open returns an account that holds nothing yet.
func (p *Pool) Open() *Account { return &Account{pool: p} }

// An Account is what one request holds. It is for one goroutine at a time.
type Account struct {
	pool *Pool
	held int64
}

const smallRequest = 1 << 20

// Take comes before n bytes are allocated. It never waits: requests that each hold a part would wait for each other.
func (a *Account) Take(n int64) error {
	p, size := a.pool, a.pool.size
	if n > smallRequest-a.held { // so that large requests cannot keep out the small
		size -= size / 8
	}
	if n < 0 || n > size-a.held {
		return refusal.TooLarge("the request needs more than the %s of memory that the server has for requests",
			humanize.IBytes(uint64(size)))
	}
	for {
		used := p.used.Load()
		if n > size-used {
			return refusal.Unavailable("other requests hold the server's memory: try again")
		}
		if p.used.CompareAndSwap(used, used+n) {
			a.held += n
			return nil
		}
	}
}

// Give returns n of the bytes that were taken.
func (a *Account) Give(n int64) {
	a.held -= n
	a.pool.used.Add(-n)
}

// Close returns all that was taken.
func (a *Account) Close() { a.Give(a.held) }
