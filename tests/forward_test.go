package tests

import (
	"testing"

	"github.com/kn/kn/autodiff"
	"github.com/kn/kn/graph"
)

// The sizes lie on and just beyond the edges of warps, blocks and tiles. Small whole numbers make every sum exact.

func TestSumsAroundBlockSizes(t *testing.T) {
	e := newExample(0)
	total := func(values []float64) (sum float64) {
		for _, v := range values {
			sum += v
		}
		return sum
	}
	for _, n := range []int{16, 32, 48, 64, 500} {
		x := e.whole(1, 99, n)
		e.expect(e.ReduceSum(e.input(x.f32())), vector(total(x.values)).shaped().f32())
	}
	x := e.whole(1, 99, 16, 32)
	rows := tabulate([]int{16}, func(at []int) float64 { return total(x.line([]int{at[0], 0}, 1)) })
	e.expect(e.ReduceSum(e.input(x.f32()), 1), rows.f32())
	e.check(t, exactly)
}

func TestProductsAroundBlockSizes(t *testing.T) {
	e := newExample(0)
	for _, dims := range [][2][]int{
		{{2, 2}, {2, 2}}, {{32, 32}, {32, 32}}, {{33, 33}, {33, 33}}, {{2, 33, 33}, {2, 33, 33}}, {{2, 45, 33}, {2, 33, 40}},
	} {
		x, y := e.whole(-9, 9, dims[0]...), e.whole(-9, 9, dims[1]...)
		e.expect(e.MatMul(e.input(x.f32()), e.input(y.f32())), naiveMatMul(x, y).f32())
	}
	e.check(t, exactly)
}

func TestMatMulIsABroadcastMultiplyAndASum(t *testing.T) {
	e := newExample(0)
	for range 6 {
		size := func() int { return 1 + e.random.IntN(5) }
		d, a, b, c := size(), size(), size(), size()
		x, y, seed := e.whole(-9, 9, d, a, b), e.whole(-9, 9, 1, b, c), e.whole(-9, 9, d, a, c)
		left, right := e.input(x.f32()), e.input(y.f32())
		for _, product := range []graph.Value{
			e.MatMul(left, right), e.ReduceSum(e.Mul(e.Unsqueeze(left, 3), e.Unsqueeze(right, 1)), 2),
		} {
			e.expect(product, naiveMatMul(x, y).f32())
			e.expect(autodiff.VJP(e.Graph, product, e.input(seed.f32()), left)[0], naiveMatMul(seed, y.transposed()).f32())
		}
	}
	e.check(t, exactly)
}
