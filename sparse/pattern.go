package sparse

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A pattern says where the nonzeros are. Its indices have been checked.
type pattern struct {
	format Format
	sizes  [2]shape.Size
	count  shape.Size
	// indices has an i32 vector for each axis: pointers for a compressed one, and otherwise each nonzero's position.
	// A diagonal has none.
	indices [2]*ir.Value
}

func (f Format) compressedAxis() (axis int, compressed bool) {
	if f == CSC {
		return 1, true
	}
	return 0, f == CSR
}

// matrix joins a pattern and its nonzeros.
func (b builder) matrix(p pattern, values *ir.Value) Matrix {
	checkValues(values)
	b.Require("the number of values", values.Shape[0], ir.IsEqual, p.count)
	return Matrix{b.draft, p, b.Conform(values, slices.Concat(shape.Shape{p.count}, values.Shape[1:]))}
}

// coordinates returns the row and the column of each nonzero.
func (b builder) coordinates(p pattern) [2]*ir.Value {
	if p.format == Diagonal {
		positions := b.narrowIndices(b.Iota(p.count))
		return [2]*ir.Value{positions, positions}
	}
	if axis, compressed := p.format.compressedAxis(); compressed {
		p.indices[axis] = b.settle(b.Owners(p.indices[axis], p.count))
	}
	return p.indices
}

func (b builder) narrowIndices(v *ir.Value) *ir.Value { return b.settle(b.Cast(v, dtype.I32)) }

// offsets returns the i64 position of each entry in a dense, row-major matrix.
func (b builder) offsets(sizes [2]shape.Size, at [2]*ir.Value) *ir.Value {
	return b.Add(b.Mul(b.Cast(at[0], dtype.I64), b.Dim(sizes[1])), b.Cast(at[1], dtype.I64))
}

func (b builder) convert(m Matrix, to Format) Matrix {
	if to > Diagonal {
		ir.Failf("%v is not a format", to)
	}
	if to == m.format {
		return m
	}
	at := b.coordinates(m.pattern)
	if to == Diagonal {
		none := b.requireNone("entries off the diagonal", b.Binary(elem.NotEqual, at[0], at[1]))
		length := m.sizes[0].Min(m.sizes[1])
		return b.matrix(pattern{format: to, sizes: m.sizes, count: length}, b.sum(length, b.after(none, at[0]), m.values))
	}
	if axis, compressed := to.compressedAxis(); compressed {
		if m.format != Diagonal {
			order := b.settle(b.Apply(ir.ArgSort{}, at[axis]))
			at[1-axis], m.values = b.settle(b.Gather(at[1-axis], order, 0)), b.Gather(m.values, order, 0)
		}
		at[axis] = b.pointersTo(b.Tally(m.sizes[axis], at[axis]))
	}
	m.format, m.indices = to, at
	return m
}

// pointersTo returns where each of some runs with the given lengths starts, and then where the last one ends.
func (b builder) pointersTo(lengths *ir.Value) *ir.Value {
	return b.settle(b.Apply(ir.Cumulative{Op: elem.Add}, b.prepend(0, lengths)))
}

func (b builder) prepend(x float64, v *ir.Value) *ir.Value {
	return b.Pad(v, shape.Shape{one}, shape.Shape{zero}, b.Like(v, x))
}

// previous returns the element before each one of a vector, and for the first the given number.
func (b builder) previous(v *ir.Value, first float64) *ir.Value {
	return b.Narrow(b.prepend(first, v), 0, zero, v.Shape[0])
}

// sum adds up the terms at each of size positions. It rounds a 16-bit float once, at the end.
func (b builder) sum(size shape.Size, positions, terms *ir.Value) *ir.Value {
	return b.Cast(b.SumInto(size, positions, b.widen(terms), 0), terms.DType)
}

func (b builder) widen(v *ir.Value) *ir.Value { return b.Cast(v, elem.Computed(v.DType)) }
