// Package tensor holds the inputs and outputs of a model: typed, strided views of Go slices.
//
// Nothing here panics on bad arguments. A function that returns a tensor puts its error in that tensor, and every
// later use passes the error on, so a chain of calls needs one check at its end. A negative axis counts from the last.
package tensor

import (
	"fmt"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
)

// Tensor is an n-dimensional view of memory. Its type and sizes never change; its elements may.
type Tensor array.Handle

func wrap(a array.Array, err error) *Tensor { return (*Tensor)(array.Wrap(a, err)) }

func (t *Tensor) unwrap() (array.Array, error) { return (*array.Handle)(t).Unwrap() }

// Of returns a row-major view of data, without copying it. With no sizes the result is a vector; see [Scalar].
func Of[T dtype.Element](data []T, dims ...int) *Tensor {
	if len(dims) == 0 {
		dims = []int{len(data)}
	}
	return wrap(reshape(array.Of(data, len(data)), dims))
}

// OfStrings is like [Of] for text. It copies the list, but not the strings.
func OfStrings(values []string, dims ...int) *Tensor {
	if len(dims) == 0 {
		dims = []int{len(values)}
	}
	return wrap(reshape(array.OfStrings(slices.Clone(values), len(values)), dims))
}

// Strings returns a copy of the elements of a tensor of type [dtype.String], in row-major order.
func Strings(t *Tensor) ([]string, error) {
	a, err := t.unwrap()
	if err != nil {
		return nil, err
	}
	if a.DType != dtype.String {
		return nil, fmt.Errorf("the tensor holds %v, not strings", a.DType)
	}
	return a.AllStrings()
}

// Scalar returns a tensor with no axes.
func Scalar[T dtype.Element](x T) *Tensor { return wrap(array.Of([]T{x}), nil) }

// Zeros returns a new tensor of zeros.
func Zeros(t dtype.Type, dims ...int) *Tensor { return wrap(array.New(t, dims...)) }

// Data returns the elements of t in row-major order. They are t's own memory if it is contiguous, and else a copy.
// T must be t's element type.
func Data[T dtype.Element](t *Tensor) ([]T, error) {
	a, err := t.unwrap()
	if err != nil {
		return nil, err
	}
	if want := dtype.Of[T](); a.DType != want {
		return nil, fmt.Errorf("the tensor holds %v, not %v", a.DType, want)
	}
	return array.Values[T](a)
}

// Err returns the error that t carries, if any.
func (t *Tensor) Err() error {
	_, err := t.unwrap()
	return err
}

// DType returns the element type, which is not valid if t carries an error.
func (t *Tensor) DType() dtype.Type {
	a, _ := t.unwrap()
	return a.DType
}

// Dims returns the size of each axis.
func (t *Tensor) Dims() []int {
	a, _ := t.unwrap()
	return slices.Clone(a.Dims)
}

// Len returns the number of elements, or 0 if t carries an error.
func (t *Tensor) Len() int {
	a, err := t.unwrap()
	if err != nil {
		return 0
	}
	return a.Len()
}

// IsContiguous reports whether the elements lie one after another in row-major order.
// Models use such tensors in place, and copy others.
func (t *Tensor) IsContiguous() bool {
	a, err := t.unwrap()
	return err == nil && a.IsDense()
}

// Clone returns a contiguous copy.
func (t *Tensor) Clone() *Tensor { return t.derive(array.Array.Clone) }

// Cast returns a contiguous copy with the values converted, by the rules of graph.Graph.Cast.
func (t *Tensor) Cast(to dtype.Type) *Tensor {
	return t.derive(func(a array.Array) (array.Array, error) {
		if a.DType == to {
			return a.Clone()
		}
		return a.Cast(to)
	})
}

func (t *Tensor) derive(f func(array.Array) (array.Array, error)) *Tensor {
	a, err := t.unwrap()
	if err != nil {
		return wrap(a, err)
	}
	return wrap(f(a))
}

// String returns the type, the sizes and the first few elements.
func (t *Tensor) String() string {
	const shown = 8
	a, err := t.unwrap()
	if err != nil {
		return fmt.Sprintf("invalid tensor: %v", err)
	}
	first := make([]any, min(a.Len(), shown))
	for i := range first {
		if first[i] = a.At(i); a.DType == dtype.String {
			first[i] = fmt.Sprintf("%.40q", a.StringAt(i))
		}
	}
	text := fmt.Sprint(first)
	if a.Len() > shown {
		text = text[:len(text)-1] + " ...]"
	}
	return fmt.Sprintf("%v %s", a.Describe(), text)
}
