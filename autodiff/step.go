package autodiff

import (
	"errors"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A step takes the gradients of one node's results back to its operands.
type step struct {
	*ir.Builder
	node     *ir.Node
	operands []*ir.Value // see tape.operands
	seeds    []*ir.Value // the gradients of the results, of which at least one is not nil
	isActive func(*ir.Value) bool
}

// A rule returns the gradient of one operand of a node that has one result, from the gradient g of that result.
type rule func(operand int, g *ir.Value) *ir.Value

// differentiate returns the gradients of the operands.
func (s step) differentiate() []*ir.Value {
	switch op := s.node.Op.(type) {
	case stop:
		return nil
	case ir.Unary:
		return s.apply(func(_ int, g *ir.Value) *ir.Value { return s.unary(op.Op, g) })
	case ir.Binary:
		return s.apply(func(i int, g *ir.Value) *ir.Value { return s.binary(op.Op, i, g) })
	case ir.Select:
		return s.apply(func(i int, g *ir.Value) *ir.Value { return s.keep(s.arg(0), i == 1, g) })
	case ir.Cast:
		return s.seeds
	case ir.BitCast:
		if op.To == s.node.Args[0].DType {
			return s.seeds
		}
		return nil
	case ir.Reshape:
		return s.apply(func(_ int, g *ir.Value) *ir.Value { return s.Reshape(g, s.node.Args[0].Shape) })
	case ir.Permute:
		return s.apply(func(_ int, g *ir.Value) *ir.Value { return s.Permute(g, ir.InverseOrder(op.Order)...) })
	case ir.Broadcast:
		return s.apply(s.broadcast(op))
	case ir.Slice:
		return s.apply(s.slice(op))
	case ir.Concat:
		return s.concat(op)
	case ir.Pad:
		return s.apply(s.pad(op))
	case ir.Gather:
		return s.apply(s.gather(op))
	case ir.Scatter:
		return s.apply(s.scatter(op))
	case ir.Reduce:
		return s.apply(s.reduce(op))
	case ir.Cumulative:
		return s.apply(s.cumulative(op))
	case ir.MatMul:
		return s.apply(s.matMul)
	case ir.Conv:
		return s.apply(s.conv(op))
	case ir.Pool:
		return s.through(func(args []*ir.Value) []*ir.Value { return []*ir.Value{s.pool(op, widen(s.Builder, args[0]))} })
	case ir.Softmax:
		return s.apply(s.softmax(op))
	case ir.Attention:
		return s.through(func(args []*ir.Value) []*ir.Value { return []*ir.Value{s.attention(op, args)} })
	case ir.If:
		return s.branches(op)
	case ir.Composite:
		return s.through(func(args []*ir.Value) []*ir.Value { return op.Body(s.Builder, args) })
	}
	s.unsupported()
	return nil
}

func (s step) unsupported() {
	ir.Failf("%w: no gradient can pass through the %s of %v", errors.ErrUnsupported, ir.Name(s.node.Op), s.node.Source)
}

func (s step) apply(r rule) []*ir.Value {
	gradients := make([]*ir.Value, len(s.operands))
	for i, v := range s.operands {
		if s.isActive(v) {
			gradients[i] = r(i, s.seeds[0])
		}
	}
	return gradients
}

// through differentiates another way to compute the node's results.
func (s step) through(body func(args []*ir.Value) []*ir.Value) []*ir.Value {
	// Each operand gets a value of its own, so that they count as independent even if one is made from another.
	params := each(s.node.Args, func(v *ir.Value) *ir.Value { return s.Apply(ir.Reshape{Shape: v.Shape}, v) })
	var wrt []*ir.Value
	var positions []int
	for i, v := range s.operands {
		if s.isActive(v) {
			if i < len(params) {
				v = params[i]
			}
			wrt, positions = append(wrt, v), append(positions, i)
		}
	}
	gradients := make([]*ir.Value, len(s.operands))
	for i, gradient := range backward(s.Builder, params[0].ID, body(params), s.seeds, wrt) {
		gradients[positions[i]] = gradient
	}
	return gradients
}

// branches builds an If on the same condition. The branch that was taken runs again, followed by its gradient.
func (s step) branches(op ir.If) []*ir.Value {
	trace := func(branch *ir.Graph) *ir.Region {
		return s.Trace(nil, func([]*ir.Value) (results []*ir.Value) {
			for i, gradient := range s.through(func(args []*ir.Value) []*ir.Value { return s.Call(branch, args[1:]) }) {
				if s.isActive(s.operands[i]) {
					results = append(results, orZeros(s.Builder, gradient, s.operands[i]))
				}
			}
			return results
		})
	}
	results := s.If(s.node.Args[0], trace(op.Then), trace(op.Else))
	return s.apply(func(int, *ir.Value) (next *ir.Value) {
		next, results = results[0], results[1:]
		return next
	})
}

// arg returns an operand in the type that arithmetic on it is done in.
func (s step) arg(i int) *ir.Value { return widen(s.Builder, s.node.Args[i]) }

// result is like arg, for the node's one result.
func (s step) result() *ir.Value { return widen(s.Builder, s.node.Results[0]) }

// keep returns g where the condition is as wanted, and elsewhere 0, even if g is not finite there.
func (s step) keep(condition *ir.Value, wanted bool, g *ir.Value) *ir.Value {
	if wanted {
		return s.Select(condition, g, s.Like(g, 0))
	}
	return s.Select(condition, s.Like(g, 0), g)
}

func (s step) is(x *ir.Value, number float64) *ir.Value {
	return s.Binary(elem.Equal, x, s.Like(x, number))
}

func (s step) neg(x *ir.Value) *ir.Value { return s.Unary(elem.Neg, x) }

// padAxis adds copies of a number to the ends of one axis.
func (s step) padAxis(x *ir.Value, axis int, before, after shape.Size, number float64) *ir.Value {
	if before == zero && after == zero {
		return x
	}
	op := ir.Pad{Before: make(shape.Shape, x.Rank()), After: make(shape.Shape, x.Rank())}
	op.Before[x.Axis(axis)], op.After[x.Axis(axis)] = before, after
	return s.Apply(op, x, s.Like(x, number))
}
