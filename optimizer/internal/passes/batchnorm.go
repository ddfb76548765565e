package passes

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// No constant that is folded may dwarf the data: (x + 2^23) - 2^23 is meant to round x.
const (
	maxShift = 1 << 12
	maxScale = 1 << 16
	minScale = 0x1p-100 // of a product of scales, which must not underflow
)

// mostInspected spares a model's opening from reading its large weights twice. Beyond it, weights count as learned if
// each channel has a constant of its own, as after a batch norm.
const mostInspected = 1 << 17

// FoldBatchNorms moves the constant scales that follow a matmul or a convolution into its weights, and merges the
// constant shifts into one bias. It is the only pass that regroups a chain of floats. That is harmless because the sums
// round anyway, by as much as it moves them, and so it leaves alone the weights whose sums may be exact.
func FoldBatchNorms(g *ir.Graph, target *Target) *ir.Graph {
	uses := g.Uses()
	chains := make([]*affine, g.ValueCount)                              // by old ID; x is the product
	sumsRound, scaled := map[*ir.Value]bool{}, map[*ir.Value]*ir.Value{} // by product
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		op, c, ok := affineStep(old, args)
		if !ok || len(uses[old.Args[0].ID]) != 1 {
			return nil
		}
		before := chains[old.Args[0].ID]
		if before == nil {
			before = &affine{x: args[0], source: args[0].Node.Source}
		}
		product, s := before.x, simplifier{&r.Builder, target}
		resultAxis, weightAxis, ok := channelAxes(product)
		if !ok {
			return nil
		}
		if _, ok := alongAxis(args[1], resultAxis); !ok {
			return nil
		}
		chain := before.then(s, op, c)
		if chain == nil || !chain.isMild() {
			return nil
		}
		if before.scale != nil && chain.scale != before.scale && !within(unbroadcast(chain.scale).Data(), minScale, maxScale) {
			return nil
		}
		if chain.scale == nil && before.shift == nil { // a bias, so far
			chains[old.Results[0].ID] = chain
			return nil
		}
		x, weights := product.Node.Args[0], product.Node.Args[1]
		if _, known := sumsRound[product]; !known {
			isLearned := weights.Data().Len() > mostInspected && elements(c) > 1
			sumsRound[product] = isLearned || !hasCoarseChannel(weights, weightAxis)
		}
		if !sumsRound[product] {
			return nil
		}
		chains[old.Results[0].ID], r.Source = chain, chain.source
		folded := *chain
		if chain.scale != nil {
			if op == elem.Mul || op == elem.Div {
				sizes := ir.WithRank(nil, weights.Rank())
				sizes[weightAxis] = chain.scale.Shape.Count()
				scale := s.broadcast(s.reshape(chain.scale, sizes), weights.Shape)
				scaled[product] = s.apply(ir.Binary{Op: elem.Mul}, weights, scale)
			}
			folded.x, folded.scale = r.Apply(product.Node.Op, x, scaled[product]), nil
		}
		return just(folded.build(s))
	})
}

// channelAxes returns the axis of the result's channels in v and in its weights, if v is a matmul or a convolution
// whose weights can take a scale.
func channelAxes(v *ir.Value) (resultAxis, weightAxis int, ok bool) {
	switch v.Node.Op.(type) {
	case ir.Conv:
		resultAxis, weightAxis = 1, 0
	case ir.MatMul:
		resultAxis, weightAxis = v.Rank()-1, v.Node.Args[1].Rank()-1
	default:
		return 0, 0, false
	}
	weights := v.Node.Args[1]
	return resultAxis, weightAxis, weights.Data() != nil && weights.DType == v.DType && v.DType.IsFloat() && !elem.IsHalf(v.DType)
}

// hasCoarseChannel reports whether the sums of some channel may be exact.
func hasCoarseChannel(weights *ir.Value, axis int) bool {
	a := ir.Must(weights.Data().Load())
	if a.Len() == 0 {
		return false
	}
	a = a.Permute(append([]int{axis}, array.OtherAxes(len(a.Dims), []int{axis})...))
	for i := range a.Dims[0] {
		var grain elem.Grain
		for j, channel := 0, a.Index(i); j < channel.Len() && !grain.IsFine(); j++ {
			grain.Add(channel.At(j).Float())
		}
		if grain.IsCoarse() {
			return true
		}
	}
	return false
}

// isMild reports whether each constant of a chain is absent, or within its limit.
func (a *affine) isMild() bool {
	return (a.scale == nil || within(unbroadcast(a.scale).Data(), 0, maxScale)) &&
		(a.shift == nil || within(unbroadcast(a.shift).Data(), 0, maxShift))
}

// within reports whether there is data, with no NaN and no magnitude outside the limits.
func within(data *ir.Data, least, most float64) bool {
	if data == nil {
		return false
	}
	all := ir.Must(ir.Must(data.Load()).Dense()).Bytes()
	widen, width := elem.Cast(dtype.F64, data.DType), data.DType.Size()
	values := make([]float64, min(data.Len(), smallConstant))
	for piece := range slices.Chunk(all, smallConstant*width) {
		values = values[:len(piece)/width]
		widen(elem.Bytes(values), piece, nil, nil)
		if slices.ContainsFunc(values, func(x float64) bool { return !(math.Abs(x) >= least && math.Abs(x) <= most) }) {
			return false
		}
	}
	return true
}
