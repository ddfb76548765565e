// Package shard splits, repeats and joins tensors for replicas of a model.
//
// Every function accepts any element type, counts a negative axis from the end, and returns new, contiguous memory.
// As in package tensor, an error is carried in the result.
package shard

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// A Cut divides an axis into equal parts. With several cuts, the parts are numbered with the first cut outermost.
type Cut struct{ Axis, Ways int }

// Shard cuts t and stacks the parts on a new first axis.
func Shard(t *tensor.Tensor, cuts ...Cut) *tensor.Tensor {
	return derive(t, func(whole array.Array) (array.Array, error) {
		parts, err := partsOf(whole, cuts)
		if err != nil {
			return parts, err
		}
		return copyAs(parts, append([]int{array.Count(parts.Dims[:len(cuts)])}, parts.Dims[len(cuts):]...))
	})
}

// Split is like [Shard], but returns the parts as a list.
func Split(t *tensor.Tensor, cuts ...Cut) ([]*tensor.Tensor, error) {
	stacked := Shard(t, cuts...)
	if err := stacked.Err(); err != nil {
		return nil, err
	}
	const headerBytes = 256 // what each part costs even if it is empty
	if err := array.CheckMemory(headerBytes * min(stacked.Dims()[0], 1<<(bits.UintSize-10))); err != nil {
		return nil, err
	}
	parts := make([]*tensor.Tensor, stacked.Dims()[0])
	for i := range parts {
		parts[i] = stacked.Index(0, i)
	}
	return parts, nil
}

// Unshard undoes [Shard] with the same cuts, whose axes are those of the result.
func Unshard(t *tensor.Tensor, cuts ...Cut) *tensor.Tensor {
	return derive(t, func(stacked array.Array) (array.Array, error) {
		if len(stacked.Dims) == 0 {
			return stacked, errors.New("a scalar has no axis of parts")
		}
		return join(stacked.DType, stacked.Dims[1:], stacked.Dims[0], stacked.Index, cuts)
	})
}

// Join undoes [Split] with the same cuts.
func Join(parts []*tensor.Tensor, cuts ...Cut) *tensor.Tensor {
	if len(parts) == 0 {
		return wrap(array.Array{}, errors.New("there are no parts to join"))
	}
	arrays := make([]array.Array, len(parts))
	for i, part := range parts {
		var err error
		if arrays[i], err = (*array.Handle)(part).Unwrap(); err != nil {
			return wrap(arrays[i], fmt.Errorf("part %d: %w", i, err))
		}
		if arrays[i].DType != arrays[0].DType || !slices.Equal(arrays[i].Dims, arrays[0].Dims) {
			return wrap(arrays[i], fmt.Errorf("part %d is %s, but part 0 is %s", i, arrays[i].Describe(), arrays[0].Describe()))
		}
	}
	return wrap(join(arrays[0].DType, arrays[0].Dims, len(parts), func(i int) array.Array { return arrays[i] }, cuts))
}

func join(t dtype.Type, partDims []int, count int, part func(int) array.Array, cuts []Cut) (array.Array, error) {
	dims, left := slices.Clone(partDims), count
	for _, cut := range cuts {
		axis, err := axisOf(dims, cut.Axis)
		if err != nil {
			return array.Array{}, err
		}
		if cut.Ways < 1 || left == 0 || left%cut.Ways != 0 {
			left = 0
			break
		}
		dims[axis], left = dims[axis]*cut.Ways, left/cut.Ways
	}
	if left != 1 {
		return array.Array{}, fmt.Errorf("there are %d parts, which the cuts %+v do not make", count, cuts)
	}
	whole, err := array.New(t, dims...)
	if err != nil || whole.Len() == 0 {
		return whole, err
	}
	places, err := partsOf(whole, cuts)
	if err != nil {
		return whole, err
	}
	for i, index := 0, make([]int, len(cuts)); i < count; i++ {
		place := places
		for _, position := range index {
			place = place.Index(position)
		}
		from, err := whole.Adopt(part(i))
		if err != nil {
			return whole, err
		}
		array.Copy(place, from)
		array.Next(index, places.Dims[:len(cuts)])
	}
	return whole, nil
}

// partsOf returns a view with a new leading axis for each cut.
func partsOf(a array.Array, cuts []Cut) (array.Array, error) {
	dims, strides := slices.Clone(a.Dims), a.Strides
	var ways, steps []int
	for _, cut := range cuts {
		axis, err := axisOf(dims, cut.Axis)
		if err != nil {
			return a, err
		}
		if cut.Ways < 1 || dims[axis]%cut.Ways != 0 {
			return a, fmt.Errorf("axis %d of %s cannot be cut evenly %d ways", cut.Axis, a.Describe(), cut.Ways)
		}
		dims[axis] /= cut.Ways
		ways, steps = append(ways, cut.Ways), append(steps, dims[axis]*strides[axis])
	}
	a.Dims, a.Strides = append(ways, dims...), append(steps, strides...)
	_, err := array.ByteSize(a.DType, a.Dims)
	return a, err
}

func axisOf(dims []int, axis int) (int, error) { return shape.FromInts(dims).Axis(axis) }

// copyAs returns the elements of a view, in row-major order, with other sizes.
func copyAs(view array.Array, dims []int) (array.Array, error) {
	dense, err := view.Clone()
	if err != nil {
		return dense, err
	}
	return dense.Reshape(dims...)
}

func wrap(a array.Array, err error) *tensor.Tensor { return (*tensor.Tensor)(array.Wrap(a, err)) }

func derive(t *tensor.Tensor, f func(array.Array) (array.Array, error)) *tensor.Tensor {
	a, err := (*array.Handle)(t).Unwrap()
	if err != nil {
		return wrap(a, err)
	}
	return wrap(f(a))
}
