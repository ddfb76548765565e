package array

import "slices"

// Reshape returns the elements of a, in order, with other sizes. It copies unless a is dense.
func (a Array) Reshape(dims ...int) (Array, error) {
	a, err := a.Dense()
	if err != nil {
		return Array{}, err
	}
	a.Data, a.Offset, a.Dims, a.Strides = a.Bytes(), 0, slices.Clone(dims), RowMajor(dims)
	return a, nil
}

// Permute returns a view whose axis i is axis order[i] of a.
func (a Array) Permute(order []int) Array {
	a.Dims, a.Strides = Pick(a.Dims, order), Pick(a.Strides, order)
	return a
}

// Slice returns a view of count positions on an axis: start, start+step, and so on.
func (a Array) Slice(axis, start, count, step int) Array {
	a.Dims, a.Strides = slices.Clone(a.Dims), slices.Clone(a.Strides)
	a.Offset += start * a.Strides[axis]
	a.Dims[axis] = count
	a.Strides[axis] *= step
	return a
}

// Broadcast returns a view that repeats a along new leading axes and along its axes of size 1.
func (a Array) Broadcast(dims []int) Array {
	strides := make([]int, len(dims))
	for i, n := range a.Dims {
		if n != 1 {
			strides[len(dims)-len(a.Dims)+i] = a.Strides[i]
		}
	}
	a.Dims, a.Strides = slices.Clone(dims), strides
	return a
}

// Pick returns the items at the given positions.
func Pick[S ~[]T, T any](items S, positions []int) S {
	picked := make(S, len(positions))
	for i, p := range positions {
		picked[i] = items[p]
	}
	return picked
}

// Axes returns 0, 1, ... rank-1.
func Axes(rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

// OtherAxes returns, in order, the axes below rank that are not listed.
func OtherAxes(rank int, axes []int) []int {
	return slices.DeleteFunc(Axes(rank), func(axis int) bool { return slices.Contains(axes, axis) })
}

// IsPermutation reports whether order lists each axis below rank once.
func IsPermutation(order []int, rank int) bool {
	return len(order) == rank && len(OtherAxes(rank, order)) == 0
}

// Next advances index to the following position within dims, in row-major order, and reports whether there is one.
func Next(index, dims []int) bool {
	for i := len(dims) - 1; i >= 0; i-- {
		if index[i]++; index[i] < dims[i] {
			return true
		}
		index[i] = 0
	}
	return false
}
