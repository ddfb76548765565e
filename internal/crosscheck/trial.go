// Package crosscheck compares backends with the reference on a whole ONNX model, and names the node at fault.
package crosscheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/cases"
	"github.com/kn/kn/internal/compare"
	"github.com/kn/kn/internal/diverge"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/internal/onnxpb"
	"github.com/kn/kn/internal/sample"
	"github.com/kn/kn/tensor"
)

// A Trial compares backends with the reference, on one imported model and one set of inputs.
type Trial struct {
	Model  *sample.Model
	Inputs kn.Tensors
	// Plain says that the integers which were drawn are all 1.
	Plain bool

	ctx   context.Context
	whole *baseline
}

// NewTrial draws the inputs that the model was not given, and runs the reference. While that refuses them, it tries
// integers that are all 1, and other sizes.
func NewTrial(ctx context.Context, model *sample.Model, seed uint64) (*Trial, error) {
	if err := model.Err(); err != nil {
		return nil, err
	}
	var first error
	for alternative := range model.Alternatives {
		for _, plain := range []bool{false, true} {
			t := &Trial{Model: alternative, Plain: plain, ctx: ctx}
			err := t.start(seed)
			if err == nil {
				return t, nil
			}
			if first = cmp.Or(first, model.Blame(err)); !errors.Is(err, kn.ErrInput) {
				return nil, first
			}
			if !model.DrawsIntegers() {
				break
			}
		}
	}
	return nil, first
}

func (t *Trial) start(seed uint64) (err error) {
	if t.Inputs, err = t.Model.Draw(seed, t.Plain); err != nil {
		return err
	}
	t.whole, err = t.newBaseline((*graph.Graph)(ir.NewDraft(t.Model.Graph)))
	if errors.Is(err, kn.ErrInput) && len(t.Inputs) > len(t.Model.Given) {
		return fmt.Errorf("the model refuses made-up inputs, so give valid ones: %w", err)
	} else if err != nil {
		return fmt.Errorf("%v: %w", diverge.Reference, err)
	}
	return nil
}

func (t *Trial) evaluate(on diverge.Target, g *graph.Graph) (kn.Tensors, error) {
	return on.Evaluate(t.ctx, g, t.Inputs, kn.WithLimits(t.Model.Limits.Set()))
}

// Void names the outputs that have elements but no finite one, so that agreeing on them says little.
func (t *Trial) Void() (names []string) {
	for _, p := range t.Model.Graph.Outputs {
		values, _ := tensor.Data[float64](t.whole.want[p.Name].Cast(dtype.F64))
		isFinite := func(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }
		if len(values) > 0 && !slices.ContainsFunc(values, isFinite) {
			names = append(names, p.Name)
		}
	}
	return names
}

// An Allowance is an output that is outside the usual tolerance, but no further than rounding explains.
type Allowance struct {
	Output string
	// Differs and Moves are the worst relative errors of the backend, and of the reference when it rounds differently.
	Differs, Moves float64
}

// Compare returns the first output that is wrong on a target, as a [*compare.WrongOutput], or the error of the run.
// A limit is kept to exactly. Without one, the usual limit is widened for a model that magnifies rounding, and the
// output that needed it most is returned.
func (t *Trial) Compare(on diverge.Target, limit cases.Limit) (widest *Allowance, err error) {
	got, err := t.evaluate(on, t.whole.graph)
	if err != nil {
		return nil, err
	}
	widens := limit == nil
	if widens {
		limit = cases.NearPeak(0)
	}
	for _, p := range t.Model.Graph.Outputs {
		err := cases.Agree([]string{p.Name}, got, t.whole.want, limit)
		if err == nil {
			continue
		}
		if !widens || !t.isRounding(t.whole, p.Name, got[p.Name]) {
			return nil, err
		}
		if differs := gapBetween(got[p.Name], t.whole.want[p.Name]).worst; widest == nil || differs > widest.Differs {
			widest = &Allowance{p.Name, differs, t.whole.moved[p.Name].worst}
		}
	}
	return widest, nil
}

// A Culprit is an ONNX node whose result diverges although its operands do not.
type Culprit struct {
	Node *onnxpb.Node
	// Value names the result, and How says how it diverges.
	Value string
	How   error
}

func (c *Culprit) String() string {
	return fmt.Sprintf("%s %q, whose result %q is wrong: %v", c.Node.Op, cmp.Or(c.Node.Name, c.Value), c.Value, c.How)
}

// ErrNoCulprit is why [Trial.Locate] may find no node.
var ErrNoCulprit = errors.New("no node differs from ref by more than rounding explains, when each is compiled alone")

// Locate looks for the cause of an error of [Trial.Compare]: among the nodes that lead to the output which is wrong or,
// if the run failed, to any.
func (t *Trial) Locate(on diverge.Target, failure error) (*Culprit, error) {
	wrong, isWrong := errors.AsType[*compare.WrongOutput](failure)
	makers := map[*ir.Value]*Culprit{}
	for _, n := range t.Model.Nodes {
		for _, name := range n.Outputs {
			if v := t.Model.Values[name]; v != nil && makers[v] == nil { // later ones only pass the value on
				makers[v] = &Culprit{Node: n, Value: name}
			}
		}
	}
	search := diverge.Search{
		Graph:   t.Model.Graph,
		Probe:   func(part *graph.Graph) error { return t.probe(on, part) },
		Visible: func(v *ir.Value) bool { return makers[v] != nil },
	}
	for _, p := range t.Model.Graph.Outputs {
		if isWrong && p.Name != wrong.Name || makers[p.Value] == nil {
			continue
		}
		if v, how := search.From(p.Value); v != nil && t.ctx.Err() == nil {
			makers[v].How = how
			return makers[v], nil
		}
	}
	return nil, cmp.Or(t.ctx.Err(), ErrNoCulprit)
}

func (t *Trial) probe(on diverge.Target, part *graph.Graph) error {
	if t.ctx.Err() != nil {
		return nil // which ends the search soon
	}
	b, err := t.newBaseline(part)
	if err != nil {
		return nil // there is nothing to diverge from
	}
	outputs, err := t.evaluate(on, part)
	if err != nil {
		return err
	}
	got, want := outputs[diverge.ProbeName], b.want[diverge.ProbeName]
	relative := compare.Default(want.DType()).Relative
	err = compare.Tensors(got, want, compare.Tolerance{Relative: relative, Absolute: relative * unitOf(want)})
	if err == nil || t.isRounding(b, diverge.ProbeName, got) {
		return nil
	}
	return err
}
