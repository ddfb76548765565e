package passes_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/optimizer"
	"github.com/kn/kn/tensor"
)

// halves returns values from least to least + 1/8. A sum that cancelled would magnify the rounding of its factors.
func (s *sketch) halves(least float32, dims []int) *tensor.Tensor {
	data := make([]float32, array.Count(dims))
	for i := range data {
		data[i] = least + s.random.Float32()/8
	}
	return tensor.Of(data, dims...).Cast(dtype.F16)
}

func (s *sketch) half(dims ...int) graph.Value       { return s.given(s.halves(1, dims)) }
func (s *sketch) halfWeight(dims ...int) graph.Value { return s.Const(s.halves(0, dims)) }

func TestHalvesRoundOnlyWhereAsked(t *testing.T) {
	const big, inf = 2048, 1 << 20 // an f16 has no 2049, and ends at 65504
	for name, c := range map[string]struct {
		build func(s *sketch, x graph.Value) graph.Value
		want  float32
	}{
		"a chain": {func(s *sketch, x graph.Value) graph.Value { return s.Sub(s.plus(x, 1), x) }, 1},
		"a cast that the model asks for": {func(s *sketch, x graph.Value) graph.Value {
			return s.Sub(s.Cast(s.plus(s.Cast(x, dtype.F32), 1), dtype.F16), x)
		}, 0},
		"a value that is an output too": {func(s *sketch, x graph.Value) graph.Value {
			s.Output("square", s.Mul(x, x))
			return s.Sqrt(s.Mul(x, x))
		}, big},
		"moves and a reduction": {func(s *sketch, x graph.Value) graph.Value {
			return s.Sqrt(s.ReduceKeeping(graph.ReduceMax, s.Concat(1, s.Transpose(s.Mul(x, x)), x), 1))
		}, big},
		"the sums of a product": {func(s *sketch, x graph.Value) graph.Value { return s.Sqrt(s.MatMul(x, x)) }, big},
		"constants": {func(s *sketch, x graph.Value) graph.Value {
			c := s.Scalar(dtype.F16, big)
			return s.Div(s.Mul(c, c), x)
		}, big},
	} {
		t.Run(name, func(t *testing.T) {
			half := func(x float32) *tensor.Tensor { return tensor.Of([]float32{x}, 1, 1).Cast(dtype.F16) }
			s := rewrite{build: func(s *sketch) graph.Value { return c.build(s, s.given(half(big))) }}.sketch()
			want := map[string]*tensor.Tensor{"y": half(c.want)}
			if strings.Contains(name, "output") {
				want["square"] = half(inf)
			}
			kntest.TestAll(t, s.Graph, s.inputs, want, kntest.WithBackends(cudatest.Open(t)))
		})
	}
}

// stepsOnGPU names each step by its operation, the type of its first operand and that of its result.
func stepsOnGPU(t *testing.T, g *graph.Graph) string {
	t.Helper()
	optimized, err := optimizer.Optimize(g, cudatest.Open(t))
	if err != nil {
		t.Fatal(err)
	}
	built, err := (*ir.Draft)(optimized).Graph()
	if err != nil {
		t.Fatal(err)
	}
	var steps []string
	for _, n := range slices.DeleteFunc(built.Live(), func(n *ir.Node) bool { return len(n.Args) == 0 || ir.IsView(n.Op) }) {
		op := n.Op
		if fused, ok := op.(ir.Fused); ok && fused.Head != nil {
			op = fused.Head
		}
		steps = append(steps, ir.Name(op)+" "+n.Args[0].DType.String()+">"+n.Results[0].DType.String())
	}
	return strings.Join(steps, "; ")
}

func TestHalvesCostAGPUNoMoreSteps(t *testing.T) {
	linear := func(s *sketch, x graph.Value) graph.Value {
		return s.Add(s.MatMul(x, s.halfWeight(8, 8)), s.halfWeight(8))
	}
	norm := func(s *sketch, x graph.Value) graph.Value {
		return s.LayerNorm(x, graph.LayerNormOptions{Scale: s.halfWeight(8), Bias: s.halfWeight(8)})
	}
	conv := func(s *sketch, x graph.Value) graph.Value {
		return s.Conv(x, s.halfWeight(4, 4, 1, 1), graph.ConvOptions{Bias: s.halfWeight(4)})
	}
	for _, r := range []rewrite{
		{"a norm before each product", func(s *sketch) graph.Value {
			x := s.half(3, 8)
			for range 2 {
				x = s.Add(x, linear(s, norm(s, x)))
			}
			return x
		}, "layer_norm f16>f16; matmul f16>f32; layer_norm f32>f16; matmul f16>f16"},
		{"a norm after each product", func(s *sketch) graph.Value {
			x := s.half(3, 8)
			for range 2 {
				x = norm(s, s.Add(x, linear(s, x)))
			}
			return x
		}, "matmul f16>f32; layer_norm f32>f16; matmul f16>f32; layer_norm f32>f16"},
		{"a residual network", func(s *sketch) graph.Value {
			x := s.MaxPool(s.Relu(conv(s, s.half(1, 4, 4, 4))), graph.PoolOptions{Kernel: []int{2, 2}})
			for range 2 {
				x = s.Relu(s.Add(conv(s, x), x))
			}
			return s.Reduce(graph.ReduceMean, x, 2, 3)
		}, "conv f16>f16; pool f16>f16; conv f16>f16; conv f16>f32; reduce f32>f16"},
		{"a softmax between products", func(s *sketch) graph.Value {
			return linear(s, s.Softmax(linear(s, s.half(3, 8)), -1))
		}, "matmul f16>f32; softmax f32>f16; matmul f16>f16"},
		{"attention with a computed mask", func(s *sketch) graph.Value {
			x := linear(s, s.half(3, 8))
			return s.Attention(x, x, x, graph.AttentionOptions{Scale: 0.02, Mask: s.times(s.half(3, 3), 3)})
		}, "matmul f16>f16; fused f16>f32; attention f16>f16"},
	} {
		t.Run(r.name, func(t *testing.T) {
			s := r.sketch()
			kntest.TestAll(t, s.Graph, s.inputs, nil, kntest.WithBackends(cudatest.Open(t)))
			if got := stepsOnGPU(t, s.Graph); got != r.want {
				t.Errorf("the steps are %q, want %q", got, r.want)
			}
		})
	}
}
