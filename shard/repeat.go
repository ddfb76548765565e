package shard

import (
	"fmt"
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/tensor"
)

// Replicate stacks copies of t on a new axis, at the given position of the result.
func Replicate(t *tensor.Tensor, axis, times int) *tensor.Tensor {
	return derive(t, func(a array.Array) (array.Array, error) {
		axis, err := axisOf(make([]int, len(a.Dims)+1), axis)
		if err != nil {
			return a, err
		}
		return repeated(a, axis, times).Clone()
	})
}

// Repeat joins copies of t along one of its axes: a b becomes a b a b.
func Repeat(t *tensor.Tensor, axis, times int) *tensor.Tensor {
	return derive(t, func(a array.Array) (array.Array, error) {
		axis, err := axisOf(a.Dims, axis)
		if err != nil {
			return a, err
		}
		return merged(repeated(a, axis, times), axis)
	})
}

// Order says where [RepeatShards] puts the copies of shards a and b.
type Order uint8

// The orders.
const (
	Contiguous Order = iota // a b a b: each whole set of shards is together
	Strided                 // a a b b
)

// RepeatShards is [Shard], with each part repeated on the first axis.
func RepeatShards(t *tensor.Tensor, times int, order Order, cuts ...Cut) *tensor.Tensor {
	return derive(Shard(t, cuts...), func(a array.Array) (array.Array, error) {
		if order != Contiguous && order != Strided {
			return a, fmt.Errorf("%d is not an order of shards", order)
		}
		return merged(repeated(a, int(order), times), 0)
	})
}

// TensorParallelInput deals the samples on the first axis of t to replicas, of which each group of tp neighbours
// shares the weights and so needs the same sample. The result is [steps, replicas, ...].
func TensorParallelInput(t *tensor.Tensor, tp, replicas int) *tensor.Tensor {
	return derive(t, func(a array.Array) (array.Array, error) {
		if tp < 1 || replicas < 1 || replicas%tp != 0 {
			return a, fmt.Errorf("%d replicas cannot form groups of %d", replicas, tp)
		}
		groups := replicas / tp
		if len(a.Dims) == 0 || a.Dims[0]%groups != 0 {
			return a, fmt.Errorf("the samples of %s cannot be dealt evenly to %d groups", a.Describe(), groups)
		}
		return copyAs(repeated(a, 1, tp), append([]int{a.Dims[0] / groups, replicas}, a.Dims[1:]...))
	})
}

// Pad adds zeros at the end of an axis until it has the given length.
func Pad(t *tensor.Tensor, axis, length int) *tensor.Tensor {
	return derive(t, func(a array.Array) (array.Array, error) {
		axis, err := axisOf(a.Dims, axis)
		if err != nil {
			return a, err
		}
		if length < a.Dims[axis] {
			return a, fmt.Errorf("axis %d of %s is already longer than %d", axis, a.Describe(), length)
		}
		padded, err := array.New(a.DType, slices.Replace(slices.Clone(a.Dims), axis, axis+1, length)...)
		if err == nil {
			array.Copy(padded.Slice(axis, 0, a.Dims[axis], 1), a)
			padded.Strings = a.Strings
		}
		return padded, err
	})
}

// Squeeze removes those of the given axes, or of all axes if none is given, that have size 1.
func Squeeze(t *tensor.Tensor, axes ...int) *tensor.Tensor {
	return derive(t, func(a array.Array) (array.Array, error) {
		chosen := slices.Repeat([]bool{len(axes) == 0}, len(a.Dims))
		for _, axis := range axes {
			axis, err := axisOf(a.Dims, axis)
			if err != nil {
				return a, err
			}
			chosen[axis] = true
		}
		var dims []int
		for axis, n := range a.Dims {
			if n != 1 || !chosen[axis] {
				dims = append(dims, n)
			}
		}
		return copyAs(a, dims)
	})
}

// repeated returns a view with a new axis along which a repeats. Copying it refuses a negative number of times.
func repeated(a array.Array, axis, times int) array.Array {
	a.Dims, a.Strides = slices.Insert(slices.Clone(a.Dims), axis, times), slices.Insert(slices.Clone(a.Strides), axis, 0)
	return a
}

// merged returns a copy in which an axis and the next are one.
func merged(view array.Array, axis int) (array.Array, error) {
	return copyAs(view, slices.Replace(slices.Clone(view.Dims), axis, axis+2, view.Dims[axis]*view.Dims[axis+1]))
}
