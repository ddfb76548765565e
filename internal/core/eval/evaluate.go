package eval

import (
	"context"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// An evaluator computes single primitives. It fails with ir.Failf.
type evaluator struct {
	ctx   context.Context
	sizes *ir.Sizes
	work  int // since the context was last asked
}

// slab is the elements that are handled at a time, and the work between two looks at the context.
const slab = 1 << 14

func newEvaluator(ctx context.Context, sizes *ir.Sizes) *evaluator {
	return &evaluator{ctx: ctx, sizes: sizes}
}

func (e *evaluator) stopIfCancelled() { ir.Must(0, e.ctx.Err()) }

// spend counts work on so many elements, and now and then stops if the run is cancelled.
func (e *evaluator) spend(elements int) {
	if e.work += elements; e.work >= slab {
		e.work = 0
		e.stopIfCancelled()
	}
}

func (e *evaluator) allocate(t dtype.Type, dims []int) array.Array {
	return ir.Must(array.NewContext(e.ctx, t, dims...))
}

func (e *evaluator) copy(dst, src array.Array) {
	e.spend(dst.Len())
	ir.Must(0, array.CopyContext(e.ctx, dst, src))
}

// convert returns the elements of a, densely and as type t. They may share its memory.
func (e *evaluator) convert(a array.Array, t dtype.Type) array.Array {
	if a.DType == t && a.IsDense() {
		return a
	}
	out := e.allocate(t, a.Dims)
	e.convertInto(out, a)
	return out
}

func (e *evaluator) convertInto(out, a array.Array) {
	if out.DType == a.DType {
		e.copy(out, a)
	} else if out.Len() > 0 {
		e.elementwise(ir.Cast{To: out.DType}, out, []array.Array{a})
	}
}

// view returns the result of an operation if it is its operand's memory, seen another way.
func view(op ir.Op, dims []int, args []array.Array, sizes *ir.Sizes) (array.Array, bool) {
	if array.Count(dims) == 0 {
		return array.Array{}, false
	}
	switch op := op.(type) {
	case ir.Reshape:
		a := args[0]
		a.Dims, a.Strides = dims, array.RowMajor(dims)
		return a, args[0].IsDense()
	case ir.Broadcast:
		return args[0].Broadcast(dims), true
	case ir.Permute:
		return args[0].Permute(op.Order), true
	case ir.Slice:
		return args[0].Slice(op.Axis, sizes.Int(op.Start), dims[op.Axis], op.Step), true
	}
	return array.Array{}, false
}

func (e *evaluator) evaluate(op ir.Op, result ir.Type, args []array.Array) array.Array {
	dims := e.sizes.Dims(result)
	if array.Count(dims) == 0 {
		return array.Over(result.DType, nil, dims...)
	}
	if a, ok := view(op, dims, args, e.sizes); ok {
		return a
	}
	out := e.allocate(result.DType, dims)
	switch op := op.(type) {
	case ir.Dim:
		elem.As[int64](out.Data)[0] = int64(e.sizes.Int(op.Size))
	case ir.Reshape:
		e.copy(array.Over(out.DType, out.Data, args[0].Dims...), args[0])
	case ir.Iota:
		for i, positions := 0, elem.As[int64](out.Data); i < len(positions); i++ {
			positions[i] = int64(i)
			e.spend(1)
		}
	case ir.Elementwise:
		e.elementwise(op, out, args)
	case ir.Concat:
		e.concat(op, out, args)
	case ir.Pad:
		e.pad(e.sizes.Ints(op.Before), out, args[0], args[1])
	case ir.Gather:
		e.gather(op, out, args[0], args[1])
	case ir.Scatter:
		e.scatter(op, out, args[0], args[1], args[2])
	default:
		e.arithmetic(op, out, args)
	}
	return out
}

// elementwise goes slab by slab, so that a broadcast operand is never written out whole.
func (e *evaluator) elementwise(op ir.Elementwise, out array.Array, args []array.Array) {
	arrays := append([]array.Array{out}, args...)
	ir.Must(0, array.Slabs(e.ctx, slab, arrays, func(parts []array.Array) { mapSlab(op, parts[0], parts[1:]) }))
}

func mapSlab(op ir.Elementwise, out array.Array, args []array.Array) {
	var operands [3][]byte
	for i, arg := range args {
		operands[i] = ir.Must(arg.Dense()).Bytes()
	}
	var loop elem.Loop
	switch t := args[0].DType; op := op.(type) {
	case ir.Unary:
		loop = elem.Unary(op.Op, t)
	case ir.Binary:
		if elem.Divides(op.Op, t) {
			ir.Must(0, backend.Fault(elem.CheckDivisor(t, operands[1])))
		}
		loop = elem.Binary(op.Op, t)
	case ir.Select:
		loop = elem.Select(out.DType)
	case ir.Cast:
		loop = elem.Cast(op.To, t)
	case ir.BitCast:
		loop = elem.Copy
	default:
		ir.Failf("%v is not a primitive", op)
	}
	loop(out.Bytes(), operands[0], operands[1], operands[2])
}

// wide is the set of types in which sums are made: every element type fits in one of them.
type wide interface{ int64 | uint64 | float64 }

// arithmetic runs the operations that combine many elements.
func (e *evaluator) arithmetic(op ir.Op, out array.Array, args []array.Array) {
	t := out.DType
	if _, sorts := op.(ir.ArgSort); sorts {
		t = args[0].DType
	} else if reduce, ok := op.(ir.Reduce); ok && reduce.Op.IsIndex() {
		t = args[0].DType
	}
	var result array.Array
	switch {
	case t.IsFloat():
		result = calculator[float64]{e}.compute(op, out.Dims, args)
	case t.IsUnsigned(), t == dtype.Bool:
		result = calculator[uint64]{e}.compute(op, out.Dims, args)
	default:
		result = calculator[int64]{e}.compute(op, out.Dims, args)
	}
	e.convertInto(out, result)
}

// A calculator works on copies of the operands in a wide type.
type calculator[T wide] struct{ *evaluator }

func (c calculator[T]) compute(op ir.Op, dims []int, args []array.Array) array.Array {
	switch op := op.(type) {
	case ir.Reduce:
		return c.reduce(op, dims, args[0])
	case ir.Cumulative:
		return c.cumulative(op, args[0])
	case ir.ArgSort:
		return c.argSort(op, args[0])
	case ir.MatMul:
		return c.matMul(dims, args[0], args[1])
	case ir.Conv:
		return c.conv(op, dims, args[0], args[1])
	case ir.Pool:
		return c.pool(op, dims, args[0])
	}
	ir.Failf("%v is not a primitive", op)
	return array.Array{}
}

func (c calculator[T]) values(a array.Array) []T {
	return elem.As[T](c.convert(a, dtype.Of[T]()).Bytes())
}

func (c calculator[T]) zeros(dims []int) (array.Array, []T) {
	a := c.allocate(dtype.Of[T](), dims)
	return a, elem.As[T](a.Data)
}

func (c calculator[T]) scalar(s elem.Scalar) T { return c.values(array.FromScalar(s))[0] }
