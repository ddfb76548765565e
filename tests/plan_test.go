package tests

import (
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/shape"
)

func TestFusionLeavesOneKernel(t *testing.T) {
	for name, build := range map[string]func(e *example) graph.Value{
		"ten elementwise operations": func(e *example) graph.Value {
			x, y := e.input(e.uniform(1, 3, 20).f32(), "batch"), e.input(e.uniform(1, 20).f32())
			v := e.Tanh(e.Add(e.Mul(x, y), x))
			v = e.Sqrt(e.Abs(e.Sub(e.Exp(v), e.Scalar(dtype.F32, 4))))
			return e.Max(e.Sigmoid(e.Neg(v)), y)
		},
		"across casts": func(e *example) graph.Value {
			x := e.Cast(e.input(e.whole(0, 255, 3, 20).as(dtype.U8), "batch"), dtype.F32)
			return e.Cast(e.Sub(e.Mul(x, e.Scalar(dtype.F32, 0.5)), e.Const(e.whole(0, 9, 20).f32())), dtype.F16)
		},
		"conv, batch norm, residual and relu": func(e *example) graph.Value {
			perChannel := func(lo, hi int) graph.Value { return e.Const(e.whole(lo, hi, 8, 1, 1).f32()) }
			// Convolutions work channels-last. Any other layout at the boundary adds a copy.
			x := e.Permute(e.input(e.uniform(1, 2, 5, 5, 8).f32(), "batch"), 0, 3, 1, 2)
			v := e.Conv(x, e.Const(e.uniform(0.1, 8, 8, 3, 3).f32()), graph.ConvOptions{Padding: []int{1, 1}})
			v = e.Div(e.Sub(v, perChannel(-1, 1)), e.Sqrt(e.Add(perChannel(1, 3), e.Scalar(dtype.F32, 1e-5))))
			return e.Permute(e.Relu(e.Add(e.Add(e.Mul(v, perChannel(1, 2)), perChannel(-1, 1)), x)), 0, 2, 3, 1)
		},
		"linear and gelu": func(e *example) graph.Value {
			x := e.input(e.uniform(1, 2, 3, 8).f32(), "batch")
			return e.Gelu(e.Linear(x, e.Const(e.uniform(1, 5, 8).f32()), e.Const(e.uniform(1, 5).f32())))
		},
		"views of an operand": func(e *example) graph.Value {
			x := e.Reshape(e.input(e.uniform(1, 2, 12).f32(), "batch"), shape.Of("batch", 3, 4))
			return e.Exp(e.Slice(e.Transpose(x), 1, 1, graph.End, 2))
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := newExample(1)
			e.Output("y", build(e))
			e.check(t)
			if kernels := compile(t, e.Graph).Kernels(); len(kernels) != 1 {
				t.Errorf("got %d kernels, want 1:\n%s", len(kernels), strings.Join(kernels, "\n"))
			}
		})
	}
}

func TestBatchNormWrittenWithADivisionFolds(t *testing.T) {
	e := newExample(1)
	column := func() graph.Value { return e.Const(e.whole(3, 7, 5).f32()) }
	v := e.MatMul(e.input(e.uniform(1, 2, 4).f32()), e.Const(e.uniform(1, 4, 5).f32()))
	e.Output("y", e.Add(e.Mul(e.Div(e.Sub(v, column()), column()), column()), column()))
	e.check(t)
	if kernels := compile(t, e.Graph).Kernels(); len(kernels) != 1 || !strings.HasPrefix(kernels[0], "matmul+add ") {
		t.Errorf("got the kernels %q, want a matmul with only a bias", kernels)
	}
}

func TestWithoutOptimizationFusesNothing(t *testing.T) {
	e := newExample(1)
	e.Output("y", e.Exp(e.Sin(e.Neg(e.input(e.uniform(1, 3).f32())))))
	if kernels := compile(t, e.Graph, kn.WithoutOptimization()).Kernels(); len(kernels) != 3 {
		t.Errorf("got the kernels %q, want 3", kernels)
	}
}
