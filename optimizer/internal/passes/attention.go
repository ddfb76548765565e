package passes

import (
	"cmp"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// RecogniseAttention finds softmax(scale * q·kᵀ + masks)·v, with scales anywhere and the batch axes regrouped on the
// way. Nothing else may read the scores or the weights, or they would be computed twice.
//
// A mask that selects hides a NaN in a key that is not attended to, which adding does not. It becomes one that Hides.
func RecogniseAttention(g *ir.Graph, target *Target) *ir.Graph {
	if !has[ir.Softmax](g) {
		return g
	}
	return recognise(g, target, matchAttention)
}

func matchAttention(m *matcher, r *ir.Rewriter, result *ir.Value) (ir.Op, []*ir.Value) {
	const maxVisits = 24
	weights, v := m.activationProduct(result)
	s := (&scoreMatcher{m, r, maxVisits}).weights(weights)
	if s == nil || !isModerate(s.Scale) {
		return nil, nil
	}
	args := []*ir.Value{s.q, s.k, withBatchOf(r, weights, v)}
	if s.mask != nil {
		args = append(args, s.mask)
	}
	return s.Attention, args
}

// scores is what a value [batch..., S, T] of the old graph is made from, in the new graph and with those batch axes.
type scores struct {
	ir.Attention
	q, k, mask *ir.Value
}

type scoreMatcher struct {
	*matcher
	r      *ir.Rewriter
	visits int // that are left
}

// weights matches a softmax of scores.
func (m *scoreMatcher) weights(v *ir.Value) *scores {
	if m.visits--; m.visits < 0 || !m.private(v) {
		return nil
	}
	x := m.withNaNAsZero(v)
	zeroNaN := x != nil
	if zeroNaN {
		v = x
	}
	var s *scores
	if softmax, ok := opOf[ir.Softmax](v); ok && !softmax.Log {
		s = m.logits(m.open(v)[0])
	} else if broadcast, _ := opOf[ir.Broadcast](v); ir.IsView(v.Node.Op) && v.Node.Args[0].Rank() > 0 {
		// Weights that are repeated along the keys are not a softmax over those.
		if keys := v.Node.Args[0].Size(-1); keys == v.Size(-1) || !broadcast.MayBeOne && keys != one {
			s = m.throughView(v, m.weights)
		}
	}
	if s != nil && zeroNaN {
		s.ZeroNaN = true
	}
	return s
}

// logits matches scale * q·kᵀ + masks.
func (m *scoreMatcher) logits(v *ir.Value) *scores {
	if m.visits--; m.visits < 0 || !m.private(v) {
		return nil
	}
	if q, kT := m.activationProduct(v); q != nil {
		qScale, q := m.scaled(q)
		kScale, kT := m.scaled(kT)
		return &scores{Attention: ir.Attention{Scale: qScale * kScale}, q: m.r.New(q), k: m.r.Transpose(withBatchOf(m.r, q, kT))}
	}
	if scale, x := m.scaled(v); x != v {
		s := m.logits(x)
		if s == nil || s.Hides != 0 {
			return nil
		}
		if s.Scale *= scale; s.mask != nil {
			mask := m.r.Cast(s.mask, elem.Computed(v.DType))
			s.mask = m.r.Cast(m.r.Mul(mask, m.r.Like(mask, scale)), v.DType)
		}
		return s
	}
	if a, b := m.operands(v, elem.Add); a != nil && a != b {
		s, mask := m.logits(a), b
		if s == nil {
			s, mask = m.logits(b), a
		}
		if s != nil && s.Hides != 0 && s.Hides != absorbs {
			return nil
		} else if s != nil && s.mask != nil {
			s.mask = m.r.Add(s.mask, m.r.New(mask))
		} else if s != nil {
			s.mask = m.r.New(mask)
		}
		return s
	}
	if _, ok := opOf[ir.Select](v); ok && v.DType == dtype.F32 {
		return m.selected(v)
	}
	return m.throughView(v, m.logits)
}

// A mask of absorbs or less is the same with any score added, and so further masks may be added to it.
const absorbs = -1e29

// selected matches scores of which some are replaced by a negative number.
func (m *scoreMatcher) selected(v *ir.Value) *scores {
	for side, other := range [...]int{1: 2, 2: 1} {
		filler, isNumber := v.Node.Args[other].Uniform()
		if side == 0 || !isNumber || !(filler.Float() < 0) {
			continue
		}
		s, hides := m.logits(m.open(v)[side]), float32(filler.Float())
		if hides <= 10*absorbs {
			hides = absorbs
		}
		if s == nil || s.mask != nil && hides != absorbs || s.Hides != 0 && s.Hides != absorbs {
			return nil
		}
		args := m.r.NewAll(v.Node.Args)
		args[side] = cmp.Or(s.mask, m.r.Like(args[other], 0))
		s.mask, s.Hides = m.r.Select(args[0], args[1], args[2]), hides
		return s
	}
	return nil
}

// withBatchOf returns the new form of y, which may be one matrix for all those of x.
func withBatchOf(r *ir.Rewriter, x, y *ir.Value) *ir.Value {
	if y.Rank() == x.Rank() {
		return r.New(y)
	}
	return r.Broadcast(r.New(y), slices.Concat(x.Shape[:x.Rank()-2], y.Shape))
}

// throughView matches a broadcast, or a reshape of the batch axes, by doing the same to the operands.
func (m *scoreMatcher) throughView(v *ir.Value, inner func(*ir.Value) *scores) *scores {
	_, isBroadcast := opOf[ir.Broadcast](v)
	_, isReshape := opOf[ir.Reshape](v)
	if !isBroadcast && !isReshape || v.Rank() < 2 || v.Node.Args[0].Rank() < 2 {
		return nil
	}
	x, split := v.Node.Args[0], v.Rank()-2
	if isReshape && !x.Shape[x.Rank()-2:].Equal(v.Shape[split:]) {
		return nil
	}
	s := inner(m.open(v)[0])
	if s == nil {
		return nil
	}
	follow := func(part *ir.Value, rows, cols shape.Size) *ir.Value {
		to := slices.Concat(v.Shape[:split], shape.Shape{rows, cols})
		if isReshape {
			return m.r.Reshape(part, to)
		}
		return loosely(&m.r.Builder, part, to)
	}
	s.q, s.k = follow(s.q, v.Size(-2), s.q.Size(-1)), follow(s.k, v.Size(-1), s.k.Size(-1))
	if s.mask != nil {
		s.mask = follow(s.mask, v.Size(-2), v.Size(-1))
	}
	return s
}

// activationProduct returns the operands of a matmul that has no constant matrix and no change of type.
func (m *matcher) activationProduct(v *ir.Value) (x, y *ir.Value) {
	if _, ok := opOf[ir.MatMul](v); !ok {
		return nil, nil
	}
	x, y = v.Node.Args[0], v.Node.Args[1]
	if x.Rank() < 2 || x.Rank() != y.Rank() && y.Rank() != 2 || isConstant(y) || x.DType != v.DType || y.DType != v.DType {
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

// scaled writes v as a number times a value, which is v itself if anything else reads it.
func (m *matcher) scaled(v *ir.Value) (float64, *ir.Value) {
	if m.private(v) {
		if scale, factors := m.factors(v); len(factors) == 1 {
			return scale, factors[0]
		}
	}
	return 1, v
}
