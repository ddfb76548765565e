package importer_test

import (
	"math"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/tensor"
)

// encoderAttention adds an Attention with two heads over x [batch, sequence, 5].
func (f *fixture) encoderAttention(outputs int, x string, operands ...any) []string {
	first := []any{x, floats(2, 5, 12), floats(3, 12), attrs{"num_heads": 2}}
	return f.Ops("com.microsoft.Attention", outputs, append(first, operands...)...)
}

func withMasks(options attrs) func(f *fixture) []string {
	return func(f *fixture) (outputs []string) {
		x := f.feed(floats(1, 2, 3, 5))
		for _, mask := range []*tensor.Tensor{
			i32{2, 7}.in(), i32{3, 2, 1, 0}.in(), i32{2, 3, 1, 2, 5, 1, 2, 5}.in(),
			i32{2, 1, -1, 0, 1, 1}.in(2, 3), i32{0}.in(1, 1), i32{0, 1}.in(2, 1),
			i32{1, 0, 0, 0, 1, 0, 1, 0, 1, 0, 1, 1, 1, 1, 1, 0, 0, 1}.in(2, 3, 3),
		} {
			outputs = append(outputs, f.encoderAttention(1, x, f.feed(mask), options)...)
		}
		return append(outputs, f.encoderAttention(1, x, options)...)
	}
}

var encoderAttentions = family{
	"masks":        withMasks(attrs{}),
	"causal masks": withMasks(attrs{"unidirectional": 1, "mask_filter_value": -2.0, "scale": 0.3}),
	"no key is seen": func(f *fixture) []string {
		return f.encoderAttention(1, f.feed(floats(1, 2, 3, 5)), f.feed(i32{0, 2}.in()), attrs{"mask_filter_value": -math.MaxFloat32})
	},
	"bias and hidden sizes": func(f *fixture) []string {
		x := f.feed(floats(1, 2, 3, 5))
		return append(f.encoderAttention(1, x, f.feed(i32{2, 3}.in()), "", f.feed(floats(4, 2, 2, 3, 3))),
			f.encoderAttention(1, x, "", "", f.feed(floats(4, 1, 1, 3, 3)), attrs{"qkv_hidden_sizes": []int{2, 2, 8}})...)
	},
	"past": func(f *fixture) []string {
		first := f.encoderAttention(2, f.feed(floats(1, 2, 2, 5)), attrs{"unidirectional": 1})
		mask := f.feed(i32{0, 1, 1, 1, 1, 1, 1, 1}.in(2, 4))
		return append(first, f.encoderAttention(2, f.feed(floats(4, 2, 2, 5)), mask, first[1], attrs{"unidirectional": 1})...)
	},
	"quantized": func(f *fixture) []string {
		const op = "com.microsoft.QAttention"
		x, bias, heads := f.feed(steps(dtype.U8, 1, 2, 3, 5)), floats(3, 12), attrs{"num_heads": 2}
		return append(
			f.Ops(op, 2, x, steps(dtype.U8, 2, 5, 12), bias, 0.01, 0.005, f.feed(i32{4, 2}.in()), midpoint(dtype.U8, 3),
				midpoint(dtype.U8, -2), f.feed(floats(4, 2, 2, 2, 1, 2)), heads, attrs{"unidirectional": 1}),
			f.Op(op, x, steps(dtype.I8, 2, 5, 12), bias, 0.0001, floats(5, 12), heads, attrs{"scale": 0.2}),
			f.Op(op, x, steps(dtype.I8, 2, 5, 12), bias, 0.0001, floats(5, 12), "", "", steps(dtype.I8, 6, 12), heads))
	},
}

func TestEncoderAttention(t *testing.T) { encoderAttentions.likeORT(t, 17) }

// ONNX Runtime has this form only on a GPU, so it is asked about the part of the square that counts.
func TestEncoderAttentionWithASquareMask(t *testing.T) {
	attend := func(f *fixture, mask *tensor.Tensor) []string {
		return f.encoderAttention(2, f.feed(floats(1, 1, 2, 5)), f.feed(mask), f.feed(floats(4, 2, 1, 2, 1, 2)))
	}
	asked := newFixture(17, false)
	asked.Output(attend(asked, i32{1, 0, 1, 0, 1, 1}.in(1, 2, 3))...)
	want := askORT(t, asked)
	check(t, "square", 17, func(f *fixture) {
		for _, name := range attend(f, i32{1, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1, 0, 1, 1, 1, 1}.in(1, 1, 4, 4)) {
			f.want(name, want[name])
		}
	})
}
