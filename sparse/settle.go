package sparse

import (
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/shape"
)

var evaluator = backend.EngineOf(ref.New()).(backend.Evaluator)

// settle returns v as a constant if a few nodes make it from constants, and otherwise as it is. So the same code
// serves fixed and fed patterns, and the work on a fixed one is done now, however large it is.
// It is only for patterns: nonzeros must stay connected to their sources, to have gradients.
func (b builder) settle(v *ir.Value) *ir.Value {
	const mostNodes = 64
	s := settler{budget: mostNodes, known: map[*ir.Value]array.Array{}}
	if v.Data() != nil || !s.evaluate(v) {
		return v
	}
	return b.Const(ir.Must(s.known[v].Dense()))
}

type settler struct {
	budget int
	known  map[*ir.Value]array.Array
}

// evaluate reports whether it could add v to what is known.
func (s *settler) evaluate(v *ir.Value) bool {
	if _, done := s.known[v]; done {
		return true
	}
	if data := v.Data(); data != nil {
		s.known[v] = ir.Must(data.Load())
		return true
	}
	if s.budget--; s.budget < 0 || !isFixedPrimitive(v.Node) {
		return false
	}
	args := make([]array.Array, len(v.Node.Args))
	for i, arg := range v.Node.Args {
		if !s.evaluate(arg) {
			return false
		}
		args[i] = s.known[arg]
	}
	s.known[v] = ir.Must(evaluator.Evaluate(v.Node.Op, v.Type, args, ir.NewSizes(nil)))
	return true
}

func isFixedPrimitive(n *ir.Node) bool {
	switch n.Op.(type) {
	case ir.Input, ir.Composite, ir.Control:
		return false
	}
	fixed := true
	n.EachSize(func(size shape.Size) {
		_, isNumber := size.Int()
		fixed = fixed && isNumber
	})
	return fixed
}
