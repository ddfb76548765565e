// Package crosscheck compares backends with the reference on a whole ONNX model, and names the node at fault.
package crosscheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/diverge"
	"github.com/kn/kn/tensor"
)

// A Trial compares backends with the reference, on one imported model and one set of inputs.
type Trial struct {
	Model  *sample.Model
	Inputs kn.Tensors
	// Plain says that the integers which were drawn are all 1.
	Plain bool

	ctx    context.Context
	whole  *subject
	pieces func() (*subject, error) // see [Trial.cut]
}

// NewTrial draws the inputs that the model was not given, and runs the reference. While that refuses them, it tries
// integers that are all 1, and other sizes. The seed is also that of the random operators in every run.
func NewTrial(ctx context.Context, model *sample.Model, seed uint64) (*Trial, error) {
	if err := model.Err(); err != nil {
		return nil, err
	}
	var first error
	for alternative := range model.Alternatives {
		for _, plain := range []bool{false, true} {
			t := &Trial{Model: alternative, Plain: plain, ctx: kn.Seeded(ctx, seed)}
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
	t.whole, t.pieces = &subject{source: t.Model.Graph, makers: makersOf(t.Model)}, sync.OnceValues(t.cut)
	t.whole.baseline, err = t.newBaseline(draft(t.Model.Graph), t.Inputs)
	if errors.Is(err, kn.ErrInput) && len(t.Inputs) > len(t.Model.Given) {
		return fmt.Errorf("the model refuses made-up inputs, so give valid ones: %w", err)
	} else if err != nil {
		return fmt.Errorf("%v: %w", diverge.Reference, err)
	}
	return nil
}

func (t *Trial) evaluate(on diverge.Target, g *graph.Graph, inputs kn.Tensors) (kn.Tensors, error) {
	return on.Evaluate(t.ctx, g, inputs, kn.WithLimits(t.Model.Limits.Set()))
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
// output that needed it most is returned; but then the model must also pass piece by piece.
func (t *Trial) Compare(on diverge.Target, limit cases.Limit) (*Allowance, error) {
	allowance, err := t.compare(t.whole, on, limit)
	if allowance == nil {
		return nil, err
	}
	pieces, err := t.pieces()
	if pieces != nil && err == nil {
		_, err = t.compare(pieces, on, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errInPieces, err)
	}
	return allowance, nil
}

var errInPieces = errors.New("with each quantised value taken from ref")

func (t *Trial) compare(s *subject, on diverge.Target, limit cases.Limit) (widest *Allowance, err error) {
	got, err := t.evaluate(on, s.graph, s.inputs)
	if err != nil {
		return nil, err
	}
	widens := limit == nil
	if widens {
		limit = cases.NearPeak(0)
	}
	for _, p := range s.source.Outputs {
		err := cases.Agree([]string{p.Name}, got, s.want, limit)
		if err == nil {
			continue
		}
		if !widens || !t.isRounding(s.baseline, p.Name, got[p.Name]) {
			return nil, err
		}
		if differs := gapBetween(got[p.Name], s.want[p.Name]).worst; widest == nil || differs > widest.Differs {
			widest = &Allowance{p.Name, differs, s.moved[p.Name].worst}
		}
	}
	return widest, nil
}
