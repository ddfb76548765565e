package passes

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// Simplify folds constants, and applies local rules whose results are exact, or as exact as what they replace.
// They share a pass because each makes work for the other.
func Simplify(g *ir.Graph, target *Target) *ir.Graph {
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		if len(old.Results) != 1 {
			return nil
		}
		return just(simplifier{&r.Builder, target}.apply(old.Op, args...))
	})
}

// A simplifier builds nodes in their simplest form, given operands that are in theirs.
type simplifier struct {
	b      *ir.Builder
	target *Target
}

func (s simplifier) apply(op ir.Op, args ...*ir.Value) *ir.Value {
	v := s.b.Apply(op, args...)
	if simpler := s.rule(v.Node); simpler != nil {
		return s.b.Conform(simpler, v.Shape)
	}
	if constant := s.fold(v.Node); constant != nil {
		return constant
	}
	return v
}

// again simplifies a value that the plain builder has just made from simplified ones.
func (s simplifier) again(v, operand *ir.Value) *ir.Value {
	if v == operand {
		return v
	}
	return s.apply(v.Node.Op, v.Node.Args...)
}

func (s simplifier) reshape(x *ir.Value, to shape.Shape) *ir.Value {
	return s.apply(ir.Reshape{Shape: to}, x)
}

func (s simplifier) broadcast(x *ir.Value, to shape.Shape) *ir.Value {
	return s.again(loosely(s.b, x, to), x)
}

func (s simplifier) rule(n *ir.Node) *ir.Value {
	switch op := n.Op.(type) {
	case ir.Reshape, ir.Broadcast, ir.Permute, ir.Slice:
		return s.view(n)
	case ir.Elementwise:
		if v := s.identity(n); v != nil {
			return v
		}
		return s.beforeBroadcast(n)
	case ir.Dim:
		if _, fixed := op.Size.Int(); fixed {
			return s.b.Dim(op.Size)
		}
	case ir.Concat:
		return s.concat(op, n.Args)
	case ir.Gather:
		return s.gatherOne(op, n)
	case ir.Reduce:
		if len(op.Axes) == 0 && !op.Op.IsIndex() {
			return n.Args[0]
		}
	case ir.MatMul:
		return s.sharedMatrix(op, n.Args[0], n.Args[1])
	case ir.Attention:
		return s.groupedHeads(n)
	case ir.Conv:
		return s.padIntoConv(op, n.Args[0], n.Args[1])
	}
	return nil
}

// beforeBroadcast computes on the operands of broadcasts, where all of them repeat along some axis.
func (s simplifier) beforeBroadcast(n *ir.Node) *ir.Value {
	result := n.Results[0]
	needed := ir.WithRank(nil, result.Rank())
	for _, arg := range n.Args {
		for axis, size := range ir.WithRank(unbroadcast(arg).Shape, arg.Rank()) {
			if size != one {
				needed[axis] = result.Shape[axis]
			}
		}
	}
	// A fault in an element that an empty broadcast drops must not fail the run.
	if needed.Equal(result.Shape) || n.MayFault() && elements(result) <= 0 {
		return nil
	}
	args := make([]*ir.Value, len(n.Args))
	for i, arg := range n.Args {
		args[i] = s.broadcast(unbroadcast(arg), needed)
	}
	return s.broadcast(s.apply(n.Op, args...), result.Shape)
}

func (s simplifier) concat(op ir.Concat, parts []*ir.Value) *ir.Value {
	filled := slices.DeleteFunc(slices.Clone(parts), func(v *ir.Value) bool { return v.Shape[op.Axis] == zero })
	switch {
	case len(filled) == 1:
		return filled[0]
	case len(filled) > 1 && len(filled) < len(parts):
		return s.apply(op, filled...)
	}
	return nil
}

// gatherOne turns the gather of one position, known to exist, into a view.
func (s simplifier) gatherOne(op ir.Gather, n *ir.Node) *ir.Value {
	x, size := n.Args[0], n.Args[0].Shape[op.Axis]
	index, uniform := n.Args[1].Uniform()
	if !uniform || elements(n.Args[1]) != 1 || int64(int32(index.Int())) != index.Int() {
		return nil
	}
	position := shape.Fixed(int(index.Int()))
	if index.Int() < 0 {
		position = position.Add(size)
	}
	if !position.AtLeast(zero) || !size.AtLeast(position.Add(one)) {
		return nil
	}
	return s.reshape(s.apply(ir.Slice{Axis: op.Axis, Start: position, Count: one, Step: 1}, x), n.Results[0].Shape)
}

// sharedMatrix finds a second operand that is one matrix for the whole batch, which a backend can pack once.
func (s simplifier) sharedMatrix(op ir.MatMul, x, y *ir.Value) *ir.Value {
	source := unbroadcast(y)
	sizes, batchRank := ir.WithRank(source.Shape, y.Rank()), y.Rank()-2
	if batchRank == 0 || sizes[:batchRank].Count() != one {
		return nil
	}
	return s.apply(op, x, s.broadcast(s.reshape(source, sizes[batchRank:]), y.Shape[batchRank:]))
}

// padIntoConv makes zeros that were added around an image the convolution's own padding.
func (s simplifier) padIntoConv(op ir.Conv, x, filters *ir.Value) *ir.Value {
	pad, ok := opOf[ir.Pad](x)
	if !ok || !isNumber(x.Node.Args[1], 0) {
		return nil
	}
	if none := make(shape.Shape, 2); !pad.Before[:2].Equal(none) || !pad.After[:2].Equal(none) {
		return nil
	}
	op.Window.Before, op.Window.After = slices.Clone(op.Window.Before), slices.Clone(op.Window.After)
	for i := range op.Window.Kernel {
		op.Window.Before[i] = op.Window.Before[i].Add(pad.Before[2+i])
		op.Window.After[i] = op.Window.After[i].Add(pad.After[2+i])
	}
	s.b.Source = x.Node.Source.Join(s.b.Source)
	return s.b.Apply(op, x.Node.Args[0], filters)
}
