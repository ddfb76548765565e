package ref

import (
	"context"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/elem"
	"github.com/kn/kn/internal/ir"
)

// An evaluator computes single primitives. It fails with ir.Failf.
type evaluator struct {
	ctx   context.Context
	sizes *ir.Sizes
}

func (e evaluator) stopIfCancelled() { ir.Must(0, e.ctx.Err()) }

func (e evaluator) evaluate(op ir.Op, result ir.Type, args []array.Array) array.Array {
	dims := e.sizes.Dims(result)
	if array.Count(dims) == 0 {
		return array.Over(result.DType, nil, dims...)
	}
	switch op := op.(type) {
	case ir.Dim:
		return array.Of([]int64{int64(e.sizes.Int(op.Size))})
	case ir.Reshape:
		return ir.Must(args[0].Reshape(dims...))
	case ir.Broadcast:
		return args[0].Broadcast(dims)
	case ir.Permute:
		return args[0].Permute(op.Order)
	case ir.Slice:
		return args[0].Slice(op.Axis, e.sizes.Int(op.Start), dims[op.Axis], op.Step)
	}
	out := ir.Must(array.New(result.DType, dims...))
	switch op := op.(type) {
	case ir.Iota:
		for i, positions := 0, elem.As[int64](out.Data); i < len(positions); i++ {
			positions[i] = int64(i)
		}
	case ir.Elementwise:
		elementwise(op, out, args)
	case ir.Concat:
		concat(op, out, args)
	case ir.Pad:
		pad(e.sizes.Ints(op.Before), out, args[0], args[1])
	case ir.Gather:
		gather(op, out, args[0], args[1])
	case ir.Scatter:
		scatter(op, out, args[0], args[1], args[2])
	default:
		e.arithmetic(op, out, args)
	}
	return out
}

// elementwise goes slab by slab, so that a broadcast operand is never written out whole.
func elementwise(op ir.Elementwise, out array.Array, args []array.Array) {
	const slab = 1 << 14
	if axis := slices.IndexFunc(out.Dims, func(n int) bool { return n > 1 }); out.Len() > slab {
		for start, step := 0, max(1, slab/(out.Len()/out.Dims[axis])); start < out.Dims[axis]; start += step {
			count, parts := min(step, out.Dims[axis]-start), make([]array.Array, len(args))
			for i, arg := range args {
				parts[i] = arg.Slice(axis, start, count, 1)
			}
			elementwise(op, out.Slice(axis, start, count, 1), parts)
		}
		return
	}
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
func (e evaluator) arithmetic(op ir.Op, out array.Array, args []array.Array) {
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
	array.Copy(out, ir.Must(result.Cast(out.DType)))
}

// A calculator works on copies of the operands in a wide type.
type calculator[T wide] struct{ evaluator }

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

func (calculator[T]) values(a array.Array) []T { return ir.Must(array.Values[T](a)) }

func (calculator[T]) zeros(dims []int) (array.Array, []T) {
	a := ir.Must(array.New(dtype.Of[T](), dims...))
	return a, elem.As[T](a.Data)
}

func (c calculator[T]) scalar(s elem.Scalar) T { return c.values(array.FromScalar(s))[0] }
