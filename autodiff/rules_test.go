package autodiff_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/kn/kn/autodiff"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func TestTies(t *testing.T) {
	b := newBatch(dtype.F32, 0)
	x, y, row := b.vector(-1, 0, 1), b.vector(0, 0, 0), b.vector(1, 3, 3, 1)
	b.expect("relu", b.slope(b.Relu(x), x), 0, 0, 1)
	b.expect("abs", b.slope(b.Abs(x), x), -1, 0, 1)
	b.expect("clamp", b.slope(b.Clamp(x, -1, 1), x), 0, 1, 0)
	b.expect("max", b.slope(b.Max(x, y), y), 1, 1, 0)
	b.expect("min", b.slope(b.Min(x, y), y), 0, 1, 1)
	b.expect("max with itself", b.slope(b.Max(x, x), x), 1, 1, 1)
	b.expect("reduce max", b.slope(b.ReduceMax(row), row), 0, 1, 0, 0)
	b.expect("reduce min", b.slope(b.ReduceMin(row), row), 1, 0, 0, 0)
	pooled := b.MaxPool(b.Unsqueeze(row, 0, 1), graph.PoolOptions{Kernel: []int{2}, Strides: []int{1}})
	b.expect("pool", b.slope(pooled, row), 0, 2, 1, 0)
	scattered := b.Scatter(x, b.indices([]int64{2, 0, 0, 1}, 4), row, graph.ScatterOptions{Combine: graph.Max})
	b.expect("scatter, old", b.slope(scattered, x), 0, 0, 1)
	b.expect("scatter, updates", b.slope(scattered, row), 0, 1, 0, 1)
	b.check(t, kntest.WithTolerance(0, 0))
}

func TestHardPoints(t *testing.T) {
	b, inf := newBatch(dtype.F32, 0), math.Inf(1)
	x := b.vector(-200, 0, 200)
	b.expect("softplus", b.slope(b.Softplus(x), x), 0, 0.5, 1)
	b.expect("softplus twice", b.slope(b.slope(b.Softplus(x), x), x), 0, 0.25, 0)
	b.expect("sigmoid", b.slope(b.Sigmoid(x), x), 0, 0.25, 0)
	b.expect("mish", b.slope(b.Mish(x), x), 0, 0.6, 1)
	b.expect("gelu", b.slope(b.Gelu(x), x), 0, 0.5, 1)
	b.expect("silu", b.slope(b.Silu(x), x), 0, 0.5, 1)
	b.expect("log softmax", b.slope(b.LogSoftmax(x, 0), x), 1, 1, -2)
	base, power := b.vector(0, 0, 0, -2), b.vector(0, 1, 2, 3)
	b.expect("base", b.slope(b.Pow(base, power), base), 0, 1, 0, 12)
	b.expect("power", b.slope(b.Pow(b.Relu(base), power), power), 0, 0, 0, 0)

	// The first query sees no key, and the second only the first key.
	qkv := b.fixed(2, 2)
	mask := b.Const(tensor.Of([]float64{-inf, -inf, 0, -inf}, 2, 2).Cast(b.dtype))
	b.expect("masked", b.slope(b.Attention(qkv, qkv, qkv, graph.AttentionOptions{Mask: mask}), qkv), 1, 1, 0, 0)
	b.check(t)
}

func TestWhatCarriesNoGradient(t *testing.T) {
	b := newBatch(dtype.F32, 0)
	x, other, whole := b.vector(1.5, -2.5), b.vector(1, 2, 3), b.indices([]int64{3, 4}, 2)
	b.expect("stopped", b.slope(b.Mul(x, autodiff.StopGradient(b.Graph, x)), x), 1.5, -2.5)
	b.expect("stopped value", autodiff.StopGradient(b.Graph, x), 1.5, -2.5)
	b.expect("comparison", b.slope(b.Cast(b.Less(x, b.Neg(x)), b.dtype), x), 0, 0)
	b.expect("integer path", b.slope(b.Cast(b.Cast(x, dtype.I32), b.dtype), x), 0, 0)
	b.expect("integer result", b.slope(b.Cast(x, dtype.I32), x), 0, 0)
	b.expect("integer value", b.slope(b.Mul(x, b.Cast(whole, b.dtype)), whole), 0, 0)
	b.expect("unrelated", b.slope(x, other), 0, 0, 0)
	looped := b.Loop(shape.Fixed(2), []graph.Value{x}, func(_ graph.Value, state []graph.Value) []graph.Value {
		return []graph.Value{b.Add(state[0], state[0])}
	})[0]
	b.expect("stopped loop", b.slope(b.Mul(x, autodiff.StopGradient(b.Graph, looped)), x), 6, -10)
	b.expect("after a loop", b.slope(b.Mul(looped, looped), looped), 12, -20)
	b.check(t, kntest.WithTolerance(0, 0))
}

func TestWithRespectToAnyValue(t *testing.T) {
	b := newBatch(dtype.F64, 0)
	x, c := b.vector(1, 2), b.Const(tensor.Of([]float64{3, 5}))
	h := b.Mul(x, c)
	y := b.Mul(h, x)
	all := autodiff.VJP(b.Graph, y, b.vector(1, 10), x, c, h, y, x)
	b.expect("input", all[0], 6, 200)
	b.expect("constant", all[1], 1, 40)
	b.expect("intermediate", all[2], 1, 20)
	b.expect("itself", all[3], 1, 10)
	b.expect("repeated", all[4], 6, 200)
	b.expect("cotangent held", autodiff.VJP(b.Graph, h, x, x)[0], 3, 10)

	yes := b.Greater(b.ReduceSum(x), b.Scalar(b.dtype, 0))
	either := func(then func() graph.Value) graph.Value {
		return b.If(yes, func() []graph.Value { return []graph.Value{then()} },
			func() []graph.Value { return []graph.Value{b.Log(b.Neg(x))} })[0]
	}
	nested := either(func() graph.Value { return b.Add(h, either(func() graph.Value { return b.Mul(c, c) })) })
	b.expect("constant in branches", b.slope(nested, c), 7, 12)
	b.expect("within a branch", either(func() graph.Value { return b.slope(b.Mul(h, h), x) }), 18, 100)
	b.expect("within a loop", b.Loop(shape.Fixed(3), []graph.Value{x}, func(_ graph.Value, state []graph.Value) []graph.Value {
		return []graph.Value{b.slope(b.Mul(state[0], state[0]), state[0])}
	})[0], 8, 16)
	b.check(t, kntest.WithTolerance(0, 0))
}

func TestHalfPrecision(t *testing.T) {
	for _, half := range []dtype.Type{dtype.F16, dtype.BF16} {
		b := newBatch(half, 0)
		x := b.fixed(2, 3)
		b.out(b.Softmax(b.MatMul(b.Tanh(x), b.fixed(3, 2)), 1))
		kntest.TestGradients(t, b.Graph, b.inputs, everywhere(t))

		// A sum that was kept in the narrow type would stop growing.
		b = newBatch(half, 0)
		x = b.vector(0)
		b.expect("count", b.slope(b.Gather(x, b.indices(make([]int64, 4096), 4096), 0), x), 4096)
		b.check(t)
	}
}

func TestALongChain(t *testing.T) {
	b := newBatch(dtype.F32, 0)
	x := b.vector(1)
	y := x
	for range 100 { // 2^100 paths
		y = b.Add(y, y)
	}
	b.expect("doubling", b.slope(y, x), 0x1p100)
	b.check(t)
}

func TestErrors(t *testing.T) {
	looped := func(g *graph.Graph, x graph.Value, body func(graph.Value) graph.Value) graph.Value {
		return g.ReduceSum(g.Loop(shape.Fixed(2), []graph.Value{x}, func(_ graph.Value, state []graph.Value) []graph.Value {
			return []graph.Value{body(state[0])}
		})[0])
	}
	for words, misuse := range map[string]func(g *graph.Graph, x graph.Value) []graph.Value{
		"f32[3] is not a scalar": func(g *graph.Graph, x graph.Value) []graph.Value { return autodiff.Grad(g, x, x) },
		"zero Value": func(g *graph.Graph, x graph.Value) []graph.Value {
			return autodiff.Grad(g, g.ReduceSum(x), g.Inputs()["absent"])
		},
		"another graph": func(g *graph.Graph, x graph.Value) []graph.Value {
			return autodiff.VJP(g, x, x, graph.New().Scalar(dtype.F32, 1))
		},
		"the cotangent is f64[3]": func(g *graph.Graph, x graph.Value) []graph.Value {
			return autodiff.VJP(g, x, g.Cast(x, dtype.F64), x)
		},
		"must have the shape [3]": func(g *graph.Graph, x graph.Value) []graph.Value {
			return autodiff.VJP(g, x, g.ReduceSum(x), x)
		},
		"the loop of Loop at rules_test.go:": func(g *graph.Graph, x graph.Value) []graph.Value {
			return autodiff.Grad(g, looped(g, x, g.Sin), x)
		},
		"through the loop": func(g *graph.Graph, x graph.Value) []graph.Value {
			c := g.Scalar(dtype.F32, 2)
			return autodiff.Grad(g, looped(g, x, func(v graph.Value) graph.Value { return g.Mul(v, c) }), c)
		},
		"loop body that has ended": func(g *graph.Graph, x graph.Value) []graph.Value {
			var inner graph.Value
			y := looped(g, x, func(v graph.Value) graph.Value { inner = v; return v })
			return autodiff.Grad(g, y, inner)
		},
	} {
		g := graph.New()
		results := misuse(g, g.Input("x", dtype.F32, shape.Of(3)))
		err := g.Err()
		if err == nil || !strings.Contains(err.Error(), words) || !strings.HasPrefix(err.Error(), "rules_test.go:") {
			t.Errorf("got %v, want the caller's line and %q", err, words)
		}
		if errors.Is(err, errors.ErrUnsupported) != strings.Contains(words, "the loop") {
			t.Errorf("only a loop is unsupported, but got %v", err)
		}
		if len(results) != 1 || results[0] != (graph.Value{}) {
			t.Errorf("%s: got the results %v", words, results)
		}
	}
	if v := autodiff.StopGradient(nil, graph.Value{}); v != (graph.Value{}) {
		t.Errorf("got %v from a nil graph", v)
	}
}
