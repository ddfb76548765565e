package tests

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

func wantError(t *testing.T, err, kind error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want %v", err, kind)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q is not in the error %q", phrase, err)
		}
	}
}

// checkFault builds a graph on an operand whose last element is bad, as an input and as a constant. It must fail, name
// its place, and leave the model fit to run on good data.
func checkFault(t *testing.T, b *kn.Backend, dt dtype.Type, bad int64, phrase string, build unaryBuilder) {
	t.Helper()
	values := make([]int64, 1100)
	for i := range values {
		values[i] = 1
	}
	good := tensor.Of(values).Cast(dt)
	values[len(values)-1] = bad
	for _, option := range []kn.Option{nil, kn.WithoutOptimization()} {
		for _, constant := range []bool{false, true} {
			e := newExample(1)
			e.Output("y", build(e.Graph, e.operand(tensor.Of(values).Cast(dt), constant)))
			m := compile(t, e.Graph, kn.WithBackend(b), option)
			_, err := m.Run(t.Context(), e.inputs)
			wantError(t, err, kn.ErrInput, phrase, "faults_test.go:")
			if !constant {
				if _, err := m.Run(t.Context(), kn.Tensors{"x0": good}); err != nil {
					t.Errorf("after a fault: %v", err)
				}
			}
		}
	}
}

func TestIntegerDivisionByZeroFails(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b *kn.Backend) {
		for i, dt := range intTypes {
			op := []graph.BinaryOp{graph.Div, graph.Rem, graph.Mod}[i%3]
			checkFault(t, b, dt, 0, "division by zero", func(g *graph.Graph, y graph.Value) graph.Value {
				return g.Neg(g.Binary(op, g.Scalar(dt, 7), g.Abs(y)))
			})
		}
	})
}

func TestIndexOutOfRangeFails(t *testing.T) {
	table := vector(1, 2, 3).f32()
	onEachBackend(t, func(t *testing.T, b *kn.Backend) {
		for dt, indices := range map[dtype.Type][]int64{dtype.I32: {3, -4, math.MinInt32},
			dtype.I64: {3, 1 << 32, math.MinInt64}} {
			for _, index := range indices {
				checkFault(t, b, dt, index, "out of range", func(g *graph.Graph, at graph.Value) graph.Value {
					return g.Exp(g.Gather(g.Const(table), at, 0))
				})
				checkFault(t, b, dt, index, "out of range", func(g *graph.Graph, at graph.Value) graph.Value {
					return g.Scatter(g.Const(table), at, g.Scalar(dtype.F32, 0), graph.ScatterOptions{})
				})
			}
		}
	})
}

func TestFaultsThatReachNoOutputAreHarmless(t *testing.T) {
	e := newExample(1)
	x, zero, far := e.input(tensor.Of([]int32{4, 5})), e.input(tensor.Scalar[int32](0)), e.input(tensor.Scalar[int64](9))
	empty := e.input(tensor.Zeros(dtype.I32, 0, 2), "n")
	e.Div(x, zero)
	e.Gather(x, far, 0)
	e.expect(e.Neg(x), tensor.Of([]int32{-4, -5}))
	e.expect(e.Div(empty, zero), tensor.Zeros(dtype.I32, 0, 2))
	e.expect(e.Mod(e.Broadcast(x, empty.Shape()), e.Scalar(dtype.I32, 0)), tensor.Zeros(dtype.I32, 0, 2))
	e.expect(e.Gather(empty, far, 1), tensor.Zeros(dtype.I32, 0))
	e.check(t)
}

func TestSizesBeyondMemoryFail(t *testing.T) {
	g := graph.New()
	x := g.Input("x", dtype.F32, shape.Of("n"))
	cube := g.Broadcast(x, shape.Of("n", "n", "n", "n"))
	g.Output("y", g.ReduceMax(g.CumSum(cube, 0)))
	onEachBackend(t, func(t *testing.T, b *kn.Backend) {
		m := compile(t, g, kn.WithBackend(b))
		for _, n := range []int{3000, 1 << 16} {
			_, err := m.Run(t.Context(), kn.Tensors{"x": tensor.Zeros(dtype.F32, n)})
			wantError(t, err, limits.ErrExceeded)
		}
		if _, err := m.Run(t.Context(), kn.Tensors{"x": tensor.Zeros(dtype.F32, 2)}); err != nil {
			t.Error(err)
		}
	})
}
