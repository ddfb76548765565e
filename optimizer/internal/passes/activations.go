package passes

import (
	"math"
	"slices"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// RecogniseActivations finds GELU and SiLU that are spelt out, with their products in any order.
func RecogniseActivations(g *ir.Graph, target *Target) *ir.Graph {
	return recognise(g, target, func(m *matcher, r *ir.Rewriter, v *ir.Value) (ir.Op, []*ir.Value) {
		coefficient, factors := m.factors(v)
		if len(factors) != 2 {
			return nil, nil
		}
		for i, x := range factors {
			if op, ok := m.gate(coefficient, x, factors[1-i]); ok {
				return op, just(r.New(x))
			}
		}
		return nil, nil
	})
}

// gate returns the activation of x that coefficient * x * gate is.
func (m *matcher) gate(coefficient float64, x, gate *ir.Value) (ir.Activation, bool) {
	if coefficient == 1 && m.operand(gate, elem.Sigmoid) == x {
		return ir.Silu, true
	}
	step, shift := m.operands(gate, elem.Add)
	if coefficient != 0.5 || !isNumber(shift, 1) {
		return 0, false
	}
	if m.isProduct(m.operand(step, elem.Erf), 1/math.Sqrt2, x) {
		return ir.Gelu, true
	}
	scale, inner := m.factors(m.operand(step, elem.Tanh))
	if len(inner) != 1 || !near(x.DType, scale, math.Sqrt(2/math.Pi)) {
		return 0, false
	}
	a, b := m.operands(inner[0], elem.Add)
	if b == x {
		a, b = b, a
	}
	return ir.GeluTanh, a == x && m.isProduct(b, ir.GeluCubic, x, x, x)
}

func (m *matcher) isProduct(v *ir.Value, coefficient float64, factors ...*ir.Value) bool {
	got, values := m.factors(v)
	return slices.Equal(values, factors) && near(v.DType, got, coefficient)
}
