package optimizer

import (
	"math"
	"slices"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/elem"
	"github.com/kn/kn/internal/ir"
)

// Regrouping float arithmetic is harmless only while no constant dwarfs the data: (x + 2^23) - 2^23 rounds x.
const (
	maxShift = 1 << 8
	maxScale = 1 << 16
	minScale = 0x1p-100 // of a product of scales, which must not underflow
)

// An affine is x*scale + shift, for constants before their broadcast. A nil scale is 1 and a nil shift is 0.
type affine struct {
	x, scale, shift *ir.Value
	source          *ir.Source
}

// mergeAffine rewrites each chain of additions and multiplications by small constants as at most one of each.
func mergeAffine(g *ir.Graph, target backend.Target) *ir.Graph {
	uses, exact := g.Uses(), needsExactness(g)
	chains := make([]*affine, g.ValueCount) // by old ID
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		op, _ := old.Op.(ir.Binary)
		if op.Op != elem.Add && op.Op != elem.Sub && op.Op != elem.Mul && op.Op != elem.Div {
			return nil
		}
		result, c := old.Results[0], unbroadcast(args[1])
		if c.Data() == nil || c.Data().Len() > smallConstant || elem.IsHalf(c.DType) || c.DType.IsFloat() && exact[result.ID] {
			return nil
		}
		s := simplifier{&r.Builder, target}
		if before := chains[old.Args[0].ID]; before != nil && len(uses[old.Args[0].ID]) == 1 {
			if chain := before.then(s, op.Op, c); chain != nil {
				chains[result.ID] = chain
				return just(chain.build(s))
			}
		}
		chains[result.ID] = affine{x: args[0]}.then(s, op.Op, c)
		return nil
	})
}

// then returns the chain with one more step, or nil if its constants would grow in size or magnitude.
func (a affine) then(s simplifier, op elem.BinaryOp, c *ir.Value) *affine {
	fits := true
	combine := func(op elem.BinaryOp, x, y *ir.Value) *ir.Value {
		if x == nil {
			return y
		}
		both := s.b.BroadcastShape(x.Shape, y.Shape)
		if count, _ := both.Count().Int(); count > max(elements(x), elements(y)) {
			fits = false
			return x
		}
		return s.apply(ir.Binary{Op: op}, s.broadcast(x, both), s.broadcast(y, both))
	}
	switch op {
	case elem.Div:
		if c.DType.IsInt() || !bounded(c, maxScale) {
			return nil
		}
		return a.then(s, elem.Mul, s.apply(ir.Unary{Op: elem.Reciprocal}, c))
	case elem.Mul:
		merges := a.scale != nil
		if a.scale = combine(op, a.scale, c); a.shift != nil {
			a.shift = combine(op, a.shift, c)
		}
		if merges && !everyFloat(a.scale, func(x float64) bool { return math.Abs(x) >= minScale }) {
			return nil
		}
	case elem.Sub:
		a.shift = combine(elem.Add, a.shift, s.apply(ir.Unary{Op: elem.Neg}, c))
	default:
		a.shift = combine(op, a.shift, c)
	}
	if !fits || !bounded(a.scale, maxScale) || !bounded(a.shift, maxShift) {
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

// bounded reports whether v is nil, an integer, or a small constant with no NaN and no magnitude above the limit.
func bounded(v *ir.Value, limit float64) bool {
	return everyFloat(v, func(x float64) bool { return math.Abs(x) <= limit })
}

func everyFloat(v *ir.Value, holds func(float64) bool) bool {
	if v == nil || v.DType.IsInt() {
		return true
	}
	data := unbroadcast(v).Data()
	if data == nil || data.Len() > smallConstant {
		return false
	}
	return !slices.ContainsFunc(ir.Must(array.Values[float64](ir.Must(data.Load()))), func(x float64) bool { return !holds(x) })
}

// needsExactness marks, by ID, the values that reach a discontinuous operation through elementwise ones and views
// alone. A last bit matters there: floor(x*3*(1/3)) is not floor(x).
func needsExactness(g *ir.Graph) []bool {
	exact := make([]bool, g.ValueCount)
	for _, n := range slices.Backward(g.Live()) {
		op, isElementwise := n.Op.(ir.Elementwise)
		if (isElementwise || ir.IsView(n.Op)) && exact[n.Results[0].ID] || isElementwise && ir.IsDiscontinuous(op) {
			for _, arg := range n.Args {
				exact[arg.ID] = true
			}
		}
	}
	return exact
}
