package passes

import "github.com/kn/kn/internal/core/ir"

// Prune removes the nodes that no output depends on.
func Prune(g *ir.Graph, _ *Target) *ir.Graph { return ir.Rewrite(g, nil) }
