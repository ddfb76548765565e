package engine

import (
	"context"

	"github.com/kn/kn/internal/core/backend"
)

// mostUninterrupted is the work, in multiply-adds, that a run which can be cancelled queues before it waits for the
// device. Queued work cannot be taken back, and neither can any part of a graph.
var mostUninterrupted = float64(1 << 38)

func (b *bound) Run(ctx context.Context, w *backend.Workspace, inputs, outputs []backend.Buffer) error {
	e := b.program.engine
	l, err := e.enter(w)
	if err != nil {
		return err
	}
	defer e.inUse.RUnlock()
	if err := l.reserve(w, b.bytes); err != nil {
		return err
	}
	if err := l.pause(ctx); err != nil {
		return err
	}
	if err := l.prepare(b); err != nil {
		return err
	}
	l.bases = append(l.bases[:0], uint64(l.arena), uint64(l.record))
	for _, ports := range [][]backend.Buffer{inputs, outputs} {
		for _, port := range ports {
			l.bases = append(l.bases, port.Address())
		}
	}
	if log := backend.TraceOf(ctx); log != nil {
		return l.launchTimed(ctx, b, log)
	}
	if mayStop := ctx.Done() != nil && b.work > mostUninterrupted; !mayStop {
		if graph := l.graph(b); graph != 0 {
			l.work += b.work
			return e.graphs.LaunchGraph(l.stream, graph)
		}
	}
	return l.launch(ctx, b, b.launches)
}

// prepare comes before launches, and again after a wait among them.
func (l *lane) prepare(b *bound) error {
	if l.begin(); b.mayFault {
		return l.watch(b.program)
	}
	return nil
}

// pause waits if much is queued that the run could not take back.
func (l *lane) pause(ctx context.Context) error {
	if l.work > mostUninterrupted && ctx.Done() != nil {
		if err := l.wait(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (l *lane) launch(ctx context.Context, b *bound, launches []launch) error {
	for i := range launches {
		if err := l.pause(ctx); err != nil {
			return err
		}
		if !l.isBusy {
			if err := l.prepare(b); err != nil {
				return err
			}
		}
		next := &launches[i]
		l.args = append(l.args[:0], next.args...)
		for _, p := range next.pointers {
			l.args[p.arg] += l.bases[p.base]
		}
		if err := l.engine.device.Launch(l.stream, next.function, next.shape, l.args); err != nil {
			return err
		}
		l.work += next.work
	}
	return nil
}
