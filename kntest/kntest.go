// Package kntest checks, from a Go test, that a graph gives the right results on every backend.
package kntest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/internal/verify/diverge"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/ref"
)

// An Option changes what is tested, or how strictly.
type Option func(*settings)

type settings struct {
	backends  []*kn.Backend
	tolerance func(dtype.Type) compare.Tolerance
}

// WithBackends adds backends to ref and cpu. The caller closes them.
func WithBackends(backends ...*kn.Backend) Option {
	return func(s *settings) { s.backends = append(s.backends, backends...) }
}

// WithTolerance accepts a float if |got - want| <= absolute + relative*|want|.
// The defaults suit a few operations on values near 1, and depend on the type of the output:
//
//	      relative  absolute
//	bf16  3e-2      1e-2
//	f16   4e-3      1e-3
//	f32   1e-4      1e-5
//	f64   1e-10     1e-11
//
// Integers, bools and infinities must always be equal. Any NaN matches any other, and 0 matches -0.
func WithTolerance(relative, absolute float64) Option {
	return func(s *settings) {
		s.tolerance = func(dtype.Type) compare.Tolerance { return compare.Tolerance{Relative: relative, Absolute: absolute} }
	}
}

// TestAll runs g on the ref and cpu backends, with and without optimisation, and reports to t each one whose outputs
// differ from want. An output that is not in want, which may be nil, is taken from ref without optimisation.
// A report names the output, its worst element, and the first node that diverges from ref.
// Random operators draw the same in every run.
//
// A backend also fails if it writes to an input or beside an output, leaves an element unwritten, or is affected by
// an earlier run. From the first call on, the optimizer verifies the graph after each pass, in the whole process.
func TestAll(t testing.TB, g *graph.Graph, inputs, want kn.Tensors, options ...Option) {
	t.Helper()
	ir.VerifyPasses.Store(true)
	native := cpu.New()
	defer native.Close()
	s := settings{backends: []*kn.Backend{ref.New(), native}, tolerance: compare.Default}
	for _, option := range options {
		if option != nil {
			option(&s)
		}
	}
	c := trial{ctx: kn.Seeded(t.Context(), 0), graph: g, inputs: inputs, tolerance: s.tolerance}
	if err := c.expect(want); err != nil {
		t.Errorf("%v", err)
		return
	}
	for i, b := range s.backends {
		for _, optimized := range []bool{false, true} {
			on := diverge.Target{Backend: b, Optimized: optimized}
			if err := c.test(on); err != nil {
				t.Errorf("%s: %v", describe(on, s.backends[:i]), err)
			}
		}
	}
}

// describe numbers a backend whose name an earlier one has too.
func describe(on diverge.Target, earlier []*kn.Backend) string {
	name := on.Backend.Name()
	namesakes := slices.DeleteFunc(slices.Clone(earlier), func(b *kn.Backend) bool { return b.Name() != name })
	if len(namesakes) > 0 {
		name += fmt.Sprintf(" #%d", len(namesakes)+1)
	}
	return on.Label(name)
}

// expect sets what every target must give: the given outputs, and the reference's for the rest.
func (c *trial) expect(given kn.Tensors) error {
	var err error
	if c.want, err = diverge.Reference.Evaluate(c.ctx, c.graph, c.inputs); err != nil {
		return fmt.Errorf("%v: %w", diverge.Reference, err)
	}
	stated, actual := map[string]string{}, map[string]string{}
	for name, t := range given {
		if err := t.Err(); err != nil {
			return fmt.Errorf("the wanted output %q: %w", name, err)
		}
		stated[name] = unwrap(t).Describe()
		if output := c.want[name]; output != nil {
			actual[name] = unwrap(output).Describe()
		}
	}
	if !maps.Equal(stated, actual) {
		return errors.New("the graph does not have the wanted outputs (-want +graph):\n" + cmp.Diff(stated, actual))
	}
	maps.Copy(c.want, given)
	return nil
}
