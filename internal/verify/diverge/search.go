// Package diverge finds the node at which a backend leaves the reference.
package diverge

import (
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/kn/kn"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/eval"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/runtime/ref"
)

// A Target is one way to compile a graph.
type Target struct {
	Backend   *kn.Backend
	Optimized bool
}

// Reference is the target that defines what is right.
var Reference = Target{Backend: ref.New()}

// Label returns text such as "cpu, optimised", given the name of the backend.
func (on Target) Label(name string) string {
	if on.Optimized {
		return name + ", optimised"
	}
	return name + ", not optimised"
}

func (on Target) String() string { return on.Label(on.Backend.Name()) }

// With compiles g, uses the model and closes it.
func (on Target) With(g *graph.Graph, use func(*kn.Model) error, options ...kn.Option) error {
	b := on.Backend
	if on.Optimized && backend.EngineOf(b) == (eval.Engine{}) {
		b = backend.New[kn.Backend](eval.Engine{Optimizes: true})
	}
	options = append(slices.Clip(options), kn.WithBackend(b))
	if !on.Optimized {
		options = append(options, kn.WithoutOptimization())
	}
	m, err := kn.Compile(g, options...)
	if err != nil {
		return err
	}
	return errors.Join(use(m), m.Close())
}

// Evaluate compiles g and runs it once, on copies of the inputs.
func (on Target) Evaluate(
	ctx context.Context, g *graph.Graph, inputs kn.Tensors, options ...kn.Option,
) (outputs kn.Tensors, err error) {
	copies := kn.Tensors{}
	for name, t := range inputs {
		copies[name] = t.Clone()
	}
	err = on.With(g, func(m *kn.Model) error {
		outputs, err = m.Run(ctx, copies)
		return err
	}, options...)
	return outputs, err
}

// ProbeName is the name of the one output of a probe.
const ProbeName = "probe"

// A Search looks for a value that diverges although its operands do not. Making every value an output would prevent
// the very fusion that may be at fault, so each probe is a graph that ends at one value.
type Search struct {
	Graph *ir.Graph
	// Probe says how the output of a part of the graph diverges, or returns nil if it does not.
	Probe func(part *graph.Graph) error
	// Visible, unless nil, picks the values that may be named. The others count as the insides of those.
	Visible func(*ir.Value) bool

	probed map[*ir.Value]error
}

// From returns such a value among v and those that it depends on, and how it diverges. Both are nil if v does not.
func (s *Search) From(v *ir.Value) (*ir.Value, error) {
	if !s.diverges(v) {
		return nil, nil
	}
	for {
		v = s.bisect(v)
		operands := s.operands(v)
		i := slices.IndexFunc(operands, s.diverges)
		if i < 0 {
			return v, s.probed[v]
		}
		v = operands[i]
	}
}

// bisect returns an early value that diverges among v, which does, and those that it depends on.
func (s *Search) bisect(v *ir.Value) *ir.Value {
	var earlier []*ir.Value
	for _, n := range s.endingAt(v).Live() {
		if n == v.Node {
			break
		}
		for _, result := range n.Results {
			if len(n.Args) > 0 && s.isVisible(result) {
				earlier = append(earlier, result)
			}
		}
	}
	return append(earlier, v)[sort.Search(len(earlier), func(i int) bool { return s.diverges(earlier[i]) })]
}

func (s *Search) isVisible(v *ir.Value) bool {
	_, hasNoElements := v.Node.Op.(ir.Bind)
	return !hasNoElements && (s.Visible == nil || s.Visible(v))
}

// operands returns the nearest visible values that v is computed from.
func (s *Search) operands(v *ir.Value) (found []*ir.Value) {
	seen := map[*ir.Value]bool{}
	for work := slices.Clone(v.Node.Args); len(work) > 0; work = work[1:] {
		switch arg := work[0]; {
		case seen[arg]:
		case s.isVisible(arg):
			found = append(found, arg)
		default:
			work = append(work, arg.Node.Args...)
		}
		seen[work[0]] = true
	}
	return found
}

func (s *Search) endingAt(v *ir.Value) *ir.Graph {
	part := *s.Graph
	part.Outputs = []ir.Port{{Name: ProbeName, Value: v}}
	return &part
}

func (s *Search) diverges(v *ir.Value) bool {
	if s.probed == nil {
		s.probed = map[*ir.Value]error{}
	}
	if _, ok := s.probed[v]; !ok {
		s.probed[v] = s.Probe((*graph.Graph)(ir.NewDraft(s.endingAt(v))))
	}
	return s.probed[v] != nil
}
