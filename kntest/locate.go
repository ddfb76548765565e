package kntest

import (
	"fmt"
	"slices"

	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/internal/verify/diverge"
)

// locate describes a node that leads to an output, and that diverges although its operands do not.
func (c *trial) locate(on diverge.Target, output string) string {
	whole, err := (*ir.Draft)(c.graph).Graph()
	if err != nil {
		return err.Error()
	}
	search := diverge.Search{Graph: whole, Probe: func(part *graph.Graph) error { return c.probe(on, part) }}
	named := func(p ir.Port) bool { return p.Name == output }
	v, how := search.From(whole.Outputs[slices.IndexFunc(whole.Outputs, named)].Value)
	if v == nil {
		return "no node diverges from ref when this output is compiled alone: " +
			"either the wanted value is wrong, or the fault needs the other outputs"
	}
	return fmt.Sprintf("the first node that diverges is %v, from %v: %v", v.Node, v.Node.Source, how)
}

func (c *trial) probe(on diverge.Target, part *graph.Graph) error {
	want, err := diverge.Reference.Evaluate(c.ctx, part, c.inputs)
	if err != nil {
		return err
	}
	got, err := on.Evaluate(c.ctx, part, c.inputs)
	if err != nil {
		return err
	}
	return compare.Tensors(got[diverge.ProbeName], want[diverge.ProbeName], c.tolerance(want[diverge.ProbeName].DType()))
}
