package tensor

import (
	"fmt"
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/shape"
)

// Reshape returns the same elements with other sizes, one of which may be -1 for "the rest".
// The result is a view if t is contiguous, and else a copy.
func (t *Tensor) Reshape(dims ...int) *Tensor {
	return t.derive(func(a array.Array) (array.Array, error) { return reshape(a, dims) })
}

func reshape(a array.Array, dims []int) (array.Array, error) {
	resolved := slices.Clone(dims)
	rest := slices.Index(dims, -1)
	if rest >= 0 {
		resolved[rest] = 1
	}
	if _, err := array.ByteSize(a.DType, resolved); err != nil {
		return a, err
	}
	if known := array.Count(resolved); rest >= 0 && known > 0 {
		resolved[rest] = a.Len() / known
	}
	if array.Count(resolved) != a.Len() {
		return a, fmt.Errorf("%d elements do not fit shape %v", a.Len(), shape.FromInts(dims))
	}
	return a.Reshape(resolved...)
}

// Permute returns a view whose axis i is axis order[i] of t. Permute(1, 0) transposes a matrix.
func (t *Tensor) Permute(order ...int) *Tensor {
	return t.derive(func(a array.Array) (array.Array, error) {
		axes := make([]int, len(order))
		for i, axis := range order {
			var err error
			if axes[i], err = shape.FromInts(a.Dims).Axis(axis); err != nil {
				return a, err
			}
		}
		if !array.IsPermutation(axes, len(a.Dims)) {
			return a, fmt.Errorf("%v does not list each axis of %s once", order, a.Describe())
		}
		return a.Permute(axes), nil
	})
}

// Slice returns a view of the positions start, start+step, ... below stop on one axis.
// As with Go slices, and unlike graph.Graph.Slice, 0 <= start <= stop <= the size of the axis.
// The step is at least 1; see [Tensor.Flip].
func (t *Tensor) Slice(axis, start, stop, step int) *Tensor {
	return t.along(axis, func(a array.Array, axis int) (array.Array, error) {
		if start < 0 || stop < start || stop > a.Dims[axis] || step < 1 {
			return a, fmt.Errorf("cannot slice axis %d of %s from %d to %d by %d", axis, a.Describe(), start, stop, step)
		}
		step := min(step, stop-start+1)
		return a.Slice(axis, start, (stop-start+step-1)/step, step), nil
	})
}

// Index returns a view of one position on an axis, without that axis.
func (t *Tensor) Index(axis, position int) *Tensor {
	return t.along(axis, func(a array.Array, axis int) (array.Array, error) {
		if position < 0 || position >= a.Dims[axis] {
			return a, fmt.Errorf("index %d is out of range for axis %d of %s", position, axis, a.Describe())
		}
		order := append([]int{axis}, array.OtherAxes(len(a.Dims), []int{axis})...)
		return a.Permute(order).Index(position), nil
	})
}

// Flip returns a view with one axis reversed.
func (t *Tensor) Flip(axis int) *Tensor {
	return t.along(axis, func(a array.Array, axis int) (array.Array, error) {
		return a.Slice(axis, max(a.Dims[axis]-1, 0), a.Dims[axis], -1), nil
	})
}

// Broadcast returns a view that repeats t along new leading axes and along its axes of size 1.
func (t *Tensor) Broadcast(dims ...int) *Tensor {
	return t.derive(func(a array.Array) (array.Array, error) {
		if _, err := array.ByteSize(a.DType, dims); err != nil {
			return a, err
		}
		for i, n := range a.Dims {
			if j := len(dims) - len(a.Dims) + i; j < 0 || n != 1 && n != dims[j] {
				return a, fmt.Errorf("cannot broadcast %s to %v", a.Describe(), shape.FromInts(dims))
			}
		}
		return a.Broadcast(dims), nil
	})
}

func (t *Tensor) along(axis int, f func(array.Array, int) (array.Array, error)) *Tensor {
	return t.derive(func(a array.Array) (array.Array, error) {
		axis, err := shape.FromInts(a.Dims).Axis(axis)
		if err != nil {
			return a, err
		}
		return f(a, axis)
	})
}
