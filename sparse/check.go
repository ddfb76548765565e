package sparse

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

var (
	axisNames  = [2]string{"row", "column"}
	unsignedOf = map[dtype.Type]dtype.Type{dtype.I32: dtype.U32, dtype.I64: dtype.U64}
)

// newMatrix checks what a user gave, which for each axis is as in pattern.indices.
func (b builder) newMatrix(f Format, s shape.Shape, values, rows, columns *ir.Value) Matrix {
	if len(s) != 2 {
		ir.Failf("the shape of a matrix has two sizes, but is %v", s)
	}
	checkValues(values)
	p := pattern{format: f, sizes: [2]shape.Size(s), count: values.Shape[0], indices: [2]*ir.Value{rows, columns}}
	for axis, size := range s {
		b.requireIndexable("the number of "+axisNames[axis]+"s", size)
	}
	if f == Diagonal {
		p.count = s[0].Min(s[1])
		return b.matrix(p, values)
	}
	compressedAxis, compressed := f.compressedAxis()
	for axis, v := range p.indices {
		if v.Rank() != 1 || v.DType != dtype.I32 && v.DType != dtype.I64 {
			ir.Failf("indices and pointers must be vectors of i32 or i64, not %v", v.Type)
		}
		if !compressed || axis != compressedAxis {
			p.count = b.Unify("the number of "+axisNames[axis]+" indices", p.count, v.Shape[0])
		}
	}
	b.requireIndexable("the number of nonzeros", p.count)
	var none shape.Size
	for axis, v := range p.indices {
		if compressed && axis == compressedAxis {
			b.Require("the number of "+axisNames[axis]+" pointers", v.Shape[0], ir.IsEqual, s[axis].Add(one))
			v = b.Conform(v, shape.Shape{s[axis].Add(one)})
			none = none.Add(b.checkPointers(axisNames[axis], v, p.count))
		} else {
			v = b.Conform(v, shape.Shape{p.count})
			none = none.Add(b.checkIndices(axisNames[axis], v, s[axis]))
		}
		p.indices[axis] = v
	}
	for axis, v := range p.indices {
		p.indices[axis] = b.narrowIndices(b.after(none, v))
	}
	return b.matrix(p, values)
}

func checkValues(v *ir.Value) {
	if v.Rank() != 1 && v.Rank() != 2 || !v.DType.IsFloat() && !v.DType.IsInt() {
		ir.Failf("the values must be numbers of shape [nnz] or [nnz,b], not %v", v.Type)
	}
}

func (b builder) requireIndexable(what string, size shape.Size) {
	b.Require(what, size, ir.IsAtLeast, zero)
	b.Require("the limit on "+what, shape.Fixed(math.MaxInt32), ir.IsAtLeast, size)
}

func (b builder) sizeLike(v *ir.Value, size shape.Size) *ir.Value {
	return b.Cast(b.Dim(size), v.DType)
}

// checkIndices compares without the sign, which puts a negative index above any size.
func (b builder) checkIndices(name string, indices *ir.Value, size shape.Size) (none shape.Size) {
	unsigned := b.Apply(ir.BitCast{To: unsignedOf[indices.DType]}, indices)
	return b.requireNone(name+" indices out of range", b.Binary(elem.GreaterEqual, unsigned, b.sizeLike(unsigned, size)))
}

func (b builder) checkPointers(name string, pointers *ir.Value, count shape.Size) (none shape.Size) {
	n := pointers.Shape[0].Sub(one)
	ends := b.Concat(0,
		b.Binary(elem.NotEqual, b.Narrow(pointers, 0, zero, one), b.Like(pointers, 0)),
		b.Binary(elem.NotEqual, b.Narrow(pointers, 0, n, one), b.sizeLike(pointers, count)))
	falls := b.Binary(elem.Less, b.Narrow(pointers, 0, one, n), b.Narrow(pointers, 0, zero, n))
	return b.requireNone("wrong ends of the "+name+" pointers (they run from 0 to the number of nonzeros)", ends).
		Add(b.requireNone(name+" pointers below the one before", falls))
}

// requireDistinct fails if two entries have one position. It returns what requireNone does.
func (b builder) requireDistinct(which string, sizes [2]shape.Size, at [2]*ir.Value) (none shape.Size) {
	offsets := b.offsets(sizes, at)
	sorted := b.Gather(offsets, b.Apply(ir.ArgSort{}, offsets), 0)
	return b.requireNone("duplicate entries in the "+which+" matrix", b.Binary(elem.Equal, sorted, b.previous(sorted, -1)))
}

// requireNone fails if any of a vector of bools is true: now if they are fixed, and otherwise in the run.
// Their number becomes a size, since it is sizes that a run checks and explains. That size is the result.
func (b builder) requireNone(what string, wrong *ir.Value) (none shape.Size) {
	none = b.countTrue(wrong)
	b.Require("the number of "+what, none, ir.IsEqual, zero)
	return none
}

func (b builder) countTrue(v *ir.Value) shape.Size {
	return b.Bind(b.settle(b.Reduce(elem.ReduceSum, b.Cast(v, dtype.I32), 0)))
}

// after returns a vector as it is, but as a value that nothing can read until the checks behind none have passed.
func (b builder) after(none shape.Size, v *ir.Value) *ir.Value {
	return b.Narrow(v, 0, none, v.Shape[0])
}
