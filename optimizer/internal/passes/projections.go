package passes

import (
	"slices"

	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A projection is x times a constant matrix, perhaps plus a constant row, of which only views are taken.
// It has no epilogue to lose by becoming a slice of a wider product.
type projection struct {
	product, result *ir.Value
	bias            *ir.Value // before its broadcast, or nil
}

// MergeProjections makes one matmul of the projections of one value, as attention's queries, keys and values are.
func MergeProjections(g *ir.Graph, target *Target) *ir.Graph {
	uses, siblings := g.Uses(), map[*ir.Value][]projection{}
	for _, n := range g.Live() {
		if p, ok := asProjection(n, uses); ok {
			siblings[n.Args[0]] = append(siblings[n.Args[0]], p)
		}
	}
	const maxMerged = 4 // each weight's recipe grows with them
	merges := map[*ir.Node][]projection{}
	for _, all := range siblings {
		unlike := func(p projection) bool { return (p.bias == nil) != (all[0].bias == nil) }
		if len(all) > 1 && len(all) <= maxMerged && !slices.ContainsFunc(all, unlike) {
			for _, p := range all {
				merges[p.result.Node] = all
			}
		}
	}
	merged := map[*ir.Value]*ir.Value{} // by the old x
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, _ []*ir.Value) []*ir.Value {
		all := merges[old]
		if all == nil {
			return nil
		}
		x, start := all[0].product.Node.Args[0], zero
		if merged[x] == nil {
			merged[x] = buildMerged(r, target, r.New(x), all)
		}
		for _, p := range all[:slices.IndexFunc(all, func(p projection) bool { return p.result.Node == old })] {
			start = start.Add(p.result.Size(-1))
		}
		return just(r.Narrow(merged[x], -1, start, old.Results[0].Size(-1)))
	})
}

func asProjection(n *ir.Node, uses ir.Uses) (p projection, ok bool) {
	if _, ok := n.Op.(ir.MatMul); !ok || n.Args[1].Data() == nil || n.Args[1].Rank() != 2 ||
		n.Args[0].DType != n.Results[0].DType || n.Args[1].DType != n.Results[0].DType {
		return p, false
	}
	p = projection{product: n.Results[0], result: n.Results[0]}
	if reader := uses.SoleReader(p.product); reader != nil && isOp(reader, elem.Add) {
		row, ok := alongAxis(reader.Args[1], p.product.Rank()-1)
		if !ok || row.Data() == nil || row.Shape.Count() != p.product.Size(-1) {
			return p, false
		}
		p.bias, p.result = row, reader.Results[0]
	}
	return p, !slices.ContainsFunc(uses[p.result.ID], func(reader *ir.Node) bool { return reader == nil || !ir.IsView(reader.Op) })
}

// buildMerged makes the constants anew, since the later projections' have not been visited yet.
func buildMerged(r *ir.Rewriter, target *Target, x *ir.Value, all []projection) *ir.Value {
	s := simplifier{&r.Builder, target}
	var weights, biases []*ir.Value
	for _, p := range all {
		r.Source = r.Source.Join(p.product.Node.Source).Join(p.result.Node.Source)
		weights = append(weights, r.Apply(p.product.Node.Args[1].Node.Op))
		if p.bias != nil {
			biases = append(biases, s.reshape(r.Apply(p.bias.Node.Op), shape.Shape{p.result.Size(-1)}))
		}
	}
	y := r.MatMul(x, s.apply(ir.Concat{Axis: 1}, weights...))
	if biases == nil {
		return y
	}
	return r.Add(y, s.apply(ir.Concat{}, biases...))
}
