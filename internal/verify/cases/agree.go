package cases

import (
	"cmp"
	"math"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/tensor"
)

// A Limit gives the tolerance for one expected output.
type Limit func(want *tensor.Tensor) compare.Tolerance

// NearPeak allows an error of a fraction of the largest finite expected magnitude. That suits a whole model, whose
// small results are differences of large numbers. A fraction of 0 stands for the element type's usual one.
func NearPeak(fraction float64) Limit {
	return func(want *tensor.Tensor) compare.Tolerance {
		values, _ := tensor.Data[float64](want.Cast(dtype.F64)) // without values, the comparison is exact
		peak := 0.0
		for _, v := range values {
			if v = math.Abs(v); v > peak && !math.IsInf(v, 0) {
				peak = v
			}
		}
		return compare.Tolerance{Absolute: cmp.Or(fraction, compare.Default(want.DType()).Relative) * peak}
	}
}

// Agree returns an error for the first of the named outputs that differs from what is wanted.
func Agree(names []string, got, want kn.Tensors, limit Limit) error {
	for _, name := range names {
		if err := compare.Tensors(got[name], want[name], limit(want[name])); err != nil {
			return &compare.WrongOutput{Name: name, Err: err}
		}
	}
	return nil
}
