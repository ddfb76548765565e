package importer_test

import (
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
)

var dynamicProducts = family{
	"dynamic matmul": func(f *fixture) []string {
		const op = "DynamicQuantizeMatMul"
		x := f.feed(floats(1, 2, 3, 4))
		return []string{
			f.contrib(op, x, steps(dtype.I8, 2, 4, 5), 0.01),
			f.contrib(op, x, steps(dtype.U8, 2, 4, 5), floats(3, 5), steps(dtype.U8, 4, 5), floats(5, 5)),
			f.contrib(op, x, steps(dtype.I8, 2, 2, 4, 5), floats(3, 2, 1, 5), steps(dtype.I8, 4, 2, 1, 5)),
			f.contrib(op, f.feed(floats(1, 4)), steps(dtype.I8, 2, 4, 5), 0.01, midpoint(dtype.I8, 3)),
		}
	},
	"integer to float": func(f *fixture) (outputs []string) {
		const op = "MatMulIntegerToFloat"
		for _, t := range byteTypes {
			a, b := f.feed(steps(t, 1, 2, 3, 4)), steps(t, 2, 4, 5)
			outputs = append(outputs, f.contrib(op, a, steps(dtype.I8, 2, 4, 5), 0.01, 0.02),
				f.contrib(op, a, b, 0.01, floats(3, 5), f.feed(midpoint(t, 5)), steps(t, 4, 5), floats(5, 5)),
				f.contrib(op, a, b, floats(3, 5), 0.01, midpoint(t, 5), midpoint(t, -3)))
		}
		return outputs
	},
	"bitsandbytes": func(f *fixture) (outputs []string) {
		for _, depth := range []int{32, 24, 6} {
			x := f.feed(floats(1, 2, 2, depth))
			for kind := range 2 {
				outputs = append(outputs, f.contrib("MatMulBnb4", x, steps(dtype.U8, 2, 3*depth/2), floats(3, (3*depth+15)/16),
					attrs{"K": depth, "N": 3, "block_size": 16, "quant_type": kind}))
			}
		}
		return outputs
	},
	"lstm": func(f *fixture) []string {
		const op = "com.microsoft.DynamicQuantizeLSTM"
		x, zeros := f.feed(floats(1, 3, 2, 3)), make(i8, 16).in(2, 8)
		scales := f.Op("Mul", floats(8, 2, 8), 0.02)
		return slices.Concat(
			f.Ops(op, 3, x, steps(dtype.I8, 2, 2, 3, 8), steps(dtype.I8, 3, 2, 2, 8), floats(4, 2, 16), "",
				floats(5, 2, 2, 2), floats(6, 2, 2, 2), floats(7, 2, 6), scales, zeros, f.Op("Mul", floats(9, 2, 8), 0.01), zeros,
				attrs{"hidden_size": 2, "direction": "bidirectional"}),
			f.Ops(op, 3, x, steps(dtype.U8, 2, 1, 3, 8), steps(dtype.U8, 3, 1, 2, 8), "", f.feed(i32{3, 3}.in()), "", "", "",
				[]float64{0.01}, u8{120}.in(), []float64{0.02}, u8{131}.in(),
				attrs{"hidden_size": 2, "input_forget": 1, "clip": 0.8, "activations": []string{"Sigmoid", "Softsign", "Tanh"}}))
	},
}

// forBytes builds a case for signed bytes and for unsigned ones. z gives a zero point.
func forBytes(build func(f *fixture, t dtype.Type, z func(offset int32) string) []string) func(f *fixture) []string {
	return func(f *fixture) (outputs []string) {
		for _, t := range byteTypes {
			outputs = append(outputs, build(f, t, func(offset int32) string { return f.Const(midpoint(t, offset)) })...)
		}
		return outputs
	}
}

// The scales are such that no result lies halfway between two steps.
var qLinearOperators = family{
	"elementwise": forBytes(func(f *fixture, t dtype.Type, z func(int32) string) []string {
		a, b := f.feed(steps(t, 1, 2, 3, 4)), f.feed(steps(t, 2, 3, 1))
		return []string{
			f.contrib("QLinearAdd", a, 0.0213, z(3), b, 0.0171, z(-5), 0.0197, z(7)),
			f.contrib("QLinearAdd", b, 0.0213, z(0), a, 0.0171, z(0), 0.0397),
			f.contrib("QLinearMul", a, 0.0213, z(3), b, 0.0171, z(-5), 0.0197, z(7)),
			f.contrib("QLinearSigmoid", a, 0.0413, z(3), 0.0043, z(-120)),
			f.contrib("QLinearLeakyRelu", a, 0.0213, z(3), 0.0197, z(7), attrs{"alpha": 0.3}),
			f.contrib("QLinearWhere", f.feed(bools{true, false, false, true}.in()), a, 0.0213, z(3), b, 0.0171, z(-5), 0.0197, z(7)),
		}
	}),
	"concat and softmax": forBytes(func(f *fixture, t dtype.Type, z func(int32) string) []string {
		a, b := f.feed(steps(t, 1, 2, 3, 4)), f.feed(steps(t, 2, 2, 1, 4))
		return []string{
			f.contrib("QLinearConcat", 0.0197, z(7), a, 0.0213, z(3), b, 0.0197, z(7), b, 0.0171, z(0), attrs{"axis": -2}),
			f.contrib("QLinearSoftmax", a, 0.0213, z(3), 1.0/256, z(-128), attrs{"opset": 11}),
			f.contrib("QLinearSoftmax", a, 0.0213, z(3), 1.0/255, z(-128), attrs{"opset": 13, "axis": 1}),
			f.contrib("QLinearSoftmax", a, 0.0213, z(3), 0.0043, z(-128), attrs{"opset": 11, "axis": 1}),
		}
	}),
	"images": forBytes(func(f *fixture, t dtype.Type, z func(int32) string) (outputs []string) {
		x, window := f.feed(steps(t, 1, 1, 3, 4, 3)), attrs{"kernel_shape": []int{2, 2}, "strides": []int{2, 1}}
		pads := attrs{"pads": []int{1, 0, 0, 1}}
		for last := range 2 {
			layout := attrs{"channels_last": last}
			outputs = append(outputs,
				f.contrib("QLinearGlobalAveragePool", x, 0.0213, z(3), 0.0097, z(7), layout),
				f.contrib("QLinearAveragePool", x, 0.0213, z(3), 0.0197, z(7), layout, window, pads, attrs{"count_include_pad": last}),
				f.contrib("QLinearAveragePool", x, 0.0213, z(3), 0.0197, z(7), layout, window, attrs{"ceil_mode": 1}),
				f.contrib("QLinearConv", x, 0.0213, z(3), steps(dtype.I8, 2, 2, 3, 2, 2), []float64{0.0031, 0.0017}, i8{0, 0}.in(),
					0.0197, z(7), i32{300, -500}.in(), layout, window, pads))
		}
		return append(outputs, f.contrib("NhwcMaxPool", x, window, pads, attrs{"ceil_mode": 1}))
	}),
	"gemm": forBytes(func(f *fixture, t dtype.Type, z func(int32) string) []string {
		a, b := f.feed(steps(t, 1, 3, 3)), steps(t, 2, 2, 3)
		return []string{
			f.contrib("QGemm", a, 0.0213, z(3), b, []float64{0.0031, 0.0017}, steps(t, 3, 2), i32{300, -500}.in(), 0.0197, z(7),
				attrs{"transB": 1, "alpha": 0.7}),
			f.contrib("QGemm", a, 0.0213, z(3), steps(dtype.I8, 2, 3, 2), 0.0031, midpoint(dtype.I8, 0), attrs{"transA": 1}),
			f.contrib("QGemm", a, 0.0213, z(3), b, 0.0031, z(1), i32{1, 20, 300}.in(3, 1), attrs{"transB": 1, "alpha": 2.0}),
		}
	}),
	"quantize": func(f *fixture) (outputs []string) {
		x := f.feed(floats(1, 2, 3))
		for _, t := range []dtype.Type{dtype.U8, dtype.I8, dtype.U16, dtype.I16} {
			scales, zeros, axis := []float64{0.0031, 0.017}, i32{100, 3}.in().Cast(t), attrs{"axis": 0}
			y := f.contrib("QuantizeLinear", x, scales, zeros, axis)
			outputs = append(outputs, y, f.contrib("DequantizeLinear", y, scales, zeros, axis),
				f.contrib("QuantizeLinear", x, 0.013, midpoint(t, 9)))
		}
		return append(outputs, f.contrib("DequantizeLinear", f.feed(i32{-70000, 3}.in()), 0.5))
	},
}

func TestDynamicProducts(t *testing.T)  { dynamicProducts.likeORT(t, 17) }
func TestQLinearOperators(t *testing.T) { qLinearOperators.likeORT(t, 17) }
