package engine

import (
	"cmp"
	"context"
	"runtime"

	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/trace"
	"github.com/kn/kn/kernels/ptx"
)

// mostUninterrupted is the work, in multiply-adds, that a run which can be cancelled queues before it waits for the
// device. Queued work cannot be taken back, and neither can any part of a graph.
var mostUninterrupted = float64(1 << 38)

func (b *bound) Run(ctx context.Context, w *backend.Workspace, inputs, outputs [][]byte) error {
	p := b.program
	if err := p.engine.hold(); err != nil {
		return err
	}
	defer p.engine.inUse.RUnlock()
	l, err := p.engine.laneOf(w)
	if err != nil {
		return err
	}
	if err := l.reserve(w, b.bytes, b.staged); err != nil {
		return err
	}
	r := run{b, l, inputs, outputs}
	if b.staged > 0 {
		for _, in := range b.inputs {
			copy(r.host(in, inputs), inputs[in.position])
		}
	}
	// Even after an error, the stream must be idle before the lane or the caller's memory is used again.
	err = cmp.Or(r.queue(ctx), p.engine.device.Synchronize(l.stream))
	runtime.KeepAlive(r)
	if err != nil {
		return err
	}
	if b.mayFault {
		if step, err := ptx.Fault(r.record()); err != nil {
			return p.plan.Steps[step].Source.Wrap(backend.Fault(err))
		}
	}
	if b.staged > 0 {
		for _, out := range b.outputs {
			copy(outputs[out.position], r.host(out, outputs))
		}
	}
	return nil
}

type run struct {
	bound           *bound
	lane            *lane
	inputs, outputs [][]byte
}

// host returns the memory that the device copies a port from or to.
func (r run) host(p port, callers [][]byte) []byte {
	if r.bound.staged > 0 {
		return r.lane.staging[p.offset:][:p.bytes]
	}
	return callers[p.position]
}

func (r run) record() []byte {
	if r.bound.staged > 0 {
		return r.lane.staging[:ptx.FaultBytes]
	}
	return r.lane.record[:]
}

// queue puts the whole run on the lane's stream. Sizes that come a second time are captured as a graph.
func (r run) queue(ctx context.Context) error {
	if log := trace.From(ctx); log != nil {
		return r.withCopies(func() error { return r.launchTimed(ctx, log) })
	}
	b := r.bound
	repeated, mayStop := b.hasRun.Swap(true), ctx.Done() != nil && b.work > mostUninterrupted
	var graph driver.Graph
	if repeated && !mayStop && b.program.engine.graphs != nil && len(b.launches) > 0 {
		graph = r.graph()
	}
	replay := func() error { return b.program.engine.graphs.LaunchGraph(r.lane.stream, graph) }
	switch {
	case graph == 0:
		return r.withCopies(func() error { return r.launch(ctx, b.launches) })
	case b.staged > 0:
		return replay()
	}
	return r.withCopies(replay)
}

// capture returns a graph of the launches, and of the copies too if they are staged.
func (r run) capture() (driver.Graph, error) {
	return r.lane.engine.graphs.Capture(r.lane.stream, func() error {
		launchAll := func() error { return r.launch(context.Background(), r.bound.launches) }
		if r.bound.staged > 0 {
			return r.withCopies(launchAll)
		}
		return launchAll()
	})
}

// graph returns the graph for this lane, capturing it if there is none. It is zero if the driver has refused.
// A graph only saves time, and whatever else made the capture fail will make the launches fail too.
func (r run) graph() driver.Graph {
	e := r.lane.engine
	e.mutex.Lock()
	graph, captured := r.lane.replays[r.bound]
	e.mutex.Unlock()
	if captured || r.bound.uncapturable.Load() {
		return graph
	}
	graph, err := r.capture()
	if err != nil {
		r.bound.uncapturable.Store(true)
		return 0
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	r.lane.replays[r.bound] = graph
	return graph
}

// withCopies queues the copies to the device, what compute queues, and the copies back.
func (r run) withCopies(compute func() error) error {
	b, l, device := r.bound, r.lane, r.lane.engine.device
	for _, in := range b.inputs {
		if err := device.CopyToDevice(l.stream, l.memory+driver.Ptr(in.offset), r.host(in, r.inputs)); err != nil {
			return err
		}
	}
	if b.mayFault {
		if err := device.Memset(l.stream, l.memory, 0, ptx.FaultBytes); err != nil {
			return err
		}
	}
	if err := compute(); err != nil {
		return err
	}
	if b.staged == 0 { // a copy to pageable memory would do the waiting, and spin
		if err := device.Synchronize(l.stream); err != nil {
			return err
		}
	}
	for _, out := range b.outputs {
		if err := device.CopyToHost(l.stream, r.host(out, r.outputs), l.memory+driver.Ptr(out.offset)); err != nil {
			return err
		}
	}
	if b.mayFault {
		return device.CopyToHost(l.stream, r.record(), l.memory)
	}
	return nil
}

func (r run) launch(ctx context.Context, launches []launch) error {
	l, device, queued := r.lane, r.lane.engine.device, 0.0
	for i := range launches {
		if queued > mostUninterrupted && ctx.Done() != nil {
			if err := device.Synchronize(l.stream); err != nil {
				return err
			}
			queued = 0
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		next := &launches[i]
		l.args = append(l.args[:0], next.args...)
		for _, position := range next.inLane {
			l.args[position] += uint64(l.memory)
		}
		if err := device.Launch(l.stream, next.function, next.shape, l.args); err != nil {
			return err
		}
		queued += next.work
	}
	return nil
}
