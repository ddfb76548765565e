package passes

import "github.com/kn/kn/internal/core/ir"

// Inline replaces the composites that the target has no kernel for with their bodies.
func Inline(g *ir.Graph, target *Target) *ir.Graph {
	if !has[ir.Composite](g) {
		return g
	}
	return ir.Inline(g, target.Keeps)
}
