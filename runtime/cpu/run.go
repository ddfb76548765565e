package cpu

import (
	"context"
	"sync/atomic"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/pace"
	"github.com/kn/kn/internal/trace"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
)

// A run is the memory of one call. It is reused by later calls, at any sizes.
type run struct {
	arena           []byte
	placement       *kernels.Placement
	workers         []worker
	inputs, outputs [][]byte
	ctx             context.Context
	failure         atomic.Pointer[error]
}

// A worker is one thread's part of a run. Descriptions of work live here, because on the stack they would escape.
type worker struct {
	*run
	index    int
	spent    int       // since the last look at the context
	spender  func(int) // spend, made once
	paced    *simd.Set // made for the first long row
	bands    [2][]byte
	scratch  []byte
	tiles    tileState
	rows     [maxBlockRows]int
	taps     []simd.Tap
	segments [winogradTaps]simd.Segment
	gemm     simd.Gemm
	window   simd.Window
	sparse   simd.SparseProduct
	tile     simd.WinogradTile
	finish   simd.Finish
	_        [array.CacheLine]byte
}

func (b *bound) Run(ctx context.Context, inputs, outputs [][]byte) error {
	r := b.runs.Get()
	defer b.runs.Put(r)
	if err := r.reserve(ctx, b); err != nil {
		return err
	}
	r.placement, r.inputs, r.outputs, r.ctx = b.placement, inputs, outputs, ctx
	defer r.forget()
	b.team.running.Add(1)
	defer b.team.running.Add(-1)
	if log := trace.From(ctx); log != nil {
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

func (r *run) reserve(ctx context.Context, b *bound) (err error) {
	if r.arena, err = b.atLeast(ctx, r.arena, b.placement.Bytes+b.needs.workspace); err != nil {
		return err
	}
	if r.workers == nil {
		r.workers = make([]worker, b.threads)
	}
	for i := range r.workers {
		w := &r.workers[i]
		if w.run == nil {
			w.run, w.index, w.spender = r, i, w.spend
		}
		if w.scratch, err = b.atLeast(ctx, w.scratch, b.needs.scratch); err != nil {
			return err
		}
		if len(w.taps) < b.needs.taps {
			w.taps = make([]simd.Tap, b.needs.taps)
		}
		if err := w.tiles.reserve(b.needs); err != nil {
			return err
		}
	}
	return nil
}

// atLeast grows memory with some to spare, for sizes that grow at every call, as a decoder's do.
func (b *bound) atLeast(ctx context.Context, memory []byte, size int) ([]byte, error) {
	if len(memory) >= size {
		return memory, nil
	}
	if roomy := len(memory) + len(memory)/4; roomy > size && b.owner.CheckRun(b.ArenaBytes()+b.threads*(roomy-size)) == nil {
		size = roomy
	}
	return pace.Allocate(ctx, size)
}

// forget lets go of the caller's memory.
func (r *run) forget() {
	r.inputs, r.outputs, r.ctx = nil, nil, nil
	r.failure.Store(nil)
	for i := range r.workers {
		w := &r.workers[i]
		w.gemm, w.window, w.tile, w.finish = simd.Gemm{}, simd.Window{}, simd.WinogradTile{}, simd.Finish{}
		w.sparse = simd.SparseProduct{}
		clear(w.tiles.registers)
	}
}
