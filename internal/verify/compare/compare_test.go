package compare_test

import (
	"math"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/tensor"
)

func TestTensors(t *testing.T) {
	floats := func(values ...float64) *tensor.Tensor { return tensor.Of(values) }
	nan, inf := math.NaN(), math.Inf(1)
	loose := compare.Tolerance{Relative: 0.1, Absolute: 1}
	for name, c := range map[string]struct {
		got, want *tensor.Tensor
		tolerance compare.Tolerance
		report    string
	}{
		"within both parts":  {floats(111, 1), floats(100, 0), loose, ""},
		"just outside":       {floats(111.01), floats(100), loose, "1 of 1 elements differ"},
		"relative to want":   {floats(100), floats(89), loose, "is 100 but should be 89"},
		"special values":     {floats(-nan, inf, 0), floats(nan, inf, math.Copysign(0, -1)), compare.Tolerance{}, ""},
		"NaN for a number":   {floats(50, nan), floats(1, 1), loose, "2 of 2 elements differ; the worst, at [1], is NaN"},
		"a number for NaN":   {floats(1), floats(nan), loose, "should be NaN"},
		"a number for inf":   {floats(1e300), floats(inf), loose, "should be +Inf"},
		"the other infinity": {floats(-inf), floats(inf), loose, "is -Inf"},
		"worst by tolerance": {floats(1200, 5), floats(1000, 0), loose, "at [1]"},
		"no tolerance":       {floats(1.25, 3), floats(1, 2), compare.Tolerance{}, "at [1]"},
		"half floats":        {floats(1, 4).Cast(dtype.F16), floats(1, 2).Cast(dtype.F16), loose, "at [1], is 4"},
		"large integers":     {tensor.Of([]int64{1<<60 + 1}), tensor.Of([]int64{1 << 60}), loose, "1152921504606846977"},
		"bools":              {tensor.Of([]bool{true, true}), tensor.Of([]bool{true, false}), loose, "at [1], is true"},
		"views": {
			tensor.Of([]int8{1, 4, 2, 5, 9, 6}, 3, 2).Permute(1, 0), tensor.Of([]int8{1, 2, 3, 4, 5, 6}, 2, 3),
			loose, "1 of 6 elements differ; the worst, at [0 2], is 9 but should be 3",
		},
		"types":      {floats(1).Cast(dtype.F32), floats(1), loose, "it is f32[1] but should be f64[1]"},
		"shapes":     {tensor.Zeros(dtype.I8, 0, 2), tensor.Zeros(dtype.I8, 2, 0), loose, "should be i8[2,0]"},
		"nil result": {nil, floats(1), loose, "nil"},
		"bad want":   {floats(1), floats(1).Reshape(2), loose, "do not fit"},
	} {
		err := compare.Tensors(c.got, c.want, c.tolerance)
		if (err == nil) != (c.report == "") || err != nil && !strings.Contains(err.Error(), c.report) {
			t.Errorf("%s: got %v, want %q", name, err, c.report)
		}
	}
}
