// Package compare decides whether two tensors agree, and says where they differ most.
package compare

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/tensor"
)

// Tolerance accepts a finite float if |got - want| <= Absolute + Relative*|want|, as NumPy's allclose does.
type Tolerance struct{ Relative, Absolute float64 }

// Default returns a tolerance for a few operations on values near 1, whose sums may be made in any order.
func Default(t dtype.Type) Tolerance {
	return map[dtype.Type]Tolerance{
		dtype.BF16: {3e-2, 1e-2},
		dtype.F16:  {4e-3, 1e-3},
		dtype.F32:  {1e-4, 1e-5},
		dtype.F64:  {1e-10, 1e-11},
	}[t]
}

// A Mismatch describes tensors of one type and shape whose elements disagree.
type Mismatch struct {
	Count, Total int
	// Position (row-major) and Index (by axis) locate the element that exceeds its tolerance by the largest factor.
	// Among equals it is the first.
	Position  int
	Index     []int
	Got, Want elem.Scalar
}

func (m *Mismatch) Error() string {
	return fmt.Sprintf("%d of %d elements differ; the worst, at %v, is %v but should be %v",
		m.Count, m.Total, m.Index, m.Got, m.Want)
}

// A WrongOutput is the error of a run that ended well, but with other values than it should have.
type WrongOutput struct {
	Name string
	Err  error
}

func (w *WrongOutput) Error() string { return fmt.Sprintf("output %q: %v", w.Name, w.Err) }

func (w *WrongOutput) Unwrap() error { return w.Err }

// Tensors returns nil if got agrees with want, a [*Mismatch] if elements differ, and another error if the types or
// shapes do. Integers, bools and infinities must be equal. Any NaN matches any other, and 0 matches -0.
func Tensors(got, want *tensor.Tensor, tolerance Tolerance) error {
	g, err := dense(got)
	if err != nil {
		return err
	}
	w, err := dense(want)
	if err != nil {
		return err
	}
	if g.DType != w.DType || !slices.Equal(g.Dims, w.Dims) {
		return fmt.Errorf("it is %s but should be %s", g.Describe(), w.Describe())
	}
	if w.DType == dtype.String {
		for i := range w.Len() {
			if g.StringAt(i) != w.StringAt(i) {
				return fmt.Errorf("element %d is %.80q but should be %.80q", i, g.StringAt(i), w.StringAt(i))
			}
		}
		return nil
	}
	if bytes.Equal(g.Bytes(), w.Bytes()) {
		return nil
	}
	excess, err := measure(g, w, tolerance)
	if err != nil {
		return err
	}
	m, worst := &Mismatch{Total: w.Len()}, 0.0
	for i := range m.Total {
		if e := excess(i); e > 0 {
			m.Count++
			if e > worst {
				worst, m.Position = e, i
			}
		}
	}
	if m.Count == 0 {
		return nil
	}
	m.Got, m.Want = g.At(m.Position), w.At(m.Position)
	for axis, stride := range array.RowMajor(w.Dims) {
		m.Index = append(m.Index, m.Position/stride%w.Dims[axis])
	}
	return m
}

func dense(t *tensor.Tensor) (array.Array, error) {
	a, err := (*array.Handle)(t).Unwrap()
	if err != nil {
		return a, err
	}
	return a.Dense()
}

// measure returns a function of a position that is 0 where the arrays agree, and otherwise grows with the error.
func measure(got, want array.Array, tolerance Tolerance) (func(position int) float64, error) {
	g, err := array.Values[float64](got)
	if err != nil {
		return nil, err
	}
	w, err := array.Values[float64](want)
	if want.DType.IsFloat() {
		return func(i int) float64 { return tolerance.excess(g[i], w[i]) }, err
	}
	// The bytes decide, since float64 merges large integers, and a bool must be stored as exactly 0 or 1.
	gotBytes, wantBytes, width := got.Bytes(), want.Bytes(), want.DType.Size()
	return func(i int) float64 {
		if bytes.Equal(gotBytes[i*width:][:width], wantBytes[i*width:][:width]) {
			return 0
		}
		return max(math.Abs(g[i]-w[i]), 1)
	}, err
}

func (t Tolerance) excess(got, want float64) float64 {
	distance, allowed := math.Abs(got-want), t.Absolute+t.Relative*math.Abs(want)
	switch {
	case got == want, math.IsNaN(got) && math.IsNaN(want):
		return 0
	case math.IsNaN(distance), math.IsInf(distance, 0):
		return math.Inf(1)
	case distance <= allowed:
		return 0
	case allowed > 0:
		return distance / allowed
	}
	return distance
}
