package ptx_test

import (
	"math"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/testing/cudatest"
	"github.com/kn/kn/tensor"
)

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
		{"wide values", "attention", masked(f16, 5, 9, 6, 136, false)},
		{"keys that lie transposed", "attention", func(r *rig) graph.Value {
			lying := func(n int) graph.Value { return r.Transpose(r.in(f32, 2, 40, n)) }
			return r.Attention(lying(8), lying(68), lying(68), graph.AttentionOptions{})
		}},
		{"grouped heads", "attention", plain(7, 9)},
		{"no keys", "attention", plain(7, 0)},
		{"thin", "attention_thin", masked(f32, 4, 300, 8, 68, false)},
		{"thin with hidden rows zero", "attention_thin", masked(bf16, 4, 260, 3, 5, true)},
		{"thin with grouped heads", "attention_thin", plain(1, 9)},
		{"thin with no keys", "attention_thin", plain(1, 0)},
	})
}

func TestAttentionOnTensorCores(t *testing.T) {
	plain := func(t dtype.Type, queries, keys, depth int) func(*rig) graph.Value {
		return func(r *rig) graph.Value {
			shared := func() graph.Value { return r.in(t, 1, free(keys), depth) }
			return r.Attention(r.in(t, 2, free(queries), depth), shared(), shared(), graph.AttentionOptions{})
		}
	}
	for unit, options := range map[string]cudatest.Options{"_mma": tinyDevice, "_wgmma": tinyHopper} {
		options.Device.Multiprocessors, options.Device.SharedPerBlock = 4, tinyHopper.Device.SharedPerBlock
		small, large := "attention_64"+unit, "attention_128"+unit
		t.Run(unit, func(t *testing.T) {
			runCases(t, options, []kernelCase{
				{"many queries", large, plain(f16, 130, 300, 64)},
				{"whole tiles", small, plain(bf16, 64, 256, 128)},
				{"small heads", small, plain(f16, 9, 7, 40)},
				{"large heads", small, plain(f16, 9, 70, 256)},
				{"no keys", small, plain(f16, 7, 0, 8)},
				{"masked", small, masked(f16, 20, 140, 32, 72, false)},
				{"hidden rows are zero", large, masked(bf16, 129, 130, 16, 8, true)},
				{"keys that lie transposed", small, func(r *rig) graph.Value {
					lying := func(n int) graph.Value { return r.Transpose(r.in(f16, 2, 40, n)) }
					return r.Attention(lying(8), lying(136), lying(136), graph.AttentionOptions{})
				}},
				{"huge scores", small, func(r *rig) graph.Value {
					huge := func(n int) graph.Value { return r.Mul(r.in(f16, 1, n, 16), r.Scalar(f16, 32768)) }
					return r.Attention(huge(9), huge(140), r.in(f16, 1, 140, 16), graph.AttentionOptions{})
				}},
			})
		})
	}
}
