package rows

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// Exporters pick from a batch by flattening it, with positions that they compute from each row's number. To see that
// such a position stays within its row, integers are followed as far as sums and products of sizes take them.

// integers says that each element is its row's number times step, plus something from lo to hi that depends on neither.
type integers struct {
	isBounded    bool
	step, lo, hi shape.Size
}

func (i integers) countsRows() bool { return i.step != zero }

func (i integers) isExact() bool { return i.isBounded && i.step == zero && i.lo == i.hi }

func (s state) within(lo, hi shape.Size) state {
	s.isBounded, s.lo, s.hi = s.kind != mixed, lo, hi
	return s
}

// staysInRow reports whether positions on an axis that has the given size lie in their own rows.
func (p *prover) staysInRow(positions state, size shape.Size) bool {
	each, _ := p.perRow(size)
	return positions.isBounded && positions.step == each && positions.lo.AtLeast(zero) && each.AtLeast(positions.hi.Add(one))
}

// partOfConcat returns the operand of a concat that a node slices out again, as one coordinate of an index is; or nil.
func partOfConcat(n *ir.Node) *ir.Value {
	slice, ok := n.Op.(ir.Slice)
	if !ok || slice.Step != 1 {
		return nil
	}
	if concat, ok := n.Args[0].Node.Op.(ir.Concat); ok && concat.Axis == slice.Axis && len(n.Args[0].Node.Args) <= array.MaxRank {
		start := zero
		for _, part := range n.Args[0].Node.Args {
			if start == slice.Start && part.Shape.Equal(n.Results[0].Shape) {
				return part
			}
			start = start.Add(part.Shape[slice.Axis])
		}
	}
	return nil
}

func (p *prover) leaf(n *ir.Node) state {
	s := state{kind: shared}
	switch op := n.Op.(type) {
	case ir.Dim:
		return p.unlessSized(n, s.within(op.Size, op.Size))
	case ir.Iota:
		if !p.mentions(op.Count) {
			return s.within(zero, op.Count.Sub(one))
		}
		s = along(0)
		s.step, _ = p.perRow(op.Count)
		return s.within(zero, s.step.Sub(one))
	}
	if value, ok := n.Results[0].Uniform(); ok && value.DType == dtype.I64 && max(value.Int(), -value.Int()) <= ir.MaxBound && value.Int() != math.MinInt64 {
		return s.within(shape.Fixed(int(value.Int())), shape.Fixed(int(value.Int())))
	}
	return s
}

func elementwise(n *ir.Node, args []state) state {
	if _, selects := n.Op.(ir.Select); selects && args[0].isExact() && args[0].lo == zero {
		return args[2]
	}
	op, _ := n.Op.(ir.Binary)
	if len(args) != 2 || n.Args[0].DType != dtype.I64 || !args[0].isBounded || !args[1].isBounded || !args[0].liesLike(args[1]) {
		return common(args)
	}
	x, y := args[0], args[1]
	if op.Op == elem.Mul && x.isExact() {
		x, y = y, x
	}
	isNatural := x.lo.AtLeast(zero) && x.step.AtLeast(zero)
	switch {
	case op.Op == elem.Add:
		x.step = x.step.Add(y.step)
		return x.within(x.lo.Add(y.lo), x.hi.Add(y.hi))
	case op.Op == elem.Mul && y.isExact() && y.lo.AtLeast(zero):
		x.step = x.step.Mul(y.lo)
		return x.within(x.lo.Mul(y.lo), x.hi.Mul(y.lo))
	case op.Op == elem.Less && y.isExact() && y.lo == zero && isNatural:
		x.step = zero
		return x.within(zero, zero)
	}
	return common(args)
}
