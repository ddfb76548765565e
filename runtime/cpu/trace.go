package cpu

import (
	"time"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
)

// runTraced runs the tasks and logs each step. It describes them afterwards, so as not to disturb the caches between.
func (b *bound) runTraced(r *run, log *backend.Trace) error {
	first := len(log.Events)
	var step *kernels.Step
	for t := range b.tasks {
		if t.step != step {
			step = t.step
			log.Events = append(log.Events, backend.TraceEvent{Start: time.Now()})
		}
		if err := b.runTask(t, r); err != nil {
			return err
		}
		e := &log.Events[len(log.Events)-1]
		e.Kernel, e.End = t, time.Now()
	}
	placement := kernels.Placement{Sizes: b.placement.Sizes.Fork()}
	return ir.Try(func() {
		for i, timed := range log.Events[first:] {
			t := timed.Kernel.(*task)
			e := placement.Event(t.step)
			for _, step := range t.joined {
				next := placement.Event(step)
				e.Name, e.Source = e.Name+" | "+next.Name, e.Source.Join(next.Source)
				e.Operations, e.Bytes = e.Operations+next.Operations, e.Bytes+next.Bytes
			}
			e.Start, e.End = timed.Start, timed.End
			log.Events[first+i] = e
		}
	})
}
