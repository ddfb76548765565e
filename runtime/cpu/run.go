package cpu

import (
	"context"
	"sync/atomic"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// A run is the memory of one call. It is reused by later calls, at any sizes.
type run struct {
	memory          backend.Buffer // each thread's scratch and taps, and then the arena
	arena           []byte
	placement       *kernels.Placement
	workers         []worker
	inputs, outputs []backend.Buffer
	ctx             context.Context
	failure         atomic.Pointer[error]
}

// A worker is one thread's part of a run. Descriptions of work live here, because on the stack they would escape.
type worker struct {
	*run
	index         int
	places        []memory  // of the task at hand
	spent         int       // since the last look at the context
	spender       func(int) // spend, made once
	interruptible *simd.Set // made for the first long row
	tiles         tileState
	rows          [maxBlockRows]int
	segments      [winogradTaps]simd.Segment
	borrowed
	_ [array.CacheLine]byte
}

// borrowed is all that points into the memory of one call.
type borrowed struct {
	bands   [2][]byte
	scratch []byte
	taps    []simd.Tap
	gemm    simd.Gemm
	window  simd.Window
	sparse  simd.SparseProduct
	thin    simd.ThinProduct
	tile    simd.WinogradTile
	finish  simd.Finish

	byteGemm  simd.ByteGemm
	byteTiles simd.ByteTiles
	rescale   simd.Rescale
	blockGemm simd.BlockGemm
	decoding  simd.Decoding
}

// Run keeps its state in the workspace, where the programs of a model take turns with it.
func (b *bound) Run(ctx context.Context, w *backend.Workspace, inputs, outputs []backend.Buffer) error {
	r, ok := w.State.(*run)
	if !ok {
		r = new(run)
		w.State = r
	}
	if size, had := b.runBytes(b.needs, b.placement.Bytes), r.memory.Len(); size > had {
		// There is some to spare for sizes that grow at every call, as a decoder's do.
		if err := w.Grow(ctx, &r.memory, size, had+had/4, 0); err != nil {
			return err
		}
	}
	defer r.forget()
	if err := r.divide(b); err != nil {
		return err
	}
	r.placement, r.inputs, r.outputs, r.ctx = b.placement, inputs, outputs, ctx
	if party := backend.PartyOf(ctx); party != nil {
		g := &guest{bound: b, run: r}
		party.Meet(g, runTogether)
		return g.err
	}
	b.team.running.Add(1)
	defer b.team.running.Add(-1)
	if log := backend.TraceOf(ctx); log != nil {
		return b.runTraced(r, log)
	}
	for t := range b.tasks {
		if err := b.runTask(t, r); err != nil {
			return err
		}
	}
	return nil
}

// tasks yields every task in order.
func (b *bound) tasks(yield func(*task) bool) {
	for _, u := range b.units {
		for i := range u.tasks {
			if !yield(&u.tasks[i]) {
				return
			}
		}
	}
}

func (b *bound) runTask(t *task, r *run) error {
	b.team.do(t, r)
	if failure := r.failure.Load(); failure != nil {
		return t.step.Source.Wrap(*failure)
	}
	return nil
}

// divide gives out the run's memory as [engine.runBytes] has counted it.
func (r *run) divide(b *bound) error {
	if r.workers == nil {
		r.workers = make([]worker, b.threads)
	}
	rest := r.memory.Bytes()
	take := func(bytes int) []byte {
		part := rest[:bytes:bytes]
		rest = rest[kernels.AlignUp(bytes):]
		return part
	}
	for i := range r.workers {
		w := &r.workers[i]
		if w.run == nil {
			w.run, w.index, w.spender = r, i, w.spend
		}
		w.scratch, w.taps = take(b.needs.scratch), elem.As[simd.Tap](take(b.needs.taps*tapBytes))
		if err := w.tiles.reserve(b.needs); err != nil {
			return err
		}
	}
	r.arena = rest
	return nil
}

// forget lets go of the caller's memory, and of the parts of its own, which the next run may outgrow.
func (r *run) forget() {
	r.inputs, r.outputs, r.ctx, r.arena = nil, nil, nil, nil
	r.failure.Store(nil)
	for i := range r.workers {
		r.workers[i].borrowed = borrowed{}
		clear(r.workers[i].tiles.registers)
		clear(r.workers[i].tiles.grids)
	}
}
