package crosscheck

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kn/kn"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/internal/verify/diverge"
)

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
	// The pieces come first: there, no rounding that has been magnified can hide where a fault begins.
	if pieces, err := t.pieces(); pieces != nil && err == nil {
		inPieces := failure
		if !errors.Is(failure, errInPieces) {
			_, inPieces = t.compare(pieces, on, nil)
		}
		if culprit := t.locate(pieces, on, inPieces); culprit != nil {
			return culprit, nil
		}
	}
	if culprit := t.locate(t.whole, on, failure); culprit != nil {
		return culprit, nil
	}
	return nil, cmp.Or(t.ctx.Err(), ErrNoCulprit)
}

func (t *Trial) locate(s *subject, on diverge.Target, failure error) *Culprit {
	wrong, isWrong := errors.AsType[*compare.WrongOutput](failure)
	search := diverge.Search{
		Graph:   s.source,
		Probe:   func(part *graph.Graph) error { return t.probe(on, part, s.inputs) },
		Visible: func(v *ir.Value) bool { return s.makers[v].node != nil },
	}
	for _, p := range s.source.Outputs {
		if failure == nil || isWrong && p.Name != wrong.Name || !search.Visible(p.Value) {
			continue
		}
		if v, how := search.From(p.Value); v != nil && t.ctx.Err() == nil {
			return &Culprit{s.makers[v].node, s.makers[v].value, how}
		}
	}
	return nil
}

func (t *Trial) probe(on diverge.Target, part *graph.Graph, inputs kn.Tensors) error {
	if t.ctx.Err() != nil {
		return nil // which ends the search soon
	}
	b, err := t.newBaseline(part, inputs)
	if err != nil {
		return nil // there is nothing to diverge from
	}
	outputs, err := t.evaluate(on, part, inputs)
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
