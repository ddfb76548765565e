package rows

import (
	"math"
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// composite has rules for those that are common, or whose bodies are large. Others are followed through their bodies.
func (p *prover) composite(n *ir.Node, args []state) (s state, ok bool) {
	last := n.Results[0].Rank() - 1
	switch op := n.Op.(type) {
	case ir.Activation, ir.Softmax, ir.Normalize, ir.BlockMatMul:
		return ofFirst(args, last), true
	case ir.ConvTranspose, ir.Trees:
		return ofFirst(args, 1), true
	case ir.ByteProduct:
		column, _ := op.Axes(last + 1)
		return ofFirst(args, column), true
	}
	return s, false
}

// ofFirst is for an operation that keeps its first operand's axes below a limit, and mixes the others.
func ofFirst(args []state, limit int) state {
	s := plain(args[0])
	if s.kind == byRow && s.axis >= limit || !areShared(args[1:]) {
		return state{}
	}
	return s
}

func areShared(states []state) bool {
	return !slices.ContainsFunc(states, func(s state) bool { return s.kind != shared })
}

// plain returns the state of something that is computed from a value in an unknown way.
func plain(s state) state {
	if s.countsRows() {
		return state{}
	}
	s.integers = integers{}
	return s
}

// common is for operands whose elements meet position by position.
func common(args []state) state {
	for _, s := range args {
		if !plain(s).liesLike(plain(args[0])) {
			return state{}
		}
	}
	return plain(args[0])
}

// unless returns mixed if the rows lie along the given axis.
func (s state) unless(axis int) state {
	if s.kind == byRow && s.axis == axis {
		return state{}
	}
	return s
}

func (p *prover) primitive(n *ir.Node, args []state) state {
	switch op := n.Op.(type) {
	case ir.Constant, ir.Dim, ir.Iota:
		return p.leaf(n)
	case ir.Elementwise:
		return elementwise(n, args)
	case ir.Reshape:
		return p.reshape(args[0], n.Args[0].Shape, op.Shape)
	case ir.Broadcast:
		return p.broadcast(args[0], n.Args[0].Shape, op.Shape)
	case ir.Permute:
		s := args[0]
		if s.kind == byRow {
			s.axis = slices.Index(op.Order, s.axis)
		}
		return s
	case ir.Slice:
		if op == (ir.Slice{Axis: op.Axis, Count: n.Args[0].Shape[op.Axis], Step: 1}) {
			return args[0]
		}
		return p.unlessSized(n, args[0].unless(op.Axis))
	case ir.Concat:
		return common(args).unless(op.Axis)
	case ir.Pad:
		s := ofFirst(args, math.MaxInt)
		if s.kind == byRow && (op.Before[s.axis] != zero || op.After[s.axis] != zero) {
			return state{}
		}
		return p.unlessSized(n, s)
	case ir.Gather:
		return p.gather(n, op.Axis, args[0], args[1])
	case ir.Scatter:
		if args[1].kind != shared || !p.gather(n, op.Axis, args[0], args[1]).liesLike(plain(args[2])) {
			return state{}
		}
		return plain(args[0])
	case ir.Reduce:
		return reduce(n, op, plain(args[0]))
	case ir.Cumulative:
		return plain(args[0]).unless(op.Axis)
	case ir.ArgSort:
		return plain(args[0]).unless(op.Axis).within(zero, n.Args[0].Shape[op.Axis].Sub(one))
	case ir.Conv, ir.Pool:
		return p.unlessSized(n, ofFirst(args, 1))
	case ir.MatMul:
		last := n.Results[0].Rank() - 1
		if args[1].kind == shared {
			return ofFirst(args, last)
		}
		return common(args).unless(last).unless(last - 1)
	}
	return state{}
}

// unlessSized returns mixed if the number of rows is among a node's attributes.
func (p *prover) unlessSized(n *ir.Node, s state) state {
	if op, ok := n.Op.(ir.SizedOp); ok {
		op.MapSizes(func(size shape.Size) shape.Size {
			if p.mentions(size) {
				s = state{}
			}
			return size
		})
	}
	return s
}

func (p *prover) reshape(s state, from, to shape.Shape) state {
	if s.kind != byRow {
		return s
	}
	axis := slices.IndexFunc(to, p.mentions)
	if axis < 0 {
		return state{}
	}
	// All that lay before the batch must still do so.
	before, outside := from[:s.axis].Count().Mul(s.runs), to[:axis].Count()
	if s.axis, s.runs = axis, one; before != outside {
		each, _ := p.perRow(to[axis])
		if s.runs = before.Div(outside); s.runs.Mul(outside) != before || each.Div(s.runs).Mul(s.runs) != each {
			return state{}
		}
	}
	return s
}

func (p *prover) broadcast(s state, from, to shape.Shape) state {
	added := len(to) - len(from)
	switch axis := slices.IndexFunc(to, p.mentions); {
	case s.kind == shared && axis >= 0 && (axis < added || from[axis-added] == one):
		s.kind, s.axis, s.runs = byRow, axis, one
	case s.kind == byRow:
		if s.axis += added; to[s.axis] != from[s.axis-added] {
			return state{}
		}
	}
	return s
}

func (p *prover) gather(n *ir.Node, axis int, x, indices state) state {
	switch picked := n.Args[1].Rank(); {
	case x.kind == mixed || indices.kind == mixed:
	case indices.kind == shared:
		if x = x.unless(axis); x.kind == byRow && x.axis > axis {
			x.axis += picked - 1
		}
		return x
	case x.kind == shared && !indices.countsRows(), x.liesLike(along(axis)) && p.staysInRow(indices, n.Args[0].Shape[axis]):
		return state{byRow, axis + indices.axis, indices.runs, x.integers}
	}
	return state{}
}

func reduce(n *ir.Node, op ir.Reduce, s state) state {
	if s.kind == byRow {
		if s.axis = slices.Index(array.OtherAxes(n.Args[0].Rank(), op.Axes), s.axis); s.axis < 0 {
			return state{}
		}
	}
	if op.Op.IsIndex() {
		return s.within(zero, array.Pick(n.Args[0].Shape, op.Axes).Count().Sub(one))
	}
	return s
}
