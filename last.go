package kn

import (
	"fmt"
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/shape"
)

// WithLastOf makes the model give only the last position on an axis of an output, which keeps a size of 1 there. The
// products that would make the other positions are left out, as for the logits of a prompt.
func WithLastOf(output string, axis int) Option {
	return func(s *settings) { s.lasts = append(slices.Clip(s.lasts), last{output, axis}) }
}

type last struct {
	output string
	axis   int
}

// cut applies WithLastOf to a graph.
func (s settings) cut(g *ir.Graph) (*ir.Graph, error) {
	for _, l := range s.lasts {
		i := slices.IndexFunc(g.Outputs, func(p ir.Port) bool { return p.Name == l.output })
		if i < 0 {
			return nil, fmt.Errorf("the graph has no output named %q", l.output)
		}
		if err := ir.Try(func() { g = g.WithLastOf(i, l.axis) }); err != nil {
			return nil, fmt.Errorf("output %q: %w", l.output, err)
		}
	}
	return g, nil
}

// cutAll does so for every graph of a model. A probe has other outputs.
func (s settings) cutAll(usual *variant.Variant, family *variant.Family) (err error) {
	if len(s.lasts) == 0 {
		return nil
	}
	if family != nil {
		build := family.Build
		family.Build = func(example variant.Example) (v variant.Variant, err error) {
			if v, err = build(example); err == nil && v.Asks == "" {
				v.Graph, err = s.cut(v.Graph)
			}
			return v, err
		}
		family.Outputs = slices.Clone(family.Outputs)
		for i, p := range family.Outputs {
			for _, l := range s.lasts {
				if axis, err := p.Shape.Axis(l.axis); l.output == p.Name && err == nil {
					family.Outputs[i].Type = p.WithSize(axis, shape.Fixed(1))
				}
			}
		}
	}
	if usual.Graph != nil && usual.Asks == "" {
		usual.Graph, err = s.cut(usual.Graph)
	}
	return err
}
