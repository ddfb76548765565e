//go:build cu || (((linux && !android) || windows) && (amd64 || arm64))

package libcuda

import (
	"cmp"
	"time"

	"github.com/kn/kn/internal/cuda/driver"
)

// longestPoll is how long a wait keeps its core. Waking a thread takes tens of microseconds, which shows only in a
// shorter run.
const longestPoll = 2 * time.Millisecond

// Synchronize polls the stream for a while, and then sleeps on an event. The driver's own wait spins however long it
// takes, unless the context is set otherwise, and that setting belongs to the whole process.
func (c *context) Synchronize(s driver.Stream) (err error) {
	for start := time.Now(); time.Since(start) < longestPoll; {
		if busy, err := c.isBusy(s); !busy {
			return err
		}
	}
	end, err := c.NewEvent()
	if err != nil {
		return err
	}
	if err = c.RecordEvent(s, end); err == nil {
		err = c.sleepUntil(end)
	}
	return cmp.Or(err, c.DestroyEvent(end))
}
