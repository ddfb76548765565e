package eval

import (
	"cmp"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// axesLast returns the order of axes that moves the given ones to the end.
func axesLast(a array.Array, axes ...int) []int {
	return append(array.OtherAxes(len(a.Dims), axes), axes...)
}

func combiner[T wide](op elem.BinaryOp) func(T, T) T {
	switch op {
	case elem.Add:
		return func(x, y T) T { return x + y }
	case elem.Mul:
		return func(x, y T) T { return x * y }
	case elem.Min:
		return elem.Lesser[T]
	default:
		return elem.Larger[T]
	}
}

func (c calculator[T]) reduce(op ir.Reduce, dims []int, x array.Array) array.Array {
	rows := c.values(x.Permute(axesLast(x, op.Axes...)))
	n := array.Count(array.Pick(x.Dims, op.Axes))
	if op.Op.IsIndex() {
		out := c.allocate(dtype.I64, dims)
		for i := range out.Len() {
			elem.As[int64](out.Data)[i] = int64(c.extreme(rows[i*n:][:n], op.Op == elem.ArgMax))
		}
		return out
	}
	combine, identity := combiner[T](elem.Add), T(0)
	switch op.Op {
	case elem.ReduceProd:
		combine, identity = combiner[T](elem.Mul), 1
	case elem.ReduceMin:
		combine, identity = combiner[T](elem.Min), c.scalar(elem.Highest(x.DType))
	case elem.ReduceMax:
		combine, identity = combiner[T](elem.Max), c.scalar(elem.Lowest(x.DType))
	}
	out, results := c.zeros(dims)
	for i := range results {
		results[i] = identity
		for _, v := range rows[i*n:][:n] {
			results[i] = combine(results[i], v)
			c.spend(1)
		}
		c.spend(1)
		if op.Op == elem.ReduceMean && (n > 0 || x.DType.IsFloat()) {
			results[i] /= T(n)
		}
	}
	return out
}

func isNaN[T wide](x T) bool { return x != x }

// extreme returns the position of the first NaN, or else of the first largest or smallest element.
func (c calculator[T]) extreme(row []T, largest bool) int {
	best := 0
	for i, v := range row {
		if c.spend(1); isNaN(v) {
			return i
		}
		if largest && v > row[best] || !largest && v < row[best] {
			best = i
		}
	}
	return best
}

func (c calculator[T]) cumulative(op ir.Cumulative, x array.Array) array.Array {
	order := axesLast(x, op.Axis)
	out, results := c.zeros(x.Permute(order).Dims)
	c.convertInto(out, x.Permute(order))
	combine := combiner[T](op.Op)
	for row := range slices.Chunk(results, x.Dims[op.Axis]) {
		for i := 1; i < len(row); i++ {
			row[i] = combine(row[i-1], row[i])
			c.spend(1)
		}
	}
	return out.Permute(ir.InverseOrder(order))
}

func (c calculator[T]) argSort(op ir.ArgSort, x array.Array) array.Array {
	order, n := axesLast(x, op.Axis), x.Dims[op.Axis]
	keys := c.values(x.Permute(order))
	out := c.allocate(dtype.I64, x.Permute(order).Dims)
	for positions := range slices.Chunk(elem.As[int64](out.Data), n) {
		for i := range positions {
			positions[i] = int64(i)
			c.spend(1)
		}
		slices.SortStableFunc(positions, func(i, j int64) int {
			c.spend(1)
			// cmp.Compare puts NaN lowest, so reversing it puts NaN last.
			if op.Descending || isNaN(keys[i]) || isNaN(keys[j]) {
				return cmp.Compare(keys[j], keys[i])
			}
			return cmp.Compare(keys[i], keys[j])
		})
		keys = keys[n:]
	}
	return out.Permute(ir.InverseOrder(order))
}
