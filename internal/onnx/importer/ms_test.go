package importer_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/tensor"
)

// A family has, by name, functions that add operators to a model and return their outputs.
type family map[string]func(f *fixture) []string

func (cases family) likeORT(t *testing.T, opset int) {
	for name, build := range cases {
		t.Run(name, func(t *testing.T) { likeORT(t, "sizes", opset, build) })
	}
}

// seeds returns the cases as files for the fuzzer, with their inputs built in as weights.
func (cases family) seeds(opset int) (files [][]byte) {
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		f := newFixture(opset, false)
		f.Output(cases[name](f)...)
		for _, in := range f.Graph.Inputs {
			a, _ := (*array.Handle)(f.inputs[in.Name]).Unwrap()
			f.Graph.Initializers = append(f.Graph.Initializers, onnxpb.Hold(in.Name, a))
		}
		f.Graph.Inputs = nil
		files = append(files, f.Encode())
	}
	return files
}

func optimizedSeeds() [][]byte {
	return slices.Concat(encoderAttentions.seeds(17), encoderNorms.seeds(17), fusedOperators.seeds(17),
		dynamicProducts.seeds(17), qLinearOperators.seeds(17), exportedOperators.seeds(17), legacyOperators.seeds(9))
}

// contrib adds an operator of com.microsoft.
func (f *fixture) contrib(op string, operands ...any) string {
	return f.Op("com.microsoft."+op, operands...)
}

// floats returns noise of the given sizes.
func floats(seed uint64, dims ...int) *tensor.Tensor {
	return noise(seed, array.Count(dims)).in(dims...)
}

// steps returns noise in bytes. Signed ones keep to 7 bits, beyond which ONNX Runtime's sums saturate on AVX2.
func steps(t dtype.Type, seed uint64, dims ...int) *tensor.Tensor {
	values := noise(seed, array.Count(dims))
	for i, x := range values {
		if values[i] = 64 * x; t == dtype.U8 {
			values[i] = 128 + 127*x
		}
	}
	return values.in(dims...).Cast(t)
}

var byteTypes = []dtype.Type{dtype.U8, dtype.I8}

// midpoint returns a zero point near the middle of a type of bytes.
func midpoint(t dtype.Type, offset int32) *tensor.Tensor {
	if t == dtype.U8 {
		offset += 128
	}
	return tensor.Scalar(offset).Cast(t)
}

func TestDamagedOptimizedOperatorsAreRefused(t *testing.T) {
	x, weights, bias, heads := floats(1, 2, 3, 4), floats(2, 4, 12), floats(3, 12), attrs{"num_heads": 2}
	ids, table, vector := i32{0, 1, 2}.in(1, 3), floats(4, 3, 4), floats(5, 4)
	u, s, uZero, sZero := steps(dtype.U8, 1, 4, 4), steps(dtype.I8, 2, 4, 4), midpoint(dtype.U8, 0), midpoint(dtype.I8, 0)
	bnb := attrs{"K": 4, "N": 3, "block_size": 16, "quant_type": 1}
	ones := func(dims ...int) *tensor.Tensor { return tensor.Scalar(int32(1)).Broadcast(dims...).Clone() }
	for _, c := range []struct {
		words, op string
		first     *tensor.Tensor
		operands  []any
	}{
		{"the number of heads is 0", "Attention", x, []any{weights, bias, attrs{"num_heads": 0}}},
		{"over the heads is 1", "Attention", x, []any{weights, bias, attrs{"num_heads": 3}}},
		{"2 qkv_hidden_sizes", "Attention", x, []any{weights, bias, heads, attrs{"qkv_hidden_sizes": []int{6, 6}}}},
		{"the sum of the sizes", "Attention", x, []any{weights, bias, heads, attrs{"qkv_hidden_sizes": []int{2, 2, 2}}}},
		{"the mask's length", "Attention", x, []any{weights, bias, ones(3), heads}},
		{"the width of the mask", "Attention", x, []any{weights, bias, ones(2, 2), heads}},
		{"the side of the mask", "Attention", x, []any{weights, bias, ones(2, 1, 2, 2), heads}},
		{"the mask must be integers", "Attention", x, []any{weights, bias, floats(1, 2, 3), heads}},
		{"not joined", "Attention", x, []any{weights, bias, "", floats(1, 2, 2, 2, 1, 3), heads}},
		{"do_rotary", "Attention", x, []any{weights, bias, heads, attrs{"do_rotary": 1}}},
		{"share_buffer", "Attention", x, []any{weights, bias, "", floats(1, 2, 2, 2, 5, 2), heads, attrs{"past_present_share_buffer": 1}}},
		{"position embeddings", "EmbedLayerNormalization", ids, []any{"", table, floats(1, 2, 4), "", vector, vector}},
		{"out of range", "EmbedLayerNormalization", ids, []any{"", floats(1, 2, 4), table, "", vector, vector}},
		{"input 4 is missing", "EmbedLayerNormalization", ids, []any{ids, table, table, "", vector, vector}},
		{"the last size of the skip", "SkipLayerNormalization", x, []any{floats(1, 3, 1), vector}},
		{"a size is", "SkipSimplifiedLayerNormalization", x, []any{x, floats(1, 1)}},
		{"a size is", "BiasGelu", x, []any{bias}},
		{"at least 3", "FusedMatMul", table, []any{weights, attrs{"transBatchA": 1}}},
		{`"Reshape", but must be one of`, "FusedGemm", table, []any{weights, attrs{"activation": "Reshape"}}},
		{`"alpha" is unknown`, "FusedGemm", table, []any{weights, attrs{"activation": "Relu", "activation_alpha": 0.5}}},
		{"0 activation_params", "FusedConv", x, []any{floats(1, 2, 3, 1), attrs{"activation": "Clip"}}},
		{"the length of a row", "CDist", table, []any{weights}},
		{"integers of 16 bits", "MatMulInteger16", table, []any{weights}},
		{"bytes of packed weights", "MatMulBnb4", x, []any{u, floats(1, 1), bnb}},
		{"the number of scales", "MatMulBnb4", x, []any{steps(dtype.U8, 1, 6), vector, bnb}},
		{"transB of 0", "MatMulBnb4", x, []any{steps(dtype.U8, 1, 6), floats(1, 1), bnb, attrs{"transB": 0}}},
		{"must hold bytes", "DynamicQuantizeMatMul", x, []any{weights, 0.1}},
		{"type of its zero point", "MatMulIntegerToFloat", u, []any{s, 0.1, 0.1, uZero, uZero}},
		{"a size is", "QGemm", u, []any{0.1, uZero, s, floats(1, 3), sZero}},
		{"input 6 is missing", "QLinearConcat", tensor.Scalar(float32(1)), []any{uZero, u, 0.1, uZero, u, attrs{"axis": 0}}},
	} {
		refuse(t, c.words, 17, func(f *fixture) string {
			return f.contrib(c.op, append([]any{f.feed(c.first)}, c.operands...)...)
		})
	}
}
