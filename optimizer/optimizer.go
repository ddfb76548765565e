// Package optimizer rewrites a graph into an equivalent one that a backend runs faster.
//
// kn.Compile calls it; call it yourself only to look at the result. The rewrites keep integer results exactly.
// Elementwise float arithmetic keeps its steps. Sums, and functions such as softmax and GELU, may change in their
// last bits.
package optimizer

import (
	"errors"
	"math"

	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/optimizer/pipeline"
	"github.com/kn/kn/runtime"
)

// Optimize returns the graph that b would be given to run. It leaves g as it is.
func Optimize(g *graph.Graph, b *runtime.Backend) (_ *graph.Graph, err error) {
	defer bug.Catch(&err)
	engine := backend.EngineOf(b)
	if engine == nil {
		return nil, errors.New("the backend is nil")
	}
	built, err := (*ir.Draft)(g).Graph()
	if err != nil {
		return nil, err
	}
	optimized, err := pipeline.New(engine.Target(), math.MaxInt).Run(built)
	if err != nil {
		return nil, err
	}
	return (*graph.Graph)(ir.NewDraft(optimized)), nil
}
