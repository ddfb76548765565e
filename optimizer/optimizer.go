// Package optimizer rewrites a graph into an equivalent one that a backend runs faster.
//
// kn.Compile calls it; call it yourself only to look at the result. The rewrites keep integer results exactly.
// Elementwise float arithmetic keeps its steps. Sums, and functions such as softmax and GELU, may change in their
// last bits.
package optimizer

import (
	"errors"
	"fmt"

	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/optimizer/internal/passes"
	"github.com/kn/kn/runtime"
)

// A pass returns an equivalent graph with the same inputs and outputs.
type pass struct {
	name     string
	run      func(*ir.Graph, backend.Target) *ir.Graph
	required bool
}

// A rewrite never changes a value that something else reads: it builds a replacement, and the old nodes go if they
// are left unused. So counting readers decides whether a rewrite pays, and never whether it is right.
var table = []pass{
	{name: "mark finite filters", run: passes.MarkFiniteFilters},
	{name: "inline", run: inline, required: true},
	{name: "simplify", run: passes.Simplify},
	{name: "deduplicate", run: passes.Deduplicate},
	{name: "recognise activations", run: passes.RecogniseActivations},
	{name: "recognise row operations", run: passes.RecogniseRows},
	{name: "recognise attention", run: passes.RecogniseAttention},
	{name: "hoist over reshapes", run: passes.HoistOverReshapes},
	{name: "merge integer chains", run: passes.MergeIntegerChains},
	{name: "merge clamps", run: passes.MergeClamps},
	{name: "fold batch norms", run: passes.FoldBatchNorms},
	{name: "derive weights", run: passes.DeriveWeights},
	{name: "merge projections", run: passes.MergeProjections},
	{name: "postpone rounding", run: passes.PostponeRounding, required: true},
	{name: "widen", run: passes.Widen, required: true},
	{name: "simplify", run: passes.Simplify},
	{name: "deduplicate", run: passes.Deduplicate},
	{name: "spell out padding", run: passes.SpellOutPadding, required: true},
	{name: "hoist broadcasts", run: passes.HoistBroadcasts},
	{name: "fuse", run: passes.Fuse},
	{name: "prune", run: prune, required: true},
}

// Optimize returns the graph that b would be given to run. It leaves g as it is.
func Optimize(g *graph.Graph, b *runtime.Backend) (*graph.Graph, error) {
	engine := backend.EngineOf(b)
	if engine == nil {
		return nil, errors.New("the backend is nil")
	}
	current, err := (*ir.Draft)(g).Graph()
	if err != nil {
		return nil, err
	}
	target := engine.Target()
	for _, p := range table {
		if target.OnlyLower && !p.required {
			continue
		}
		err := ir.Try(func() { current = p.run(current, target) })
		if err == nil && ir.VerifyPasses.Load() {
			err = current.Verify()
		}
		if err != nil {
			return nil, fmt.Errorf("optimizer pass %q: %w", p.name, err)
		}
	}
	return (*graph.Graph)(ir.NewDraft(current)), nil
}

// inline replaces the composites that the target has no kernel for with their bodies.
func inline(g *ir.Graph, target backend.Target) *ir.Graph { return ir.Inline(g, target.Keeps) }

// prune removes the nodes that no output depends on.
func prune(g *ir.Graph, _ backend.Target) *ir.Graph { return ir.Rewrite(g, nil) }
