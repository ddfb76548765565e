package graph

import "github.com/kn/kn/internal/core/ir"

// Inputs returns the inputs by name, so that a graph which was imported, or built elsewhere, can be built upon.
// The map is empty after an error.
func (g *Graph) Inputs() map[string]Value {
	return g.byName(func(built *ir.Graph) []ir.Port { return built.Inputs })
}

// Outputs is like [Graph.Inputs], for the outputs.
func (g *Graph) Outputs() map[string]Value {
	return g.byName(func(built *ir.Graph) []ir.Port { return built.Outputs })
}

func (g *Graph) byName(ports func(*ir.Graph) []ir.Port) map[string]Value {
	values := map[string]Value{}
	if built, err := g.draft().Graph(); err == nil {
		for _, p := range ports(built) {
			values[p.Name] = Value(g.draft().Ref(p.Value))
		}
	}
	return values
}
