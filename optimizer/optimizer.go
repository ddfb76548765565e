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
var passes = []pass{
	{name: "mark finite filters", run: markFiniteFilters},
	{name: "inline", run: inline, required: true},
	{name: "simplify", run: simplify},
	{name: "deduplicate", run: deduplicate},
	{name: "recognise activations", run: recogniseActivations},
	{name: "recognise row operations", run: recogniseRows},
	{name: "recognise attention", run: recogniseAttention},
	{name: "hoist over reshapes", run: hoistOverReshapes},
	{name: "merge integer chains", run: mergeIntegerChains},
	{name: "merge clamps", run: mergeClamps},
	{name: "fold batch norms", run: foldBatchNorms},
	{name: "derive weights", run: deriveWeights},
	{name: "merge projections", run: mergeProjections},
	{name: "postpone rounding", run: postponeRounding, required: true},
	{name: "widen", run: widen, required: true},
	{name: "simplify", run: simplify},
	{name: "deduplicate", run: deduplicate},
	{name: "spell out padding", run: spellOutPadding, required: true},
	{name: "hoist broadcasts", run: hoistBroadcasts},
	{name: "fuse", run: fuse},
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
	for _, p := range passes {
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
