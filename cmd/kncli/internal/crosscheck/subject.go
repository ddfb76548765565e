package crosscheck

import (
	"maps"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/verify/diverge"
)

// A subject is a graph with its inputs, and the ONNX node that makes each value that has a name in the file.
type subject struct {
	*baseline
	source *ir.Graph
	makers map[*ir.Value]maker
}

type maker struct {
	node  *onnxpb.Node
	value string
}

func draft(g *ir.Graph) *graph.Graph { return (*graph.Graph)(ir.NewDraft(g)) }

func makersOf(m *sample.Model) map[*ir.Value]maker {
	makers := map[*ir.Value]maker{}
	for _, n := range m.Nodes {
		for _, name := range n.Outputs {
			if v := m.Values[name]; v != nil && makers[v].node == nil { // later ones only pass the value on
				makers[v] = maker{n, name}
			}
		}
	}
	return makers
}

// fromData says, by ID, which values depend on the contents of the inputs, or are random.
func fromData(g *ir.Graph) []bool {
	depends := make([]bool, g.ValueCount)
	for _, n := range g.Nodes {
		_, isInput := n.Op.(ir.Input)
		_, isSeed := n.Op.(ir.Seed)
		for _, v := range n.Results {
			depends[v.ID] = isInput || isSeed || slices.ContainsFunc(n.Args, func(arg *ir.Value) bool { return depends[arg.ID] })
		}
	}
	return depends
}

// steps returns the named values within the model at which floats become whole numbers, as when they are quantised.
func (t *Trial) steps() map[*ir.Value]bool {
	g, makers := t.whole.source, t.whole.makers
	steps, stepped, isData := map[*ir.Value]bool{}, make([]bool, g.ValueCount), fromData(g)
	isLate := func(symbol string) bool { _, known := t.Model.Sizes[symbol]; return !known }
	for _, n := range g.Live() {
		follows := slices.ContainsFunc(n.Args, func(arg *ir.Value) bool {
			return isData[arg.ID] && arg.DType.IsFloat() || stepped[arg.ID] && makers[arg].node == nil
		})
		for _, v := range n.Results {
			stepped[v.ID] = follows && (isStep(n.Op) || !v.DType.IsFloat())
			if stepped[v.ID] && makers[v].node != nil && !slices.ContainsFunc(v.Shape.Count().Symbols(), isLate) {
				steps[v] = true
			}
		}
	}
	for _, p := range g.Outputs {
		delete(steps, p.Value)
	}
	return steps
}

// cut returns the model in pieces, or nil if it has no steps. Each step becomes an output, and its readers get the
// reference's value instead. So one element that rounds the other way no longer spreads through all that follows,
// where it would hide even a gross fault.
func (t *Trial) cut() (*subject, error) {
	steps := t.steps()
	if len(steps) == 0 {
		return nil, nil
	}
	tapped, pieces := *t.whole.source, &subject{makers: map[*ir.Value]maker{}}
	tapped.Outputs = nil
	err := ir.Try(func() {
		pieces.source = ir.Rewrite(t.whole.source, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
			results := slices.Clone(r.ApplyAll(old.Op, args...))
			for i, v := range old.Results {
				results[i] = r.Conform(results[i], v.Shape)
				if made := t.whole.makers[v]; made.node != nil {
					pieces.makers[results[i]] = made
				}
				if name := t.whole.makers[v].value; steps[v] {
					tapped.Outputs = append(tapped.Outputs, ir.Port{Name: name, Value: v})
					r.Output(name, results[i])
					results[i] = r.Input(name, v.Type)
				}
			}
			return results
		})
	})
	var inputs kn.Tensors
	if err == nil {
		inputs, err = t.evaluate(diverge.Reference, draft(&tapped), t.Inputs)
	}
	if err != nil {
		return nil, err
	}
	maps.Copy(inputs, t.Inputs)
	pieces.baseline, err = t.newBaseline(draft(pieces.source), inputs)
	return pieces, err
}
