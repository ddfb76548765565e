package bulk

import (
	"cmp"
	"context"
	"runtime"
	"sync"

	"github.com/kn/kn/bulk/internal/table"
)

// A step is the work on one batch, which any goroutine may do. It returns what must then be done in order.
type step func(context.Context) (finish func() error, err error)

// A pipeline overlaps reading, which is one goroutine, with steps on all cores, and with finishing them in order.
// It holds only a few batches for each core, so the reader waits for the writer.
type pipeline struct {
	ctx            context.Context
	waiting, order chan *ticket
}

type ticket struct {
	step   step
	finish func() error
	err    error
	done   chan struct{}
}

// add reports whether more steps are wanted.
func (p *pipeline) add(s step) bool {
	t := &ticket{step: s, done: make(chan struct{})}
	for _, queue := range []chan *ticket{p.order, p.waiting} {
		select {
		case queue <- t:
		case <-p.ctx.Done():
			return false
		}
	}
	return true
}

func (p *pipeline) work() {
	for {
		select {
		case t := <-p.waiting:
			t.err = table.Guard(func() (err error) {
				t.finish, err = t.step(p.ctx)
				return err
			})
			close(t.done)
		case <-p.ctx.Done():
			return
		}
	}
}

// runPipeline returns the first error in the order of the rows. A reader that mayBlock is not waited for after one.
func runPipeline(ctx context.Context, mayBlock bool, read func(add func(step) bool) error) error {
	workers := runtime.GOMAXPROCS(0)
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	p := &pipeline{ctx, make(chan *ticket, 2*workers+1), make(chan *ticket, 2*workers)}
	for range workers {
		running.Go(p.work)
	}
	var readErr error
	reader := func() {
		defer close(p.order)
		readErr = table.Guard(func() error { return read(p.add) })
	}
	if mayBlock {
		go reader()
	} else {
		running.Go(reader)
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case t, more := <-p.order:
			if !more {
				return cmp.Or(ctx.Err(), readErr)
			}
			if err := t.await(ctx); err != nil {
				return err
			}
		}
	}
}

func (t *ticket) await(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-t.done:
		if err := cmp.Or(ctx.Err(), t.err); err != nil {
			return err
		}
		return table.Guard(t.finish)
	}
}
