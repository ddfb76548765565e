package importer_test

import (
	"testing"

	"github.com/kn/kn/dtype"
)

var fusedOperators = family{
	"gelus": func(f *fixture) []string {
		x, bias := f.Op("Mul", f.feed(floats(1, 2, 3, 4)), 3.0), floats(2, 4)
		return []string{
			f.contrib("Gelu", x), f.contrib("BiasGelu", x, bias), f.contrib("FastGelu", x), f.contrib("FastGelu", x, bias),
			f.contrib("QuickGelu", x), f.contrib("QuickGelu", x, attrs{"alpha": 1.0}),
		}
	},
	"matmul": func(f *fixture) []string {
		a, b, vector := f.feed(floats(1, 2, 2, 2, 2)), f.feed(floats(2, 2, 2, 2, 2)), f.feed(floats(3, 2))
		return []string{
			f.contrib("FusedMatMul", a, b, attrs{"transB": 1, "alpha": 0.3}),
			f.contrib("FusedMatMul", a, b, attrs{"transBatchA": 1}),
			f.contrib("FusedMatMul", a, b, attrs{"transA": 1, "transB": 1, "transBatchA": 1, "transBatchB": 1}),
			f.contrib("FusedMatMul", vector, b, attrs{"transA": 1}),
			f.contrib("TransposeMatMul", a, floats(4, 2, 3), attrs{"transA": 1, "alpha": 2.0}),
		}
	},
	"gemm": func(f *fixture) (outputs []string) {
		a, alpha, beta := f.feed(floats(1, 3, 4)), attrs{"activation_alpha": 0.3}, attrs{"activation_beta": 0.6}
		add := func(activation string, parameters ...any) {
			options := attrs{"activation": activation, "transB": 1, "alpha": 1.5, "beta": 0.5}
			outputs = append(outputs, f.contrib("FusedGemm", append([]any{a, floats(2, 2, 4), floats(3, 2), options}, parameters...)...))
		}
		for _, name := range []string{"Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"} {
			add(name)
		}
		for _, name := range []string{"Elu", "LeakyRelu", "ThresholdedRelu"} {
			add(name, alpha)
		}
		for _, name := range []string{"HardSigmoid", "ParametricSoftplus", "ScaledTanh"} {
			add(name, alpha, beta)
		}
		add("Selu", alpha, attrs{"activation_gamma": 1.2})
		return outputs
	},
	"conv": func(f *fixture) []string {
		x, filters, window := f.feed(floats(1, 1, 2, 3, 3)), floats(2, 2, 1, 2, 2), attrs{"group": 2, "pads": []int{1, 0, 0, 1}}
		fused := func(activation string, parameters ...float64) string {
			options := attrs{"activation": activation}
			if parameters != nil {
				options["activation_params"] = parameters
			}
			return f.contrib("FusedConv", x, filters, floats(3, 2), window, options)
		}
		return []string{
			fused("Relu"), fused("Tanh"), fused("Sigmoid"), fused("LeakyRelu", 0.2), fused("Clip", -0.1, 0.4),
			fused("HardSigmoid", 0.7, 0.3), f.contrib("FusedConv", x, filters, window),
			f.contrib("FusedConv", x, filters, "", x, window, attrs{"activation": "Relu"}),
		}
	},
}

var legacyOperators = family{"legacy": func(f *fixture) []string {
	x, both := f.feed(floats(1, 1, 2, 4, 5)), attrs{"alpha": 0.3, "beta": 0.6}
	return []string{
		f.Op("Affine", x, both), f.Op("ScaledTanh", x, both), f.Op("ParametricSoftplus", x, both),
		f.Op("Scale", x, attrs{"scale": 3.0}), f.Op("ImageScaler", x, attrs{"scale": 3.0, "bias": []float64{1, -2}}),
		f.Op("Crop", x, attrs{"border": []int{2, 1, 1, 0}}), f.Op("Crop", x, attrs{"border": []int{0, 1, 0, 0}, "scale": []int{2, 3}}),
		f.Op("DynamicSlice", x, []int{1}, []int{-1}, []int{3}),
	}
}}

var exportedOperators = family{"exported": func(f *fixture) []string {
	x, image := f.feed(floats(1, 3, 4)), f.feed(floats(2, 1, 2, 3, 3))
	scalar := func(n int) string { return f.Op("Cast", n, attrs{"to": dtype.I32}) } // ONNX Runtime crashes on raw i32 data
	return []string{
		f.contrib("CDist", x, floats(3, 2, 4)), f.contrib("CDist", x, floats(3, 2, 4), attrs{"metric": "euclidean"}),
		f.contrib("ExpandDims", x, scalar(-1)), f.contrib("GatherND", x, i32{2, 1, 0, 3}.in(2, 2)),
		f.contrib("GridSample", image, floats(4, 1, 2, 2, 2), attrs{"mode": "bilinear", "padding_mode": "border", "align_corners": 1}),
		f.contrib("MatMulInteger16", f.feed(i32{30000, -2}.in(1, 2).Cast(dtype.I16)), i32{-30000, 7}.in(2, 1).Cast(dtype.I16)),
		f.contrib("Pad", x, []int{1, 0, 0, 2}, []float64{5}), f.contrib("Pad", x, []int{1, 0, 0, 2}, attrs{"mode": "reflect"}),
		f.contrib("Range", scalar(2), scalar(5)), f.contrib("Range", 1.0, -1.0, -0.5),
		f.contrib("Trilu", x, 1, attrs{"upper": 0}),
	}
}}

func TestExportedOperators(t *testing.T) { exportedOperators.likeORT(t, 17) }
func TestFusedOperators(t *testing.T)    { fusedOperators.likeORT(t, 17) }
func TestLegacyOperators(t *testing.T)   { legacyOperators.likeORT(t, 9) }
