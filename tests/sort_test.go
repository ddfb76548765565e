package tests

import (
	"math"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
)

// Long rows of i32 are sorted by their bytes, the first of which has the sign.
func TestSortOfSignedIntegers(t *testing.T) {
	e := newExample(1)
	x := e.whole(0, 7, 150).apply(func(v float64, _ []int) float64 {
		return []float64{math.MinInt32, -70000, -1, 0, 1, 256, 1 << 24, math.MaxInt32}[int(v)]
	})
	for _, direction := range []float64{1, -1} {
		_, positions := sortIn(e.Graph, direction < 0)(e.input(x.as(dtype.I32)), 0)
		e.expect(positions, naiveOrder(x, 0, direction).as(dtype.I64))
	}
	e.check(t, exactly)
}

func sortIn(g *graph.Graph, descending bool) func(x graph.Value, axis int) (sorted, positions graph.Value) {
	if descending {
		return g.SortDescending
	}
	return g.Sort
}
