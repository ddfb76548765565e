// Package array is the engine's own view of a tensor: typed, strided memory whose sizes are known.
// Its methods trust their arguments; package tensor checks those of users.
package array

import (
	"fmt"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// An Array is a strided view of Data. Offset and Strides count elements. Dims and Strides are never modified.
type Array struct {
	DType   dtype.Type
	Data    []byte
	Offset  int
	Dims    []int
	Strides []int
	// Strings is what the elements stand for, if their type is String.
	Strings []string
}

// New returns a zeroed, row-major array, or an error if the sizes are negative or too large.
func New(t dtype.Type, dims ...int) (Array, error) {
	size, err := ByteSize(t, dims)
	if err != nil {
		return Array{}, err
	}
	data, err := Allocate(size)
	return Over(t, data, dims...), err
}

// Over returns a row-major view of data, which must be aligned and of the right length.
func Over(t dtype.Type, data []byte, dims ...int) Array {
	return Array{DType: t, Data: data, Dims: slices.Clone(dims), Strides: RowMajor(dims)}
}

// Of returns a row-major view of data, which must be of the right length.
func Of[T dtype.Element](data []T, dims ...int) Array {
	return Over(dtype.Of[T](), elem.Bytes(data), dims...)
}

// FromScalar returns an array with no axes.
func FromScalar(s elem.Scalar) Array { return Over(s.DType, s.Bytes()) }

// RowMajor returns the strides of a dense array whose last axis varies fastest.
func RowMajor(dims []int) []int {
	strides := make([]int, len(dims))
	stride := 1
	for i := len(dims) - 1; i >= 0; i-- {
		strides[i] = stride
		stride *= dims[i]
	}
	return strides
}

// Count returns the product of dims.
func Count(dims []int) int {
	n := 1
	for _, d := range dims {
		n *= d
	}
	return n
}

// Len returns the number of elements.
func (a Array) Len() int { return Count(a.Dims) }

// IsDense reports whether the elements lie one after another in row-major order.
func (a Array) IsDense() bool {
	stride := 1
	for i := len(a.Dims) - 1; i >= 0; i-- {
		if a.Dims[i] != 1 && a.Strides[i] != stride {
			return a.Len() == 0
		}
		stride *= a.Dims[i]
	}
	return true
}

// Bytes returns the memory of a dense array.
func (a Array) Bytes() []byte {
	n, width := a.Len(), a.DType.Size()
	if n == 0 {
		return nil
	}
	return a.Data[a.Offset*width : (a.Offset+n)*width : (a.Offset+n)*width]
}

// At returns the element at a position in row-major order.
func (a Array) At(position int) elem.Scalar {
	return elem.ScalarFrom(a.DType, a.Data[a.offsetOf(position)*a.DType.Size():])
}

func (a Array) offsetOf(position int) int {
	offset := a.Offset
	for i := len(a.Dims) - 1; i >= 0; i-- {
		offset += position % a.Dims[i] * a.Strides[i]
		position /= a.Dims[i]
	}
	return offset
}

// Clone returns a dense copy.
func (a Array) Clone() (Array, error) {
	clone, err := New(a.DType, a.Dims...)
	if err == nil {
		Copy(clone, a)
		clone.Strings = a.Strings
	}
	return clone, err
}

// Dense returns a if it is dense, and otherwise a dense copy.
func (a Array) Dense() (Array, error) {
	if a.IsDense() {
		return a, nil
	}
	return a.Clone()
}

// Cast returns a dense array of converted values, which is a itself if nothing has to change.
func (a Array) Cast(to dtype.Type) (Array, error) {
	a, err := a.Dense()
	if err != nil || a.DType == to {
		return a, err
	}
	if a.DType == dtype.String || to == dtype.String {
		return Array{}, fmt.Errorf("%v cannot be cast to %v", a.DType, to)
	}
	result, err := New(to, a.Dims...)
	if err == nil {
		elem.Cast(to, a.DType)(result.Bytes(), a.Bytes(), nil, nil)
	}
	return result, err
}

// Values returns the elements in row-major order, converted to T. They may share memory with a.
func Values[T dtype.Element](a Array) ([]T, error) {
	a, err := a.Cast(dtype.Of[T]())
	if err != nil {
		return nil, err
	}
	return elem.As[T](a.Bytes()), nil
}

// Describe returns the type and sizes, as in "f32[2,3]".
func (a Array) Describe() string { return a.DType.String() + shape.FromInts(a.Dims).String() }
