package importer_test

import (
	"math"
	"testing"

	"github.com/kn/kn/tensor"
)

// ONNX settled these rules in the text of operators that it had already released, so they hold in the old opsets.
func TestRulesThatWereClarifiedInPlace(t *testing.T) {
	check(t, "a norm of 0", 1, func(f *fixture) {
		x := f.feed(f32{0, 0, 3, 4}.in(2, 2))
		f.want(f.Op("LpNormalization", x), f32{0, 0, 0.6, 0.8}.in(2, 2))
	})
	check(t, "bounds that cross", 13, func(f *fixture) {
		f.want(f.Op("Clip", f.feed(f32{-5, 2, 5}.in()), 3.0, 1.0), f32{1, 1, 1}.in())
	})
	check(t, "capitals sort first", 12, func(f *fixture) {
		f.want(f.Op("Einsum", f.feed(counting(6).in(2, 3)), attrs{"equation": "aZ"}), f32{0, 3, 1, 4, 2, 5}.in(3, 2))
		f.want(f.Op("Einsum", f.feed(counting(4).in(2, 2)), attrs{"equation": "aA->a"}), f32{1, 5}.in())
	})
	check(t, "no axes skip only the sum", 18, func(f *fixture) {
		x, noop := f.feed(f32{-3, 2}.in()), attrs{"noop_with_empty_axes": 1}
		f.want(f.Op("ReduceSumSquare", x, noop), f32{9, 4}.in())
		f.want(f.Op("ReduceL1", x, noop), f32{3, 2}.in())
		f.want(f.Op("ReduceL2", x, noop), f32{3, 2}.in())
	})
	check(t, "no bools", 20, func(f *fixture) {
		x := f.feed(bools{}.in(1, 0))
		f.want(f.Op("ReduceMax", x), bools{false}.in(1, 1))
		f.want(f.Op("ReduceMin", x), bools{true}.in(1, 1))
	})
	check(t, "nonzero of a scalar", 13, func(f *fixture) {
		f.want(f.Op("NonZero", f.feed(tensor.Scalar(float32(2)))), i64{}.in(0, 1))
	})
	check(t, "a class out of range", 11, func(f *fixture) {
		f.want(f.Op("OneHot", f.feed(i64{2, -3, -1}.in()), 2, []float64{5, 7}), f32{5, 5, 5, 5, 5, 7}.in(3, 2))
	})
	check(t, "a shape that ends before it starts", 15, func(f *fixture) {
		f.want(f.Op("Shape", f.feed(counting(6).in(2, 3)), attrs{"start": 2, "end": 1}), i64{}.in())
	})
	check(t, "nothing to reverse", 10, func(f *fixture) {
		f.want(f.Op("ReverseSequence", f.feed(counting(4).in(2, 2)), []int{0, 2}), f32{0, 3, 2, 1}.in(2, 2))
	})
}

func TestRemaindersOfFloats(t *testing.T) {
	inf, nan := float32(math.Inf(1)), float32(math.NaN())
	check(t, "mod", 28, func(f *fixture) {
		x, y := f.feed(f32{-5, 5, 3, -3, inf, 1}.in()), f.feed(f32{3, -3, inf, inf, 2, 0}.in())
		f.want(f.Op("Mod", x, y), f32{1, -1, 3, inf, nan, nan}.in())
		f.want(f.Op("Mod", x, y, attrs{"fmod": 1}), f32{-2, 2, 3, -3, nan, nan}.in())
		// A zero has the sign of the divisor.
		f.want(f.Op("Reciprocal", f.Op("Mod", f.feed(f32{4, -4}.in()), []float64{-2, 2})), f32{-inf, inf}.in())
	})
}
