package cpu

import (
	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/kernels/simd"
)

// A run looks at its context before each chunk. The cost of a chunk is only an estimate, and some work cannot be
// split, so kernels also report their progress as they go.

// lookEvery is the elements that a thread handles between two looks at the context. The slowest, which miss the
// cache or call into package math, take about 100 ns each.
const lookEvery = 1 << 16

// termsPerElement is the multiply-adds in plain Go that count as one element.
const termsPerElement = 32

// abandoned unwinds a chunk whose run has ended.
type abandoned struct{}

// fail ends the run with err, unless it has failed already.
func (r *run) fail(err error) {
	stored := err
	r.failure.CompareAndSwap(nil, &stored)
}

// stopped reports whether further work is pointless.
func (r *run) stopped() bool {
	if r.failure.Load() != nil {
		return true
	}
	if err := r.ctx.Err(); err != nil {
		r.fail(err)
		return true
	}
	return false
}

// spend counts work on so many elements. It does not return if the run has ended.
func (w *worker) spend(elements int) {
	if w.spent += elements; w.spent >= lookEvery {
		w.look()
	}
}

func (w *worker) look() {
	if w.spent = 0; w.stopped() {
		panic(abandoned{})
	}
}

// inPieces does the items from first to end, each of so many elements, a few at a time.
func (w *worker) inPieces(first, end, elements int, do func(first, end int)) {
	for step := max(1, lookEvery/max(1, elements)); first < end; first += step {
		n := min(step, end-first)
		w.spend(n * elements)
		do(first, first+n)
	}
}

// forRow counts the work on a row of n elements, and returns the kernels to do it with.
func (w *worker) forRow(set *simd.Set, n int) *simd.Set {
	if n <= simd.LongRow {
		w.spend(n)
		return set
	}
	if w.interruptible == nil {
		w.interruptible = set.Interruptible(w.spender)
	}
	return w.interruptible
}

// do runs one chunk. A kernel that panics has a bug, which must not end a server's process from a helper thread.
func (w *worker) do(t *task, chunk int) {
	defer func() {
		switch problem := recover(); problem.(type) {
		case nil, abandoned:
		default:
			w.fail(bug.Panicked(problem))
		}
	}()
	if w.spent, w.places = 0, t.places; !w.stopped() {
		t.run(w, chunk)
	}
}
