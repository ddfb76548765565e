package optimizer

import (
	"math"
	"slices"

	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/elem"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/shape"
)

// recogniseAttention finds softmax(scale * q·kᵀ + mask)·v, with the scale on the scores or on either operand.
// Nothing else may read the scores or the weights, or they would be computed twice.
func recogniseAttention(g *ir.Graph, target backend.Target) *ir.Graph {
	return recognise(g, target, matchAttention)
}

func matchAttention(m *matcher, r *ir.Rewriter, result *ir.Value) (ir.Op, []*ir.Value) {
	weights, v := m.activationProduct(result)
	if !m.private(weights) {
		return nil, nil
	}
	var op ir.Attention
	if cleaned := m.withNaNAsZero(weights); cleaned != nil {
		weights, op.ZeroNaN = cleaned, true
	}
	if softmax, ok := opOf[ir.Softmax](weights); !ok || softmax.Log {
		return nil, nil
	}
	logits := m.open(weights)[0]
	if !m.private(logits) {
		return nil, nil
	}
	var mask *ir.Value
	scale, q, kT := m.scores(logits)
	if a, b := m.operands(logits, elem.Add); a != nil {
		if scale, q, kT = m.scores(a); q != nil {
			mask = b
		} else {
			scale, q, kT = m.scores(b)
			mask = a
		}
	}
	if q == nil || math.IsNaN(scale) || math.IsInf(scale, 0) {
		return nil, nil
	}
	op.Scale = scale
	// Where the mask broadcast the scores, their operands can be broadcast instead.
	rank := logits.Rank()
	batch, queries, keys := logits.Shape[:rank-2], logits.Shape[rank-2], logits.Shape[rank-1]
	args := []*ir.Value{
		loosely(&r.Builder, r.New(q), slices.Concat(batch, shape.Shape{queries, q.Size(-1)})),
		loosely(&r.Builder, r.Transpose(r.New(kT)), slices.Concat(batch, shape.Shape{keys, kT.Size(-2)})),
		r.New(v),
	}
	if mask != nil {
		args = append(args, r.New(mask))
	}
	return op, args
}

// activationProduct returns the operands of a matmul that has no shared or constant matrix and no change of type.
func (m *matcher) activationProduct(v *ir.Value) (x, y *ir.Value) {
	if _, ok := opOf[ir.MatMul](v); !ok {
		return nil, nil
	}
	x, y = v.Node.Args[0], v.Node.Args[1]
	if x.Rank() != y.Rank() || isConstant(y) || x.DType != v.DType || y.DType != v.DType {
		return nil, nil
	}
	m.open(v)
	return x, y
}

// withNaNAsZero returns x if v is select(x != x, 0, x) and nothing else reads x.
func (m *matcher) withNaNAsZero(v *ir.Value) *ir.Value {
	if _, ok := opOf[ir.Select](v); !ok {
		return nil
	}
	args := m.open(v)
	x := args[2]
	const reads = 3
	if a, b := m.operands(args[0], elem.NotEqual); a != x || b != x || !isNumber(args[1], 0) {
		return nil
	}
	if len(m.uses[x.ID]) != reads || !m.private(args[0]) {
		return nil
	}
	return x
}

// scores writes v, perhaps before a broadcast, as scale * q·kT.
func (m *matcher) scores(v *ir.Value) (scale float64, q, kT *ir.Value) {
	if !m.private(v) {
		return 0, nil, nil
	}
	scale, product := m.scaled(unbroadcast(v))
	if !m.private(product) {
		return 0, nil, nil
	}
	if q, kT = m.activationProduct(product); q == nil {
		return 0, nil, nil
	}
	qScale, q := m.scaled(q)
	kScale, kT := m.scaled(kT)
	return scale * qScale * kScale, q, kT
}

// scaled writes v as a number times a value, which is v itself if anything else reads it.
func (m *matcher) scaled(v *ir.Value) (float64, *ir.Value) {
	if m.private(v) {
		if scale, factors := m.factors(v); len(factors) == 1 {
			return scale, factors[0]
		}
	}
	return 1, v
}

// groupedHeads finds keys and values that were repeated for each head of a group. It splits the heads of the queries
// instead, so that the repeats stay a broadcast and are never written out.
func (s simplifier) groupedHeads(n *ir.Node) *ir.Value {
	var batch shape.Shape
	for _, arg := range n.Args[1:3] {
		if _, ok := opOf[ir.Reshape](arg); !ok {
			return nil
		}
		repeated := arg.Node.Args[0]
		split := repeated.Rank() - 2
		if unbroadcast(repeated) == repeated || repeated.Rank() <= arg.Rank() || !repeated.Shape[split:].Equal(arg.Shape[arg.Rank()-2:]) ||
			batch != nil && !batch.Equal(repeated.Shape[:split]) {
			return nil
		}
		batch = repeated.Shape[:split]
	}
	if batch.Count() != n.Args[0].Shape[:n.Args[0].Rank()-2].Count() {
		return nil
	}
	args := make([]*ir.Value, len(n.Args))
	for i, arg := range n.Args {
		args[i] = s.reshape(arg, slices.Concat(batch, arg.Shape[arg.Rank()-2:]))
	}
	return s.b.Reshape(s.b.Apply(n.Op, args...), n.Results[0].Shape)
}
