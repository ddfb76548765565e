package main

import (
	"math/rand/v2"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/sparse"
	"github.com/kn/kn/tensor"
)

// A bench is a graph of one operation, with inputs for it.
type bench struct {
	*graph.Graph
	inputs kn.Tensors
	random *rand.Rand
}

func newBench(build func(b *bench, n int) graph.Value, n int) *bench {
	b := &bench{graph.New(), kn.Tensors{}, rand.New(rand.NewPCG(1, 2))}
	b.Output("y", build(b, n))
	return b
}

func (b *bench) input(t *tensor.Tensor) graph.Value {
	name := string(rune('a' + len(b.inputs)))
	b.inputs[name] = t
	return b.Input(name, t.DType(), shape.FromInts(t.Dims()))
}

func (b *bench) draw(t dtype.Type, dims ...int) graph.Value {
	return b.input(cases.Draw(b.random, t, dims))
}

func (b *bench) floats(dims ...int) graph.Value { return b.draw(dtype.F32, dims...) }

func (b *bench) indices(count, below int) graph.Value {
	indices := make([]int32, count)
	for i := range indices {
		indices[i] = int32(b.random.IntN(below))
	}
	return b.input(tensor.Of(indices))
}

// operations each handle at least n elements, a power of two, in the way that is hardest to split.
var operations = []struct {
	name  string
	build func(b *bench, n int) graph.Value
}{
	{"matmul", func(b *bench, n int) graph.Value { return b.MatMul(b.floats(n/512, 512), b.floats(512, 256)) }},
	{"matmul-deep", func(b *bench, n int) graph.Value { return b.MatMul(b.floats(8, n/8), b.floats(n/8, 8)) }},
	{"matmul-f64", func(b *bench, n int) graph.Value {
		return b.MatMul(b.draw(dtype.F64, 6, 512), b.draw(dtype.F64, 512, n/512))
	}},
	{"matmul-batch", func(b *bench, n int) graph.Value { return b.MatMul(b.floats(n/8, 1, 2), b.floats(n/8, 2, 1)) }},
	{"conv", func(b *bench, n int) graph.Value {
		return b.Conv(b.floats(1, 4, n/1024, 256), b.floats(8, 4, 5, 5), graph.ConvOptions{Padding: []int{2, 2}})
	}},
	{"winograd", func(b *bench, n int) graph.Value {
		return b.Conv(b.floats(1, 32, n/2048, 64), b.floats(16, 32, 3, 3), graph.ConvOptions{})
	}},
	{"conv-transpose", func(b *bench, n int) graph.Value {
		return b.ConvTranspose(b.floats(1, 2, n/8), b.floats(2, 3, 5), graph.ConvTransposeOptions{Strides: []int{2}})
	}},
	{"depthwise", func(b *bench, n int) graph.Value {
		return b.Conv(b.floats(1, 2, n/2), b.floats(2, 1, 33), graph.ConvOptions{Groups: 2})
	}},
	{"pool", func(b *bench, n int) graph.Value {
		return b.MaxPool(b.floats(1, 1, n), graph.PoolOptions{Kernel: []int{16}, Strides: []int{1}})
	}},
	{"pool-planes", func(b *bench, n int) graph.Value {
		return b.MaxPool(b.floats(1, 1, n/4096, 4096), graph.PoolOptions{Kernel: []int{3, 9}, Strides: []int{1, 1}})
	}},
	{"matmul-thin", func(b *bench, n int) graph.Value { return b.MatMul(b.floats(4, 64), b.floats(64, n/64)) }},
	{"attention", func(b *bench, n int) graph.Value {
		keys := n/16 + 5
		return b.Attention(b.floats(9, 16), b.floats(keys, 16), b.floats(keys, 20), graph.AttentionOptions{Mask: b.floats(keys)})
	}},
	{"attention-in-place", func(b *bench, n int) graph.Value {
		keys := n/16 + 5
		return b.Attention(b.floats(2, 16), b.floats(keys, 16), b.floats(keys, 20), graph.AttentionOptions{Mask: b.floats(keys)})
	}},
	{"softmax", func(b *bench, n int) graph.Value { return b.LogSoftmax(b.floats(n), 0) }},
	{"norm", func(b *bench, n int) graph.Value {
		return b.LayerNorm(b.floats(n), graph.LayerNormOptions{Scale: b.floats(n)})
	}},
	{"map", func(b *bench, n int) graph.Value { return b.Sin(b.Atan(b.draw(dtype.F64, n))) }},
	{"sort", func(b *bench, n int) graph.Value {
		_, positions := b.Sort(b.draw(dtype.F64, n/4), 0)
		return positions
	}},
	{"top-k", func(b *bench, n int) graph.Value {
		values, _ := b.TopK(b.floats(n), 0, shape.Fixed(5))
		return values
	}},
	{"gather", func(b *bench, n int) graph.Value { return b.Gather(b.floats(n), b.indices(n, n), 0) }},
	{"gather-rows", func(b *bench, n int) graph.Value { return b.Gather(b.floats(1, n), b.indices(2, 1), 0) }},
	{"scatter", func(b *bench, n int) graph.Value {
		return b.Scatter(b.floats(n), b.indices(n, n), b.floats(n), graph.ScatterOptions{Combine: graph.Max})
	}},
	{"cumsum", func(b *bench, n int) graph.Value { return b.CumSum(b.draw(dtype.F64, n), 0) }},
	{"reduce", func(b *bench, n int) graph.Value { return b.ReduceSum(b.draw(dtype.F64, n/1024, 1024), 0) }},
	{"reduce-columns", func(b *bench, n int) graph.Value { return b.ReduceMax(b.floats(n/8, 8), 0) }},
	{"argmax", func(b *bench, n int) graph.Value { return b.ArgMax(b.floats(n/1024, 1024), 0) }},
	{"iota", func(b *bench, n int) graph.Value { return b.Iota(dtype.I64, shape.Fixed(n)) }},
	{"transpose", func(b *bench, n int) graph.Value { return b.Transpose(b.draw(dtype.F64, n/1024, 1024)) }},
	{"copy", func(b *bench, n int) graph.Value { return b.draw(dtype.F64, n) }},
	{"strided-input", func(b *bench, n int) graph.Value {
		return b.Slice(b.input(cases.Draw(b.random, dtype.F32, []int{n / 1024, 1024}).Permute(1, 0)), 0, 0, 1, 1)
	}},
	{"sparse", func(b *bench, n int) graph.Value {
		pointers, count := b.Const(tensor.Of([]int32{0, int32(n / 2)})), n/2
		matrix := sparse.NewCSR(b.Graph, shape.Of(1, n/32), pointers, b.indices(count, n/32), b.draw(dtype.F64, count))
		return matrix.MatMul(b.draw(dtype.F64, n/32, 4))
	}},
}

// endless returns a loop that never ends. It carries n elements, and stacks a few from each trip if asked to.
func endless(stacks bool) func(b *bench, n int) graph.Value {
	return func(b *bench, n int) graph.Value {
		goesOn := b.draw(dtype.Bool)
		results := b.While([]graph.Value{b.floats(n)}, func([]graph.Value) graph.Value { return goesOn },
			func(trip graph.Value, state []graph.Value) []graph.Value {
				if stacks {
					return []graph.Value{state[0], b.Broadcast(trip, shape.Of(64))}
				}
				return []graph.Value{b.Neg(state[0])}
			})
		return results[len(results)-1]
	}
}

// onnxOperations are those that only a file can have. x adds the input.
var onnxOperations = []struct {
	name  string
	build func(m *onnxtest.Model, x func(dims ...any) string, n int) string
}{
	{"dft", func(m *onnxtest.Model, x func(...any) string, n int) string { return m.Op("DFT", x(1, n/8+1, 1)) }},
	{"top-many", func(m *onnxtest.Model, x func(...any) string, n int) string {
		return m.Ops("TopK", 2, x(n), []int{n / 32})[1]
	}},
	{"nonzero", func(m *onnxtest.Model, x func(...any) string, n int) string { return m.Op("NonZero", x(n)) }},
	{"trilu", func(m *onnxtest.Model, x func(...any) string, n int) string { return m.Op("Trilu", x(2, n/2)) }},
	{"resize", func(m *onnxtest.Model, x func(...any) string, n int) string {
		return m.Op("Resize", x(16, n/32), "", []float64{1.5, 1.5}, onnxtest.Attrs{"mode": "cubic"})
	}},
	{"pool-indices", func(m *onnxtest.Model, x func(...any) string, n int) string {
		return m.Ops("MaxPool", 2, x(1, 1, n), onnxtest.Attrs{"kernel_shape": []int{4}})[1]
	}},
	{"scatter-elements", func(m *onnxtest.Model, x func(...any) string, n int) string {
		data := x(n)
		return m.Op("ScatterElements", data, m.Op("Cast", data, onnxtest.Attrs{"to": dtype.I64}), data)
	}},
	{"rnn", func(m *onnxtest.Model, x func(...any) string, n int) string {
		weights := tensor.Zeros(dtype.F32, 1, 32, 32)
		return m.Op("RNN", x(n/512, 16, 32), weights, weights)
	}},
	{"roi-align", func(m *onnxtest.Model, x func(...any) string, n int) string {
		return m.Op("RoiAlign", x(1, 8, 1024, n/8192), tensor.Of([]float32{0, 0, float32(n / 8192), 1024}, 1, 4), []int{0})
	}},
}
