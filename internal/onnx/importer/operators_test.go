package importer_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/kntest"
	"github.com/kn/kn/tensor"
)

var inf = float32(math.Inf(1))

func TestFormulasAreAccurateAtEveryScale(t *testing.T) {
	var x f32
	for _, size := range (f32{0, 1e-20, 1e-6, 1e-3, 0.3, 0.999, 1, 1.001, 2, 20, 89, 200, 1e4, 1e30, inf}) {
		x = append(x, size, -size)
	}
	for op, want := range map[string]func(float64) float64{
		"Asin": math.Asin, "Acos": math.Acos, "Sinh": math.Sinh, "Cosh": math.Cosh,
		"Asinh": math.Asinh, "Acosh": math.Acosh, "Atanh": math.Atanh,
		"Elu":       func(x float64) float64 { return max(x, 0) + math.Expm1(min(x, 0)) },
		"LeakyRelu": func(x float64) float64 { return max(x, 0) + 0.01*min(x, 0) },
	} {
		y := make(f32, len(x))
		for i := range y {
			y[i] = float32(want(float64(x[i])))
		}
		check(t, op, 22, func(f *fixture) { f.want(f.Op(op, f.feed(x.in())), y.in()) }, kntest.WithTolerance(1e-5, 0))
	}
}

func TestNumbersAtTheEdge(t *testing.T) {
	check(t, "log sum exp", 18, func(f *fixture) {
		x := f.feed(f32{1000, 1000, -inf, -inf, inf, 0}.in(3, 2))
		f.want(f.Op("ReduceLogSumExp", x, []int{1}, attrs{"keepdims": 0}), f32{1000 + math.Ln2, -inf, inf}.in())
	})
	check(t, "norms", 17, func(f *fixture) {
		f.want(f.Op("LayerNormalization", f.feed(f32{10000, 10002}.in()), f32{1, 1}.in()), f32{-1, 1}.in())
		f.want(f.Op("LpNormalization", f.feed(f32{0, 0, 3, 4}.in(2, 2))), f32{0, 0, 0.6, 0.8}.in(2, 2))
	})
	check(t, "integers", 18, func(f *fixture) {
		a, b := f.feed(i64{13, -13, 13, 1<<53 + 1}.in()), f.feed(i64{4, 4, -4, 1}.in())
		f.want(f.Op("Div", a, b), i64{3, -3, -3, 1<<53 + 1}.in())
		f.want(f.Op("Mod", a, b), i64{1, 3, -3, 0}.in())
		f.want(f.Op("Mod", a, b, attrs{"fmod": 1}), i64{1, -1, 1, 0}.in())
		f.want(f.Op("Pow", a, i32{1}.in()), i64{13, -13, 13, 1<<53 + 1}.in())
		bits, counts := f.feed(u8{129, 129, 129}.in()), f.feed(u8{1, 7, 8}.in())
		f.want(f.Op("BitShift", bits, counts, attrs{"direction": "LEFT"}), u8{2, 128, 0}.in())
		f.want(f.Op("BitShift", bits, counts, attrs{"direction": "RIGHT"}), u8{64, 1, 0}.in())
	})
	check(t, "ties", 13, func(f *fixture) {
		x := f.feed(f32{2.5, -0.5, 2.5, 1.5}.in())
		f.want(f.Op("ArgMax", x), i64{0}.in())
		f.want(f.Op("ArgMax", x, attrs{"select_last_index": 1}), i64{2}.in())
		f.want(f.Ops("TopK", 2, x, []int{3})[1], i64{0, 2, 3}.in())
		f.want(f.Op("Hardmax", x), f32{1, 0, 0, 0}.in())
		f.want(f.Op("Round", x), f32{2, 0, 2, 2}.in())
	})
}

func TestIndices(t *testing.T) {
	x := counting(6).in(2, 3)
	check(t, "negative", 18, func(f *fixture) {
		f.want(f.Op("Gather", f.feed(x), -1, attrs{"axis": 1}), f32{2, 5}.in())
		f.want(f.Op("Gather", f.feed(x), f.feed(i32{-2}.in(1, 1))), f32{0, 1, 2}.in(1, 1, 3))
		f.want(f.Op("GatherND", f.feed(x), f.feed(i64{-1, -3, 0, -1}.in(2, 2), 1)), f32{3, 2}.in())
		f.want(f.Op("GatherND", f.feed(x), f.feed(i64{-1, 0}.in(2, 1), 1), attrs{"batch_dims": 1}), f32{2, 3}.in())
		sum := f.Op("ScatterND", f.feed(x), i64{1, -1, -1, 2}.in(2, 2), f32{10, 20}.in(), attrs{"reduction": "add"})
		f.want(sum, f32{0, 1, 2, 3, 4, 35}.in(2, 3))
		f.want(f.Op("OneHot", f.feed(i64{-1, 2, -3}.in()), 2, f32{0, 1}.in()), f32{0, 1, 0, 0, 0, 0}.in(3, 2))
	})
	// Each of these would still be within the tensor as a whole.
	refuse(t, "out of range", 18, func(f *fixture) string { return f.Op("GatherND", f.feed(x), i64{0, 3}.in()) })
	refuse(t, "out of range", 18, func(f *fixture) string {
		return f.Op("GatherElements", f.feed(x), i64{3}.in(1, 1), attrs{"axis": 1})
	})
	refuse(t, "out of range", 24, func(f *fixture) string {
		return f.Op("TensorScatter", f.feed(x), f32{1, 1}.in(2, 1), []int{3, 0}, attrs{"axis": 1})
	})
}

func TestScattersReduceBools(t *testing.T) {
	or, and := bools{true, true, false, true}, bools{false, false, false, true}
	for reduction, want := range map[string]bools{"add": or, "max": or, "mul": and, "min": and} {
		check(t, reduction, 18, func(f *fixture) {
			const many = 256 // as many as would wrap a byte around
			x, options := f.feed(bools{false, true, false, true}.in()), attrs{"reduction": reduction}
			indices, updates := append(make(i64, many), 1, 3), f.feed(append(slices.Repeat(bools{true}, many), false, true).in())
			f.want(f.Op("ScatterElements", x, indices.in(), updates, options), want.in())
			f.want(f.Op("ScatterND", x, indices.in(len(indices), 1), updates, options), want.in())
		})
	}
}

func TestRangeWiderThanItsType(t *testing.T) {
	const top, quarter = math.MaxInt64, 1 << 62
	for _, c := range []struct{ operands, want *tensor.Tensor }{
		{i32{-2e9, 2e9, 15e8}.in(), i32{-2e9, -5e8, 1e9}.in()},
		{i32{2e9, -2e9, 1}.in(), i32{}.in()},
		{tensor.Of([]int16{30000, -30000, -25000}), tensor.Of([]int16{30000, 5000, -20000})},
		{i64{-top - 1, top, quarter}.in(), i64{-top - 1, -quarter, 0, quarter}.in()},
		{i64{top, -top - 1, -top - 1}.in(), i64{top, -1}.in()},
		{i64{0, 5, top}.in(), i64{0}.in()},
		{i64{1, -top - 1, 1}.in(), i64{}.in()},
		{i64{3, 3, -1}.in(), i64{}.in()},
		{f32{-0x3p126, 0x3p126, 0x2p126}.in(), f32{-0x3p126, -0x1p126, 0x1p126}.in()},
		{tensor.Of([]float64{-0x3p1022, 0x3p1022, 0x2p1022}), tensor.Of([]float64{-0x3p1022, -0x1p1022, 0x1p1022})},
		{f32{-6e4, 6e4, 4e4}.in().Cast(dtype.F16), f32{-6e4, -2e4, 2e4}.in().Cast(dtype.F16)},
	} {
		check(t, fmt.Sprint(c.operands), 27, func(f *fixture) {
			for _, all := range []string{f.Const(c.operands), f.feed(c.operands)} {
				f.want(f.Op("Range", f.Op("Gather", all, 0), f.Op("Gather", all, 1), f.Op("Gather", all, 2)), c.want)
			}
		})
	}
	refuse(t, "size", 27, func(f *fixture) string { return f.Op("Range", -top, f.feed(i64{top}.in()), 1) })
}

func TestOpset28(t *testing.T) {
	check(t, "signed shifts", 28, func(f *fixture) {
		x, counts := f.feed(i8{-7, 7, -128, 65, -7, 7, -7, 7}.in()), f.feed(i8{1, 1, 7, 7, 8, 100, -1, -1}.in())
		f.want(f.Op("BitShift", x, counts, attrs{"direction": "LEFT"}), i8{-14, 14, 0, -128, 0, 0, 0, 0}.in())
		f.want(f.Op("BitShift", x, counts, attrs{"direction": "RIGHT"}), i8{-4, 3, -1, 0, -1, 0, -1, 0}.in())
	})
	check(t, "space to depth", 28, func(f *fixture) {
		x := counting(16).in(1, 8, 1, 2)
		for _, mode := range []attrs{{"blocksize": 2, "mode": "DCR"}, {"blocksize": 2, "mode": "CRD"}} {
			f.want(f.Op("SpaceToDepth", f.Op("DepthToSpace", f.feed(x), mode), mode), x)
		}
	})
	check(t, "gated units", 28, func(f *fixture) {
		gate, value := f.feed(f32{0, 1, 100}.in()), f.feed(f32{5, 4, -2}.in())
		f.want(f.Op("SwiGLU", gate, value), f32{0, 4 / (1 + 1/math.E), -200}.in())
		f.want(f.Op("SwiGLU", gate, value, attrs{"alpha": 0.0}), f32{0, 2, -100}.in())
	})
}

func TestProducts(t *testing.T) {
	a, b := f32{1, 2, 3, 4}.in(2, 2), f32{0, 1, 10, 0}.in(2, 2)
	check(t, "gemm", 13, func(f *fixture) {
		options := attrs{"transA": 1, "alpha": 0.5, "beta": -2.0}
		f.want(f.Op("Gemm", f.feed(a), b, f32{1, 2}.in(), options), f32{13, -3.5, 18, -3}.in(2, 2))
		f.want(f.Op("Gemm", f.feed(a), b, f32{1, 2}.in(2, 1), options), f32{13, -1.5, 16, -3}.in(2, 2))
	})
	refuse(t, "broadcast", 13, func(f *fixture) string { return f.Op("Gemm", f.feed(a), b, f32{1, 2}.in(2, 1, 1)) })
	for equation, want := range map[string]*tensor.Tensor{
		"ij,jk":          f32{20, 1, 40, 3}.in(2, 2),
		"kj,ji":          f32{20, 40, 1, 3}.in(2, 2),
		"aB,BA":          f32{20, 40, 1, 3}.in(2, 2), // capitals are other letters, and sort first
		"ij,ij->i":       f32{2, 30}.in(),
		"ii,jk->k":       f32{50, 5}.in(),
		"ii,ij->ji":      f32{0, 40, 1, 0}.in(2, 2),
		"...j, ...j":     f32{2, 30}.in(),
		"...,...i->i...": f32{0, 20, 0, 40, 1, 0, 3, 0}.in(2, 2, 2),
	} {
		check(t, equation, 12, func(f *fixture) {
			f.want(f.Op("Einsum", f.feed(a), f.feed(b), attrs{"equation": equation}), want)
		})
	}
	check(t, "det", 11, func(f *fixture) {
		swapped, singular := f32{0, 2, 0, 0, 0, 3, 4, 0, 0}, f32{0, 1, 2, 0, 3, 4, 0, 5, 6}
		f.want(f.Op("Det", f.feed(append(swapped, singular...).in(2, 3, 3), 2)), f32{24, 0}.in())
		f.want(f.Op("Det", f.feed(b, 2)), tensor.Scalar(float32(-10)))
	})
}

func TestQuantisation(t *testing.T) {
	check(t, "rounds to even and saturates", 21, func(f *fixture) {
		x := f.feed(f32{1, 3, -1000, 1000}.in())
		f.want(f.Op("QuantizeLinear", x, 2.0, tensor.Scalar(int8(1))), i8{1, 3, -128, 127}.in())
		f.want(f.Op("QuantizeLinear", x, 2.0), u8{0, 2, 0, 255}.in())
	})
	check(t, "per axis and per block", 21, func(f *fixture) {
		x := f.feed(u8{0, 1, 2, 255}.in(2, 2))
		f.want(f.Op("DequantizeLinear", x, f32{1, 2}.in(), u8{1, 0}.in()), f32{-1, 2, 1, 510}.in(2, 2))
		f.want(f.Op("DequantizeLinear", x, f32{1, 2}.in(), u8{1, 0}.in(), attrs{"axis": 0}), f32{-1, 0, 4, 510}.in(2, 2))
		blocks := attrs{"axis": 0, "block_size": 2}
		f.want(f.Op("DequantizeLinear", f.feed(i8{1, 1, 1}.in()), f32{2, 3}.in(), blocks), f32{2, 2, 3}.in())
	})
	check(t, "integer sums do not saturate", 10, func(f *fixture) {
		a, b := f.feed(u8{255, 255, 0, 1}.in(2, 2)), i8{127, -128, 127, -128}.in(2, 2)
		f.want(f.Op("MatMulInteger", a, b), i32{64770, -65280, 127, -128}.in(2, 2))
		f.want(f.Op("MatMulInteger", a, b, u8{0, 255}.in(), i8{-128, 0}.in()), i32{130050, -65280, -129795, 65152}.in(2, 2))
	})
	check(t, "a product saturates", 10, func(f *fixture) {
		zero := tensor.Scalar(int8(0))
		y := f.Op("QLinearMatMul", f.feed(i8{100}.in(1, 1)), 1.0, zero, i8{-3, 1, 3}.in(1, 3), 1.0, zero, 1.0, zero)
		f.want(y, i8{-128, 100, 127}.in(1, 3))
	})
	check(t, "padding is the zero point", 10, func(f *fixture) {
		x := f.feed(u8{11}.in(1, 1, 1))
		y := f.Op("ConvInteger", x, u8{1, 2, 4}.in(1, 1, 3), u8{10}.in(), attrs{"pads": []int{1, 1}})
		f.want(y, i32{2}.in(1, 1, 1))
	})
	check(t, "a range of nothing", 11, func(f *fixture) {
		results := f.Ops("DynamicQuantizeLinear", 3, f.feed(f32{0, 0}.in()))
		f.want(results[0], u8{0, 0}.in())
		f.want(results[1], tensor.Scalar(float32(1)))
	})
}

func TestHalvesRoundOnce(t *testing.T) {
	check(t, "sum of squares", 18, func(f *fixture) {
		x := f.Op("Cast", f.feed(f32{300, 400}.in()), attrs{"to": dtype.F16}) // the squares are beyond f16
		f.want(f.Op("Cast", f.Op("ReduceL2", x), attrs{"to": dtype.F32}), f32{500}.in())
	})
}
