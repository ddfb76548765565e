package engine_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/testing/emulator"
	"github.com/kn/kn/limits"
)

// slow is a driver on which each wait takes a second of a test's made-up time, so that runs overlap.
type slow struct{ driver.Driver }

type slowContext struct{ wholeContext }

func (d slow) Open(ordinal int) (driver.Context, error) {
	c, err := d.Driver.Open(ordinal)
	return slowContext{c.(wholeContext)}, err
}

func (c slowContext) Synchronize(s driver.Stream) error {
	time.Sleep(time.Second)
	return c.wholeContext.Synchronize(s)
}

func TestQueuesAreBoundedAndGivenBack(t *testing.T) {
	const batch = 100 // a run takes about 1.7 kB of the host's memory
	for limit, queues := range map[int64]int{0: 16, 6000: 3} {
		synctest.Test(t, func(t *testing.T) {
			e := emulator.New(emulator.Config{})
			m := must(kn.Compile(network(), kn.WithBackend(open(t, slow{e})), kn.WithLimits(limits.Set{MemoryBytes: limit})))(t)
			defer m.Close()
			unused := e.Stats().Live
			var runs sync.WaitGroup
			for first := range 24 {
				runs.Go(func() { check(t, m, batch, first) })
			}
			runs.Wait()
			if live := e.Stats().Live; live.Streams != queues {
				t.Errorf("under the limit %d the runs left %+v, want %d queues", limit, live, queues)
			}
			time.Sleep(5 * time.Second)
			if live := e.Stats().Live; live != unused {
				t.Errorf("an idle model holds %+v, want %+v", live, unused)
			}
			check(t, m, batch, 0)
		})
	}
}
