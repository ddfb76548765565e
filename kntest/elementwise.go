package kntest

import (
	"math"
	"slices"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// TestUnary checks with [TestAll] that the elementwise operation which build adds to a graph agrees with a Go function.
// The operands are a table of hard values: both zeros, halves, subnormals, the limits of T and of narrower types,
// those at which exp overflows, infinities and NaN. Later versions may add to the table.
func TestUnary[T, R dtype.Element](
	t testing.TB, build func(g *graph.Graph, x graph.Value) graph.Value, want func(x T) R, options ...Option,
) {
	t.Helper()
	xs := hardValues[T]()
	results := make([]R, len(xs))
	for i, x := range xs {
		results[i] = want(x)
	}
	g := graph.New()
	g.Output("result", build(g, g.Input("x", dtype.Of[T](), shape.Of("n"))))
	TestAll(t, g, kn.Tensors{"x": tensor.Of(xs)}, kn.Tensors{"result": tensor.Of(results)}, options...)
}

// TestBinary is like [TestUnary], for every pair of the hard values. Those include a y of 0, so an integer division
// needs a guard in both functions.
func TestBinary[T, R dtype.Element](
	t testing.TB, build func(g *graph.Graph, x, y graph.Value) graph.Value, want func(x, y T) R, options ...Option,
) {
	t.Helper()
	var xs, ys []T
	var results []R
	values := hardValues[T]()
	for _, x := range values {
		for _, y := range values {
			xs, ys, results = append(xs, x), append(ys, y), append(results, want(x, y))
		}
	}
	g := graph.New()
	g.Output("result", build(g, g.Input("x", dtype.Of[T](), shape.Of("n")), g.Input("y", dtype.Of[T](), shape.Of("n"))))
	inputs := kn.Tensors{"x": tensor.Of(xs), "y": tensor.Of(ys)}
	TestAll(t, g, inputs, kn.Tensors{"result": tensor.Of(results)}, options...)
}

// hardValues returns each value once. Those that T cannot hold wrap or round to others.
func hardValues[T dtype.Element]() []T {
	t := dtype.Of[T]()
	candidates := hardIntegers()
	if t.IsFloat() {
		candidates = hardFloats(t)
	}
	var seen []elem.Scalar
	var values []T
	for _, s := range candidates {
		if s = s.Cast(t); !slices.Contains(seen, s) {
			seen, values = append(seen, s), append(values, elem.As[T](s.Bytes())[0])
		}
	}
	return values
}

func hardIntegers() []elem.Scalar {
	magnitudes := []int64{0, 1, 2, 3, 7, 20, 100, 1000, 1<<24 + 1, 1<<53 + 1, 0x5eadbeefdeadbeef}
	for _, width := range []int{7, 8, 15, 16, 31, 32, 63} {
		magnitudes = append(magnitudes, 1<<width-1, 1<<width)
	}
	return bothSigns(magnitudes)
}

func hardFloats(t dtype.Type) []elem.Scalar {
	// The smallest subnormal, the smallest normal and the largest finite number.
	limits := map[dtype.Type][]float64{
		dtype.F16:  {0x1p-24, 0x1p-14, 65504},
		dtype.BF16: {0x1p-133, 0x1p-126, 0x1.fep127},
		dtype.F32:  {0x1p-149, 0x1p-126, math.MaxFloat32},
		dtype.F64:  {0x1p-1074, 0x1p-1022, math.MaxFloat64},
	}[t]
	magnitudes := []float64{
		0, 1e-4, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, math.Pi, 6, 20, 88.5, 100, 255.5, 1000, 1 << 31, 3e9, 1 << 63, math.Inf(1),
	}
	return append(bothSigns(append(magnitudes, limits...)), elem.ScalarOf(math.NaN()))
}

func bothSigns[T int64 | float64](magnitudes []T) []elem.Scalar {
	var values []elem.Scalar
	for _, x := range magnitudes {
		values = append(values, elem.ScalarOf(x), elem.ScalarOf(-x))
	}
	return values
}
