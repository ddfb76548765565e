package passes

import "github.com/kn/kn/internal/core/ir"

// SliceEarly moves a slice above the products that feed it, where nothing else reads the rows that it leaves out.
// A prompt then costs the logits of its last position alone.
func SliceEarly(g *ir.Graph, target *Target) *ir.Graph {
	if !has[ir.Slice](g) {
		return g
	}
	uses := g.Uses()
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, _ []*ir.Value) []*ir.Value {
		op, ok := old.Op.(ir.Slice)
		if !ok || op.Count != one {
			return nil
		}
		s := slicer{simplifier{&r.Builder, target}, r, uses, op, false}
		if v := s.slice(old.Args[0], 0); s.passedProduct {
			return just(v)
		}
		return nil
	})
}

type slicer struct {
	simplifier
	*ir.Rewriter
	uses          ir.Uses
	op            ir.Slice
	passedProduct bool
}

// slice returns the slice of an old value.
func (s *slicer) slice(old *ir.Value, depth int) *ir.Value {
	const deepest = 8
	n, sliced := old.Node, 0
	if depth < deepest && s.uses.SoleReader(old) != nil {
		sliced = s.operandsToSlice(n)
	}
	if sliced == 0 {
		return s.apply(s.op, s.New(old))
	}
	args := s.NewAll(n.Args)
	for i := range sliced {
		args[i] = s.slice(n.Args[i], depth+1)
	}
	s.Source = n.Source
	return s.Apply(n.Op, args...)
}

// operandsToSlice returns how many of a node's first operands stand in for its result, or 0 if it mixes the positions.
func (s *slicer) operandsToSlice(n *ir.Node) int {
	isRow := s.op.Axis < n.Results[0].Rank()-1
	switch op := n.Op.(type) {
	case ir.Elementwise:
		if !n.MayFault() {
			return len(n.Args)
		}
	case ir.Normalize, ir.Softmax:
		if isRow {
			return 1
		}
	case ir.MatMul, ir.BlockMatMul, ir.ByteProduct:
		if bytes, _ := op.(ir.ByteProduct); isRow && bytes.Groups == 0 && n.Args[1].Rank() <= 2 {
			s.passedProduct = true
			return 1
		}
	}
	return 0
}
