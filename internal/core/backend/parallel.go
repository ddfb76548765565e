package backend

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/kn/kn/internal/core/bug"
)

// InParallel calls f for 0 to n-1 on so many threads, of which the caller's is one. It stops early at an error, and
// returns the first.
func InParallel(threads, n int, f func(i int) error) error {
	var next atomic.Int64
	errs := make([]error, n)
	call := func(i int) (err error) {
		defer bug.Catch(&err) // on a helper thread, a panic would end the process
		return f(i)
	}
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			if errs[i] = call(i); errs[i] != nil {
				next.Store(int64(n))
			}
		}
	}
	var helpers sync.WaitGroup
	for range min(threads, n) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return cmp.Or(errs...)
}
