package kntest

import (
	"fmt"
	"slices"
	"sort"

	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/compare"
	"github.com/kn/kn/internal/ir"
)

// A search looks for the node at which a target leaves the reference. Making every value an output would prevent the
// very fusion that may be at fault, so each probe compiles a graph that ends at one value.
type search struct {
	*trial
	on     target
	whole  *ir.Graph
	probed map[*ir.Value]error
}

// locate describes a node that leads to an output, and that diverges although its operands do not.
func (c *trial) locate(on target, output string) string {
	whole, err := (*ir.Draft)(c.graph).Graph()
	if err != nil {
		return err.Error()
	}
	s := search{c, on, whole, map[*ir.Value]error{}}
	v := whole.Outputs[slices.IndexFunc(whole.Outputs, func(p ir.Port) bool { return p.Name == output })].Value
	if !s.diverges(v) {
		return "no node diverges from ref when this output is compiled alone: " +
			"either the wanted value is wrong, or the fault needs the other outputs"
	}
	for {
		v = s.bisect(v)
		i := slices.IndexFunc(v.Node.Args, s.diverges)
		if i < 0 {
			return fmt.Sprintf("the first node that diverges is %v, from %v: %v", v.Node, v.Node.Source, s.probed[v])
		}
		v = v.Node.Args[i]
	}
}

// bisect returns an early value that diverges among v, which does, and those that it depends on.
func (s search) bisect(v *ir.Value) *ir.Value {
	var earlier []*ir.Value
	for _, n := range s.endingAt(v).Live() {
		if n == v.Node {
			break
		}
		if len(n.Args) > 0 {
			earlier = append(earlier, n.Results...)
		}
	}
	return append(earlier, v)[sort.Search(len(earlier), func(i int) bool { return s.diverges(earlier[i]) })]
}

const probeName = "probe"

func (s search) endingAt(v *ir.Value) *ir.Graph {
	part := *s.whole
	part.Outputs = []ir.Port{{Name: probeName, Value: v}}
	return &part
}

func (s search) diverges(v *ir.Value) bool {
	if _, ok := s.probed[v]; !ok {
		s.probed[v] = s.probe(v)
	}
	return s.probed[v] != nil
}

func (s search) probe(v *ir.Value) error {
	part := (*graph.Graph)(ir.NewDraft(s.endingAt(v)))
	want, err := s.evaluate(reference, part)
	if err != nil {
		return err
	}
	got, err := s.evaluate(s.on, part)
	if err != nil {
		return err
	}
	return compare.Tensors(got[probeName], want[probeName], s.tolerance(v.DType))
}
