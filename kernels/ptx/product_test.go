package ptx_test

import (
	"math"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/cuda/cudatest"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/tensor"
)

const f32, f16, bf16 = dtype.F32, dtype.F16, dtype.BF16

// dense is a layer with a weight, a bias, a residual and a relu.
func dense(t dtype.Type, m, k, n int) func(*rig) graph.Value {
	return func(r *rig) graph.Value {
		y := r.MatMul(r.in(t, free(m), k), r.Transpose(r.weight(t, n, k)))
		return r.Relu(r.Add(r.Add(y, r.weight(t, n)), r.in(t, free(m), n)))
	}
}

// transposed multiplies batches of inputs, of which the right one lies with its depth last.
func transposed(t dtype.Type, m, k, n int) func(*rig) graph.Value {
	return func(r *rig) graph.Value {
		return r.MatMul(r.in(t, free(2), m, k), r.Transpose(r.in(t, free(2), free(n), k)))
	}
}

// convolution takes an image that lies with its channels last.
func convolution(t dtype.Type, side, in, out, kernel int, options graph.ConvOptions) func(*rig) graph.Value {
	return func(r *rig) graph.Value {
		options := options
		options.Bias = r.weight(t, out)
		x := r.Permute(r.in(t, free(2), free(side), free(side+1), in), 0, 3, 1, 2)
		return r.Relu(r.Conv(x, r.weight(t, out, in/max(options.Groups, 1), kernel, kernel), options))
	}
}

var padded = graph.ConvOptions{Padding: []int{1, 1}}

func TestLargeTiles(t *testing.T) {
	runCases(t, tinyDevice, []kernelCase{
		{"aligned", "gemm_128x128", dense(f32, 130, 20, 132)},
		{"odd", "gemm_128x128", dense(f32, 129, 19, 67)},
		{"narrow", "gemm_128x64", dense(f32, 131, 36, 60)},
		{"narrow and odd", "gemm_128x64", dense(f32, 70, 9, 7)},
		{"transposed", "gemm_128x128", transposed(f32, 66, 12, 70)},
		{"integers", "gemm_128x128", dense(dtype.I8, 66, 32, 80)},
		{"f16", "gemm_128x128_mma", dense(f16, 130, 72, 136)},
		{"bf16 narrow", "gemm_128x64_mma", dense(bf16, 130, 40, 56)},
		{"f16 transposed", "gemm_128x128_mma", transposed(f16, 66, 40, 70)},
		{"conv", "conv_128x128", convolution(f32, 6, 4, 68, 3, padded)},
		{"narrow conv", "conv_128x64", convolution(f32, 6, 8, 8, 3, padded)},
		{"odd conv", "conv_128x128", convolution(f32, 6, 3, 65, 3, padded)},
		{"f16 conv", "conv_128x128_mma", convolution(f16, 6, 8, 72, 3, padded)},
		{"channels first", "conv_128x64", func(r *rig) graph.Value {
			return r.Conv(r.in(f32, free(2), 3, free(13), free(12)), r.weight(f32, 8, 3, 5, 5), graph.ConvOptions{
				Strides: []int{2, 2}, Padding: []int{2, 2},
			})
		}},
		{"heavy epilogue", "gemm_128x128", func(r *rig) graph.Value {
			y := r.Gelu(r.MatMul(r.in(f32, free(65), 8), r.weight(f32, 8, 68)))
			return r.Div(r.Sin(y), r.Add(r.Abs(r.in(f32, free(65), 68)), r.Scalar(f32, 1)))
		}},
	})
}

func TestSmallTiles(t *testing.T) {
	cases := []kernelCase{
		{"split", "gemm_64x64 gemm_join", dense(f32, 9, 200, 68)},
		{"split and odd", "gemm_64x64 gemm_join", dense(f32, 5, 131, 3)},
		{"f16 split", "gemm_64x64_mma gemm_join", dense(f16, 9, 264, 16)},
		{"f16 odd", "gemm_64x64_mma", dense(f16, 65, 35, 9)},
		{"bf16 transposed", "gemm_64x64_mma", transposed(bf16, 20, 38, 21)},
		{"thin", "gemm_thin", dense(f32, 1, 130, 68)},
		{"thin and split", "gemm_thin gemm_join", dense(f32, 3, 700, 35)},
		{"thin f16", "gemm_thin", dense(f16, 2, 40, 40)},
		{"thin transposed", "gemm_thin gemm_join", transposed(f32, 1, 600, 33)},
		{"no depth", "gemm_64x64", func(r *rig) graph.Value {
			return r.MatMul(r.in(f32, 6, free(0)), r.in(f32, free(0), 5))
		}},
		{"reversed", "gemm_64x64", func(r *rig) graph.Value {
			return r.MatMul(r.Flip(r.in(f32, free(7), 8), 0), r.Flip(r.Slice(r.in(f32, 8, 26), 1, 1, 25, 2), 0))
		}},
		{"shared right operand", "gemm_64x64", func(r *rig) graph.Value {
			return r.MatMul(r.in(f32, 3, free(5), 8), r.in(f32, 1, 8, 4))
		}},
		{"wider sums", "gemm_64x64", func(r *rig) graph.Value {
			return r.apply(ir.MatMul{Result: dtype.I32}, r.in(dtype.U8, free(9), 32), r.weight(dtype.I8, 32, 16))
		}},
		{"f16 into f32", "gemm_64x64_mma", func(r *rig) graph.Value {
			return r.apply(ir.MatMul{Result: f32}, r.in(f16, free(9), 32), r.in(f16, 32, 16))
		}},
		{"f16 by bf16", "gemm_64x64", func(r *rig) graph.Value {
			return r.apply(ir.MatMul{Result: f32}, r.in(f16, free(9), 32), r.in(bf16, 32, 16))
		}},
		{"split conv", "conv_64x64 conv_join", convolution(f32, 3, 16, 8, 3, padded)},
		{"groups", "conv_64x64", convolution(f32, 5, 8, 12, 2,
			graph.ConvOptions{Groups: 2, Dilations: []int{2, 1}, Strides: []int{1, 2}})},
		{"bf16 conv", "conv_64x64_mma", convolution(bf16, 4, 3, 5, 3, graph.ConvOptions{PaddingAfter: []int{2, 0}})},
		{"conv of one pixel", "conv_thin", func(r *rig) graph.Value {
			return r.Conv(r.in(f32, free(2), 8, 1, 1), r.weight(f32, 36, 8, 1, 1), graph.ConvOptions{})
		}},
		{"filters as an input", "conv_64x64", func(r *rig) graph.Value {
			return r.Conv(r.in(f32, free(1), 4, 3, 4, free(5)), r.in(f32, 6, 2, 2, 1, 3),
				graph.ConvOptions{Groups: 2, Padding: []int{1, 0, 1}})
		}},
		{"depthwise", "depthwise", convolution(f32, 5, 8, 8, 3,
			graph.ConvOptions{Groups: 8, Padding: []int{1, 1}, Strides: []int{2, 1}})},
		{"large depthwise", "depthwise", convolution(f16, 5, 6, 6, 7, graph.ConvOptions{Groups: 6, Padding: []int{3, 3}})},
	}
	for _, t := range []dtype.Type{dtype.F64, dtype.I64, dtype.U32, dtype.I16, dtype.U8} {
		cases = append(cases,
			kernelCase{t.String(), "gemm_64x64 gemm_join", dense(t, 6, 144, 16)},
			kernelCase{"thin " + t.String(), "gemm_thin", dense(t, 1, 9, 8)},
			kernelCase{"conv " + t.String(), "conv_64x64", convolution(t, 3, 2, 3, 3, padded)})
	}
	runCases(t, wideDevice, cases)
}

func TestTF32(t *testing.T) {
	runCases(t, cudatest.Options{Multiprocessors: 1, TF32: true}, []kernelCase{
		{"large", "gemm_128x128_mma", dense(f32, 130, 36, 132)},
		{"transposed", "gemm_128x128_mma", transposed(f32, 66, 20, 70)},
		{"odd", "gemm_64x64_mma", dense(f32, 9, 19, 7)},
		{"conv", "conv_128x64_mma", convolution(f32, 6, 4, 8, 3, padded)},
	})
}

func TestF32IsRoundedOnlyOnRequest(t *testing.T) {
	const n, fine = 8, 1 + 0x1p-11 + 0x1p-20
	r := newRig(false)
	r.Output("y", r.MatMul(r.given(tensor.Scalar[float32](fine).Broadcast(n, 1)),
		r.given(tensor.Scalar[float32](1).Broadcast(1, n))))
	for tf32, want := range map[bool]float32{false: fine, true: 1 + 0x1p-10} {
		if got := values[float32](t, evaluate(t, r, cudatest.OpenWith(t, cudatest.Options{TF32: tf32}))["y"])[0]; got != want {
			t.Errorf("TF32=%t: got %x, want %x", tf32, got, want)
		}
	}
}

// masked attends with heads that are interleaved in memory. Of the first rows of the mask, one hides every key, one all
// but the last, one has a NaN and one +inf.
func masked(t dtype.Type, queries, keys, depth, width int, zeroNaN bool) func(*rig) graph.Value {
	return func(r *rig) graph.Value {
		heads := func(length, n int) graph.Value { return r.Permute(r.in(t, free(length), 2, n), 1, 0, 2) }
		mask := make([]float64, max(queries, 4)*keys)
		for key := range keys {
			mask[key], mask[keys+key] = math.Inf(-1), math.Inf(-1)
		}
		mask[2*keys-1], mask[2*keys+1], mask[3*keys+1] = 0, math.NaN(), math.Inf(1)
		q, k, v := heads(queries, depth), heads(keys, depth), heads(keys, width)
		m := r.given(tensor.Of(mask[:queries*keys], queries, keys).Cast(t), free(queries), free(keys))
		return r.apply(ir.Attention{Scale: 1.5, ZeroNaN: zeroNaN}, q, k, v, r.Broadcast(m, append(q.Shape()[:1:1], m.Shape()...)))
	}
}

func TestAttention(t *testing.T) {
	plain := func(queries, keys int) func(*rig) graph.Value {
		return func(r *rig) graph.Value {
			shared := func() graph.Value { return r.in(f32, 1, free(keys), free(5)) }
			return r.Attention(r.in(f32, 2, free(queries), free(5)), shared(), shared(), graph.AttentionOptions{Scale: 1})
		}
	}
	runCases(t, wideDevice, []kernelCase{
		{"tiles", "attention", masked(f32, 66, 70, 20, 8, false)},
		{"hidden rows are zero", "attention", masked(f32, 6, 65, 3, 7, true)},
		{"wide values", "attention", masked(f16, 5, 9, 8, 136, false)},
		{"grouped heads", "attention", plain(7, 9)},
		{"no keys", "attention", plain(7, 0)},
		{"thin", "attention_thin", masked(f32, 4, 300, 8, 68, false)},
		{"thin with hidden rows zero", "attention_thin", masked(bf16, 4, 260, 3, 5, true)},
		{"thin with grouped heads", "attention_thin", plain(1, 9)},
		{"thin with no keys", "attention_thin", plain(1, 0)},
	})
}
