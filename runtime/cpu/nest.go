package cpu

import (
	"slices"

	"github.com/kn/kn/internal/core/array"
)

// A nest is loops, outermost first, that step through several tensors together. It has at least one loop.
type nest struct {
	dims    []int
	strides [][]int // by tensor, then by loop
	offsets []int
}

// newNest loops over the given axes of tensors that have the same sizes on them. It merges loops where it can.
func newNest(axes []int, tensors ...tensor) nest {
	n := nest{dims: make([]int, 1, len(axes)+1), strides: make([][]int, len(tensors)), offsets: make([]int, len(tensors))}
	n.dims[0] = 1
	storage := make([]int, len(tensors)*cap(n.dims))
	for i, t := range tensors {
		n.strides[i], n.offsets[i] = storage[i*cap(n.dims):][:1:cap(n.dims)], t.Offset
	}
	for _, axis := range axes {
		size, last := tensors[0].Dims[axis], len(n.dims)-1
		if size == 1 {
			continue
		}
		merges := true
		for i, t := range tensors {
			merges = merges && (n.dims[last] == 1 || n.strides[i][last] == size*t.Strides[axis])
		}
		if merges {
			n.dims[last] *= size
		} else {
			n.dims = append(n.dims, size)
		}
		for i, t := range tensors {
			n.strides[i] = append(n.strides[i][:len(n.dims)-1], t.Strides[axis])
		}
	}
	return n
}

// memoryOrder returns the given axes of t from the largest stride to the smallest.
func memoryOrder(t tensor, axes []int) []int {
	magnitude := func(axis int) int { return max(t.Strides[axis], -t.Strides[axis]) }
	axes = slices.Clone(axes)
	slices.SortStableFunc(axes, func(a, b int) int { return magnitude(b) - magnitude(a) })
	return axes
}

func (n *nest) count() int { return array.Count(n.dims) }

// inner returns the size of the innermost loop, and step one tensor's stride in it.
func (n *nest) inner() int { return n.dims[len(n.dims)-1] }

func (n *nest) step(tensor int) int { return n.strides[tensor][len(n.dims)-1] }

// at returns where one tensor is at the given turn of the loops.
func (n *nest) at(tensor, position int) int {
	offset, strides := n.offsets[tensor], n.strides[tensor]
	for loop := len(n.dims) - 1; loop > 0; loop-- {
		offset += position % n.dims[loop] * strides[loop]
		position /= n.dims[loop]
	}
	return offset + position*strides[0]
}

// runFrom returns how many turns from a position, up to end, stay within the innermost loop.
func (n *nest) runFrom(position, end int) int {
	if len(n.dims) == 1 {
		return end - position
	}
	return min(end-position, n.inner()-position%n.inner())
}

// fill lists where one tensor is at each turn from first on.
func (n *nest) fill(offsets []int, tensor, first int) {
	step := n.step(tensor)
	for i := 0; i < len(offsets); {
		offset := n.at(tensor, first+i)
		for range n.runFrom(first+i, first+len(offsets)) {
			offsets[i] = offset
			i, offset = i+1, offset+step
		}
	}
}

// removeInner takes the innermost loop out of n, and returns its size and strides.
func (n *nest) removeInner() (size int, strides []int) {
	last := len(n.dims) - 1
	size, strides = n.inner(), make([]int, len(n.strides))
	for i := range strides {
		strides[i], n.strides[i] = n.step(i), n.strides[i][:max(last, 1)]
	}
	if n.dims = n.dims[:max(last, 1)]; last == 0 {
		n.dims[0] = 1
	}
	return size, strides
}

// moveInward makes a loop the innermost.
func (n *nest) moveInward(loop int) {
	for _, list := range append(slices.Clip(n.strides), n.dims) {
		moved := list[loop]
		copy(list[loop:], list[loop+1:])
		list[len(list)-1] = moved
	}
}
