package cpu

import "github.com/kn/kn/internal/core/array"

// lineFloats is the float32s in a cache line.
const lineFloats = array.CacheLine / 4

// Costs are rough numbers of processor cycles.
const (
	minChunkCost    = 15e3 // less is not worth handing to another thread
	maxChunkCost    = 10e6 // more would delay a cancellation
	chunksPerThread = 4    // evens out threads that start late or run slowly
	maxChunks       = 1 << 30
)

// chunksFor returns how many chunks work of the given cost should have.
func (b *binder) chunksFor(cost float64) int {
	chunks := 1
	if threads := b.threads; threads > 1 {
		if chunks = int(min(cost/minChunkCost, float64(threads*chunksPerThread))); chunks > threads {
			chunks -= chunks % threads
		}
	}
	return max(1, chunks, int(min(cost/maxChunkCost, maxChunks)))
}

// addRanges adds a task over n independent items, which together have the given cost.
func (b *binder) addRanges(n int, cost float64, run func(w *worker, first, end int)) {
	parts := split{n, min(n, b.chunksFor(cost)), 1}
	b.add(parts.parts, func(w *worker, chunk int) {
		first, end := parts.part(chunk)
		run(w, first, end)
	})
}

// A split divides n items into parts that are whole units, bar the last, and as equal as they can be.
type split struct{ n, parts, unit int }

// splitBy returns a split into at least the wanted number of parts, if there are that many units, with none over limit.
func splitBy(n, unit, limit, wanted int) split {
	units := ceilDiv(n, unit)
	return split{n, min(units, max(wanted, ceilDiv(units, max(1, limit/unit)))), unit}
}

func (s split) part(i int) (first, end int) {
	if s.parts == 1 {
		return 0, s.n
	}
	units := ceilDiv(s.n, s.unit)
	each, extra := units/s.parts, units%s.parts
	return (i*each + min(i, extra)) * s.unit, min(s.n, ((i+1)*each+min(i+1, extra))*s.unit)
}

// largest returns the size of the largest part.
func (s split) largest() int {
	_, end := s.part(0)
	return end
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func roundUp(a, unit int) int { return ceilDiv(a, unit) * unit }
