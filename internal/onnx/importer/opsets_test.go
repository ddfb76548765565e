package importer_test

import (
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/tensor"
)

func TestMeaningDependsOnTheOpset(t *testing.T) {
	for opset, share := range map[int]float32{12: 0.25, 13: 0.5} {
		check(t, "softmax", opset, func(f *fixture) {
			y := f.Op("Softmax", f.feed(make(f32, 4).in(1, 2, 2)), attrs{"axis": 1})
			f.want(y, f32{share, share, share, share}.in(1, 2, 2))
		})
	}
	for opset, want := range map[int]f32{6: {-2, -2, -3, -3}, 7: {-2, -3, -2, -3}} {
		check(t, "prelu", opset, func(f *fixture) {
			f.want(f.Op("PRelu", f.feed(f32{-1, -1, -1, -1}.in(1, 2, 2)), f32{2, 3}.in()), want.in(1, 2, 2))
		})
	}
	for opset, scale := range map[int]f32{18: {2, 3}, 21: {2, 2, 3, 3}} {
		check(t, "group norm", opset, func(f *fixture) {
			options := attrs{"num_groups": 2, "epsilon": 0.0}
			y := f.Op("GroupNormalization", f.feed(f32{0, 2, 9, 5}.in(1, 4, 1)), scale.in(), scale.in(), options)
			f.want(y, f32{0, 4, 6, 0}.in(1, 4, 1))
		})
	}
	check(t, "broadcast along an axis", 6, func(f *fixture) {
		x := f.feed(make(f32, 4).in(2, 2))
		f.want(f.Op("Add", x, f32{1, 2}.in(), attrs{"broadcast": 1, "axis": 0}), f32{1, 1, 2, 2}.in(2, 2))
		f.want(f.Op("Add", x, f32{1, 2}.in(), attrs{"broadcast": 1}), f32{1, 2, 1, 2}.in(2, 2))
	})
	check(t, "attributes for inputs", 9, func(f *fixture) {
		x := f.feed(counting(3).in())
		f.want(f.Op("Slice", x, attrs{"starts": []int{-2}, "ends": []int{1000}}), f32{1, 2}.in())
		f.want(f.Op("Pad", x, attrs{"pads": []int{1, -1}, "value": 1.5}), f32{1.5, 0, 1}.in())
		f.want(f.Op("Clip", x, attrs{"max": 0.25}), f32{0, 0.25, 0.25}.in())
		f.want(f.Op("Unsqueeze", x, attrs{"axes": []int{-1, 0}}), counting(3).in(1, 3, 1))
		f.want(f.Ops("Split", 2, x, attrs{"split": []int{1, 2}})[1], f32{1, 2}.in())
		f.want(f.Ops("TopK", 2, x, attrs{"k": 1})[1], i64{2}.in())
		f.want(f.Ops("Dropout", 2, x, attrs{"ratio": 0.4})[1], f32{1, 1, 1}.in())
	})
	check(t, "inputs left out", 18, func(f *fixture) {
		x := f.feed(f32{-1, 2, 3, 4}.in(2, 2))
		f.want(f.Op("Clip", x, "", 2.5), f32{-1, 2, 2.5, 2.5}.in(2, 2))
		f.want(f.Op("Pad", x, []int{1, 0}, "", []int{-1}), f32{0, -1, 2, 0, 3, 4}.in(2, 3))
		f.want(f.Op("ReduceSum", x, []int{}), f32{8}.in(1, 1))
		f.want(f.Op("ReduceSum", x, []int{}, attrs{"noop_with_empty_axes": 1}), f32{-1, 2, 3, 4}.in(2, 2))
		f.want(f.Op("ReduceL1", x, attrs{"noop_with_empty_axes": 1}), f32{1, 2, 3, 4}.in(2, 2))
	})
}

func TestFormsOfConstants(t *testing.T) {
	check(t, "attributes", 13, func(f *fixture) {
		f.want(f.Op("Constant", attrs{"value_float": 1.5}), tensor.Scalar(float32(1.5)))
		f.want(f.Op("Constant", attrs{"value_floats": []float64{1, -2}}), f32{1, -2}.in())
		f.want(f.Op("Constant", attrs{"value_int": -1}), tensor.Scalar(int64(-1)))
		f.want(f.Op("Constant", attrs{"value_ints": []int{}}), i64{}.in())
		f.want(f.Op("Constant", attrs{"value": u8{7}.in()}), u8{7}.in())
	})
	for name, indices := range map[string]*tensor.Tensor{"offsets": i64{1, 5}.in(), "tuples": i64{0, 1, 1, 2}.in(2, 2)} {
		check(t, "sparse "+name, 13, func(f *fixture) {
			f.want(f.Const(f32{7, 8}.in()), f32{0, 7, 0, 0, 0, 8}.in(2, 3))
			f.Const(indices)
			parts := f.Graph.Initializers
			f.Graph.Initializers = nil
			f.Graph.SparseInitializers = []*onnxpb.SparseTensor{{Values: parts[0], Indices: parts[1], Dims: []int64{2, 3}}}
		})
	}
}

func TestNothingIsIgnored(t *testing.T) {
	x := counting(4).in(1, 1, 4)
	for _, c := range []struct {
		words    string
		opset    int
		op       string
		operands []any
	}{
		{`attribute "alpha" is unknown`, 14, "Relu", []any{attrs{"alpha": 0.1}}},
		{`attribute "axis" is unknown`, 7, "Add", []any{1.0, attrs{"axis": 0}}},
		{`attribute "axes" is unknown`, 18, "ReduceSum", []any{[]int{0}, attrs{"axes": []int{1}}}},
		{"input 1", 14, "Relu", []any{1.0}},
		{"input 1 is missing", 14, "Add", nil},
		{"must be a float, but is an int", 14, "LeakyRelu", []any{attrs{"alpha": 1}}},
		{`"mirror", but must be one of`, 19, "Pad", []any{make([]int, 6), attrs{"mode": "mirror"}}},
		{"complex64 is unsupported", 19, "Cast", []any{attrs{"to": 14}}},
		{`"to" is missing`, 19, "Cast", nil},
		{"Gelu (opset 19)", 19, "Gelu", nil},
		{"Upsample (opset 10)", 10, "Upsample", []any{[]float64{1, 1, 2}}},
		{"kernel_shape is [3]", 13, "Conv", []any{f32{1, 1}.in(1, 1, 2), attrs{"kernel_shape": []int{3}}}},
		{"3 pads for 1", 13, "MaxPool", []any{attrs{"kernel_shape": []int{2}, "pads": []int{0, 0, 0}}}},
		{"is repeated", 13, "Slice", []any{[]int{0, 1}, []int{3, 3}, []int{2, -1}}},
		{"either scales or sizes", 13, "Resize", []any{"", []float64{1, 1, 2}, []int{1, 1, 8}}},
		{"must be above 0", 13, "Resize", []any{"", []float64{1, 1, 0}}},
		{"does not fit", 12, "Einsum", []any{attrs{"equation": "ij->i"}}},
		{"in no input", 12, "Einsum", []any{attrs{"equation": "ijk->l"}}},
		{"sum of the sizes", 13, "Split", []any{[]int{3}, attrs{"axis": 2}}},
		{"outside [0, 1)", 13, "Dropout", []any{1.0, tensor.Scalar(true)}},
	} {
		refuse(t, c.words, c.opset, func(f *fixture) string {
			return f.Op(c.op, append([]any{f.feed(x)}, c.operands...)...)
		})
	}
	refuse(t, "no output 1", 14, func(f *fixture) string { return f.Ops("Relu", 2, f.feed(x))[0] })
	refuse(t, "the step is 0", 14, func(f *fixture) string { return f.Op("Range", 0, 5, 0) })
	refuse(t, `Add "v1" of f32[`, 14, func(f *fixture) string { return f.Op("Add", f.feed(x), f.Input("i", dtype.I64)) })
}
