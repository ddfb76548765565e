package passes

import (
	"slices"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// RecogniseRows finds layer norm, RMS norm and softmax that are spelt out along the last axis.
func RecogniseRows(g *ir.Graph, target *Target) *ir.Graph {
	if !has[ir.Reduce](g) {
		return g
	}
	return recognise(g, target, matchNormalize, matchSoftmax)
}

func matchNormalize(m *matcher, r *ir.Rewriter, v *ir.Value) (ir.Op, []*ir.Value) {
	x, divisor := m.quotient(v)
	meanSquare, offset := m.operands(m.operand(divisor, elem.Sqrt), elem.Add)
	epsilon, ok := number(offset)
	if !ok {
		return nil, nil
	}
	if a, b := m.operands(m.reducedRows(meanSquare, elem.ReduceMean), elem.Mul); a != x || b != x {
		return nil, nil
	}
	if whole := m.lessReduced(x, elem.ReduceMean); whole != nil {
		return ir.Normalize{Center: true, Epsilon: epsilon}, just(r.New(whole))
	}
	return ir.Normalize{Epsilon: epsilon}, just(r.New(x))
}

func matchSoftmax(m *matcher, r *ir.Rewriter, v *ir.Value) (ir.Op, []*ir.Value) {
	exp, sum := m.quotient(v)
	x := m.lessReduced(m.operand(exp, elem.Exp), elem.ReduceMax)
	if x == nil || m.reducedRows(sum, elem.ReduceSum) != exp {
		return nil, nil
	}
	return ir.Softmax{}, just(r.New(x))
}

// quotient writes v as x divided by a value before its broadcast, or as x times the reciprocal of that.
func (m *matcher) quotient(v *ir.Value) (x, divisor *ir.Value) {
	if x, divisor = m.operands(v, elem.Div); x != nil {
		return x, unbroadcast(divisor)
	}
	a, b := m.operands(v, elem.Mul)
	if a == nil {
		return nil, nil
	}
	for _, pair := range [][2]*ir.Value{{a, unbroadcast(b)}, {b, unbroadcast(a)}} {
		if divisor = m.operand(pair[1], elem.Reciprocal); divisor != nil {
			return pair[0], divisor
		}
		if numerator, divisor := m.operands(pair[1], elem.Div); isNumber(numerator, 1) {
			return pair[0], divisor
		}
	}
	return nil, nil
}

// lessReduced returns x if v is x minus the given reduction of each of its rows.
func (m *matcher) lessReduced(v *ir.Value, op elem.ReduceOp) *ir.Value {
	x, reduced := m.operands(v, elem.Sub)
	if x == nil || m.reducedRows(unbroadcast(reduced), op) != x {
		return nil
	}
	return x
}

// reducedRows returns x if v is the given reduction of the last axis of x, kept as an axis of size 1.
func (m *matcher) reducedRows(v *ir.Value, op elem.ReduceOp) *ir.Value {
	if _, ok := opOf[ir.Reshape](v); !ok {
		return nil
	}
	reduced := m.open(v)[0]
	reduce, _ := opOf[ir.Reduce](reduced)
	if reduce.Op != op || !slices.Equal(reduce.Axes, []int{reduced.Rank()}) || !v.Shape.Equal(append(slices.Clone(reduced.Shape), one)) {
		return nil
	}
	return m.open(reduced)[0]
}
