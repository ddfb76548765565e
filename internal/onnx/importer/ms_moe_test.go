package importer_test

import (
	"fmt"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

const (
	floatMoE, packedMoE                = "com.microsoft.MoE", "com.microsoft.QMoE"
	expertCount, hiddenSize, innerSize = 4, 32, 48
)

func floatExperts(m *onnxtest.Model, x, scores any, how attrs) string {
	cols := innerSize
	if how["activation_type"] == "swiglu" {
		cols *= 2
	}
	return m.Op(floatMoE, x, scores, smallScales(3, 1, expertCount, cols, hiddenSize), floats(4, expertCount, cols),
		smallScales(5, 2, expertCount, hiddenSize, innerSize), floats(6, expertCount, hiddenSize), how)
}

// packedExperts is a QMoE with a swiglu. A block of 0 is a whole row.
type packedExperts struct {
	bits, block int
	hasZeros    bool
}

func (c packedExperts) op(m *onnxtest.Model, x, scores any) string {
	how := attrs{
		"k": 2, "expert_weight_bits": c.bits, "activation_type": "swiglu", "swiglu_fusion": 1, "swiglu_limit": 1.5,
		"activation_alpha": 1.7, "activation_beta": 1.0,
	}
	operands := []any{x, scores, 12: "", how}
	operands[8], operands[9], operands[10], operands[11] = "", "", "", ""
	for i, sizes := range [][2]int{{2 * innerSize, hiddenSize}, {hiddenSize, innerSize}} {
		cols, depth, seed := sizes[0], sizes[1], uint64(10*i)
		scales, zeros := smallScales(seed+1, c.bits, expertCount, cols), packedNoise(seed+2, expertCount, cols*c.bits/8)
		if c.block > 0 {
			how["block_size"] = c.block
			scales = smallScales(seed+1, c.bits, expertCount, cols, depth/c.block)
			zeros = packedNoise(seed+2, expertCount, cols, (depth/c.block*c.bits+7)/8)
		}
		copy(operands[2+3*i:], []any{packedNoise(seed+3, expertCount, cols, depth*c.bits/8), scales, floats(seed+4, expertCount, cols)})
		if c.hasZeros {
			operands[11+i] = zeros
		}
	}
	return m.Op(packedMoE, operands...)
}

func TestMixturesOfExperts(t *testing.T) {
	tokens := func(f *fixture) (x, scores string) {
		return f.feed(floats(1, 1, 3, hiddenSize), 1), f.feed(floats(2, 3, expertCount))
	}
	for _, how := range []attrs{
		{},
		{"k": 2, "activation_type": "gelu"},
		{"k": 3, "activation_type": "silu", "normalize_routing_weights": 1},
		{"k": 4, "activation_type": "identity"},
		{"k": 2, "activation_type": "swiglu", "swiglu_fusion": 1},
		{"activation_type": "swiglu", "swiglu_fusion": 1, "swiglu_limit": 0.5, "activation_alpha": 1.7, "activation_beta": 1.0},
	} {
		likeORT(t, fmt.Sprint(how), 21, func(f *fixture) []string {
			x, scores := tokens(f)
			return []string{floatExperts(f.Model, x, scores, how)}
		})
	}
	older := func(t dtype.Type) func(f *fixture) string {
		return func(f *fixture) string {
			as := func(x *tensor.Tensor) *tensor.Tensor { return x.Cast(dtype.F16).Cast(t) }
			x, scores := f.feed(as(floats(1, 2, 4)), 1), f.feed(as(f32{1, 1, 0, 0, 2, 2}.in(2, 3)))
			y := f.Op(floatMoE, x, scores, as(floats(3, 3, 4, 6)), "", as(floats(4, 3, 6, 4)))
			return f.Op("Cast", y, attrs{"to": dtype.F16})
		}
	}
	likeTwin(t, "older sizes, f16, equal scores and no bias", older(dtype.F16), older(dtype.F32))
	for _, c := range []packedExperts{{4, 0, false}, {8, 0, false}, {4, 0, true}, {4, 16, false}, {4, 16, true}, {8, 16, true}} {
		likeORT(t, fmt.Sprint(c), 21, func(f *fixture) []string {
			x, scores := tokens(f)
			return []string{c.op(f.Model, x, scores)}
		})
	}
	likeTwin(t, "packed with a relu", func(f *fixture) string {
		codes := u8{0x79, 0xa6, 0x8b, 0x95}.in(2, 2, 1)
		return f.Op(packedMoE, f.feed(floats(1, 3, 2), 1), floats(2, 3, 2), codes, f32{1, 2, 3, 4}.in(2, 2), "", codes, f32{1, 1, 1, 1}.in(2, 2))
	}, func(f *fixture) string {
		first, second := f32{1, -1, -4, 4, 9, 0, -12, 4}.in(2, 2, 2), f32{1, -1, -2, 2, 3, 0, -3, 1}.in(2, 2, 2)
		return f.Op(floatMoE, f.feed(floats(1, 3, 2)), floats(2, 3, 2), first, "", second, attrs{"normalize_routing_weights": 1})
	})
	staysPacked(t, "block_matmul", func(f *fixture) string {
		codes, scales := packedNoise(1, 16, 128, 64), floats(2, 16, 128)
		return f.Op(packedMoE, f.feed(floats(1, 2, 128), 1), f.feed(floats(3, 2, 16)), codes, scales, "", codes, scales)
	})
}

func TestDamagedMixturesOfExperts(t *testing.T) {
	x, weights := floats(1, 2, 4), floats(3, 3, 4, 4)
	for words, operands := range map[string][]any{
		"the number of experts is 3":   {floats(2, 2, 3), weights, "", weights, attrs{"k": 4}},
		"columns of router_probs is 4": {floats(2, 2, 4), weights, "", weights},
		"rows of router_probs is 1":    {floats(2, 1, 3), weights, "", weights},
		"weights of the experts is 36": {floats(2, 2, 3), floats(3, 3, 3, 4), "", weights},
		"a third layer":                {floats(2, 2, 3), weights, "", weights, "", weights},
		"use_sparse_mixer":             {floats(2, 2, 3), weights, "", weights, attrs{"use_sparse_mixer": 1}},
		"swiglu_fusion is 0":           {floats(2, 2, 3), weights, "", weights, attrs{"activation_type": "swiglu"}},
	} {
		refuse(t, words, 21, func(f *fixture) string { return f.Op(floatMoE, append([]any{f.feed(x, 1)}, operands...)...) })
	}
	refuse(t, "bytes of packed weights is 12", 21, func(f *fixture) string {
		scales := floats(4, 3, 4)
		return f.Op(packedMoE, x, floats(2, 2, 3), packedNoise(1, 3, 4, 1), scales, "", packedNoise(1, 3, 4, 2), scales)
	})
}
