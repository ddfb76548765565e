// Package divergetest makes backends with a planted fault, for testing what looks for faults.
package divergetest

import (
	"slices"
	"strings"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/eval"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/runtime"
)

// A Fault replaces primitives, as the visitor of [ir.Rewrite] does.
type Fault = func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value

type planted struct {
	backend.Engine
	fault Fault
}

// Over returns a backend that gives an engine each graph with a fault in it.
func Over(engine backend.Engine, fault Fault) *runtime.Backend {
	return backend.New[runtime.Backend](planted{engine, fault})
}

// Planted returns the reference with a fault.
func Planted(fault Fault) *runtime.Backend { return Over(eval.Engine{Optimizes: true}, fault) }

func (planted) Name() string { return "planted" }

func (p planted) Prepare(g *ir.Graph, owner *backend.Owner) (backend.Program, error) {
	return p.Engine.Prepare(ir.Rewrite(ir.Inline(g, ir.KeepNone), p.fault), owner)
}

// Scale multiplies the result of each primitive with the given name whose source holds the given text.
func Scale(op, source string, factor float64) Fault {
	return func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		holds := func(name string) bool { return strings.Contains(name, source) }
		if ir.Name(old.Op) != op || !slices.ContainsFunc(old.Source.Names(), holds) {
			return nil
		}
		v := r.Apply(old.Op, args...)
		return []*ir.Value{r.Mul(v, r.Like(v, factor))}
	}
}

// Scaling returns the reference with the fault of [Scale].
func Scaling(op, source string, factor float64) *runtime.Backend {
	return Planted(Scale(op, source, factor))
}
