package passes

import (
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// An affine is x*scale + shift, for constants before their broadcast. A nil scale is 1 and a nil shift is 0.
type affine struct {
	x, scale, shift *ir.Value
	source          *ir.Source
}

// affineStep returns what a node does to its first operand, if that is arithmetic with a small constant.
func affineStep(n *ir.Node, args []*ir.Value) (op elem.BinaryOp, c *ir.Value, ok bool) {
	binary, _ := n.Op.(ir.Binary)
	if op = binary.Op; op != elem.Add && op != elem.Sub && op != elem.Mul && op != elem.Div {
		return 0, nil, false
	}
	c = unbroadcast(args[1])
	return op, c, c.Data() != nil && c.Data().Len() <= smallConstant && (op != elem.Div || c.DType.IsFloat())
}

// then returns the chain with one more step, or nil if its constants would grow in size.
// The shift goes through the very steps that x would, so the result for x = 0 does not change.
func (a affine) then(s simplifier, op elem.BinaryOp, c *ir.Value) *affine {
	fits := true
	step := func(x *ir.Value, identity float64) *ir.Value {
		if x == nil {
			x = s.b.Like(c, identity)
		}
		both := s.b.BroadcastShape(x.Shape, c.Shape)
		if count, _ := both.Count().Int(); count > max(elements(x), elements(c)) {
			fits = false
			return x
		}
		return s.apply(ir.Binary{Op: op}, s.broadcast(x, both), s.broadcast(c, both))
	}
	scales := op == elem.Mul || op == elem.Div
	if scales {
		a.scale = step(a.scale, 1)
	}
	if !scales || a.shift != nil {
		a.shift = step(a.shift, 0)
	}
	if !fits {
		return nil
	}
	a.source = a.source.Join(s.b.Source)
	return &a
}

func (a *affine) build(s simplifier) *ir.Value {
	s.b.Source = a.source
	v := a.x
	if a.scale != nil {
		v = s.apply(ir.Binary{Op: elem.Mul}, v, s.broadcast(a.scale, v.Shape))
	}
	if a.shift != nil {
		v = s.apply(ir.Binary{Op: elem.Add}, v, s.broadcast(a.shift, v.Shape))
	}
	return v
}
