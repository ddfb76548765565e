package passes

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

var zero, one = shape.Fixed(0), shape.Fixed(1)

func just(v *ir.Value) []*ir.Value {
	if v == nil {
		return nil
	}
	return []*ir.Value{v}
}

// opOf returns the operation that made v, if it is a T. v may be nil.
func opOf[T ir.Op](v *ir.Value) (op T, ok bool) {
	if v != nil {
		op, ok = v.Node.Op.(T)
	}
	return op, ok
}

// has reports whether a node of g applies a T.
func has[T ir.Op](g *ir.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { _, ok := n.Op.(T); return ok })
}

func isOp(n *ir.Node, op elem.BinaryOp) bool {
	binary, _ := n.Op.(ir.Binary)
	return binary.Op == op
}

// unbroadcast returns what v repeats, or v itself.
func unbroadcast(v *ir.Value) *ir.Value {
	if _, ok := opOf[ir.Broadcast](v); ok {
		return v.Node.Args[0]
	}
	return v
}

// loosely broadcasts x to a shape that the graph already checks it against.
func loosely(b *ir.Builder, x *ir.Value, to shape.Shape) *ir.Value {
	strict := b.MayBeOne
	b.MayBeOne = true
	defer func() { b.MayBeOne = strict }()
	return b.Broadcast(x, to)
}

// alongAxis returns what v repeats, if that has size 1 on every axis but the given one.
func alongAxis(v *ir.Value, axis int) (*ir.Value, bool) {
	source := unbroadcast(v)
	for other, size := range ir.WithRank(source.Shape, v.Rank()) {
		if other != axis && size != one {
			return nil, false
		}
	}
	return source, true
}

// number returns the value of a uniform float constant.
func number(v *ir.Value) (float64, bool) {
	if v == nil || !v.DType.IsFloat() {
		return 0, false
	}
	if s, ok := v.Uniform(); ok {
		return s.Float(), true
	}
	if v = unbroadcast(v); elem.IsHalf(v.DType) && elements(v) == 1 { // folding waits until it is known whether v rounds
		if data := derivable(v); data != nil {
			return ir.Must(data.Load()).At(0).Float(), true
		}
	}
	return 0, false
}

// near reports whether got is want, give or take a few roundings to type t.
func near(t dtype.Type, got, want float64) bool {
	ulp := map[dtype.Type]float64{dtype.F16: 0x1p-11, dtype.BF16: 0x1p-8, dtype.F32: 0x1p-23, dtype.F64: 0x1p-52}[t]
	return math.Abs(got-want) <= 2*ulp*math.Abs(want)
}

func isNumber(v *ir.Value, want float64) bool {
	got, ok := number(v)
	return ok && got == want
}

// A matcher takes values of the old graph apart. Its methods accept nil and then find nothing, so they can be chained.
type matcher struct {
	uses   ir.Uses
	source *ir.Source // of every node that has been taken apart
}

func (m *matcher) open(v *ir.Value) []*ir.Value {
	m.source = v.Node.Source.Join(m.source)
	return v.Node.Args
}

func (m *matcher) private(v *ir.Value) bool { return v != nil && m.uses.SoleReader(v) != nil }

// operand returns the operand of v if it was made by op.
func (m *matcher) operand(v *ir.Value, op elem.UnaryOp) *ir.Value {
	if got, ok := opOf[ir.Unary](v); !ok || got.Op != op {
		return nil
	}
	return m.open(v)[0]
}

// operands returns the operands of v if it was made by op.
func (m *matcher) operands(v *ir.Value, op elem.BinaryOp) (x, y *ir.Value) {
	if got, ok := opOf[ir.Binary](v); !ok || got.Op != op {
		return nil, nil
	}
	args := m.open(v)
	return args[0], args[1]
}

// isModerate reports whether a factor can be applied at another point without making ordinary data overflow or vanish.
func isModerate(factor float64) bool {
	return math.Abs(factor) <= maxScale && math.Abs(factor) >= 1.0/maxScale
}

// factors writes v as a moderate number times other values. It looks into products that nothing else reads.
func (m *matcher) factors(v *ir.Value) (coefficient float64, values []*ir.Value) {
	const maxOpened = 6
	coefficient = 1
	opened := 0
	for work := just(v); len(work) > 0; {
		f := work[0]
		work = work[1:]
		op, _ := opOf[ir.Binary](f)
		mayOpen := opened < maxOpened && (f == v || m.private(f))
		if c, ok := number(f); ok && isModerate(coefficient*c) {
			coefficient *= c
		} else if mayOpen && op.Op == elem.Mul {
			work, opened = append(work, m.open(f)...), opened+1
		} else if divisor, ok := divisorOf(f); mayOpen && ok && isModerate(coefficient/divisor) {
			coefficient /= divisor
			work, opened = append(work, m.open(f)[0]), opened+1
		} else {
			values = append(values, f)
		}
	}
	return coefficient, values
}

// divisorOf returns the number by which v divides its first operand.
func divisorOf(v *ir.Value) (float64, bool) {
	if !isOp(v.Node, elem.Div) {
		return 0, false
	}
	return number(v.Node.Args[1])
}

// A pattern returns the composite that computes a value of the old graph, with operands in the new one; or nil.
type pattern func(m *matcher, r *ir.Rewriter, v *ir.Value) (ir.Op, []*ir.Value)

// recognise replaces whatever the patterns match with the composites that they name, where the target keeps those.
func recognise(g *ir.Graph, target *Target, patterns ...pattern) *ir.Graph {
	uses := g.Uses()
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, _ []*ir.Value) []*ir.Value {
		if len(old.Results) != 1 || !old.Results[0].DType.IsFloat() {
			return nil
		}
		for _, match := range patterns {
			m := matcher{uses: uses}
			if op, args := match(&m, r, old.Results[0]); op != nil {
				r.Source = m.source
				if v := r.Apply(op, args...); target.Keeps(v.Node) {
					return just(v)
				}
				r.Source = old.Source
			}
		}
		return nil
	})
}
