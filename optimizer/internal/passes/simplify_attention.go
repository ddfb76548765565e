package passes

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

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
