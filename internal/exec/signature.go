package exec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/shape"
)

type port struct {
	name string
	ir.Type
}

// An origin is the axis of an input from which a symbol takes its value.
type origin struct{ input, axis int }

// A signature is all that a graph demands of its arguments, and says of its results.
type signature struct {
	inputs, outputs []port
	checks          []ir.Check
	origins         map[string]origin
}

func newSignature(g *ir.Graph) (signature, error) {
	s := signature{checks: g.Checks, origins: map[string]origin{}}
	for i, p := range g.Inputs {
		s.inputs = append(s.inputs, port{p.Name, p.Value.Type})
		for axis, size := range p.Value.Shape {
			name, isSymbol := size.Name()
			if _, taken := s.origins[name]; isSymbol && !taken {
				s.origins[name] = origin{i, axis}
			}
		}
	}
	for _, p := range g.Outputs {
		s.outputs = append(s.outputs, port{p.Name, p.Value.Type})
	}
	return s, s.checkSymbols(g)
}

// checkSymbols makes sure that the inputs give every symbol a value.
func (s *signature) checkSymbols(g *ir.Graph) (err error) {
	seen := map[shape.Size]bool{}
	var source *ir.Source
	visit := func(size shape.Size) shape.Size {
		if _, fixed := size.Int(); fixed || seen[size] {
			return size
		}
		seen[size] = true
		for _, name := range size.Symbols() {
			if _, ok := s.origins[name]; !ok && err == nil {
				err = source.Wrap(fmt.Errorf("the size %q is not by itself the size of any axis of an input", name))
			}
		}
		return size
	}
	for _, n := range g.Nodes {
		source = n.Source
		if op, ok := n.Op.(ir.SizedOp); ok {
			op.MapSizes(visit)
		}
		for _, v := range n.Results {
			for _, size := range v.Shape {
				visit(size)
			}
		}
	}
	for _, c := range g.Checks {
		source = c.Source
		visit(c.A)
		visit(c.B)
	}
	return err
}

func (s *signature) checkTypes(inputs []array.Array) error {
	for i, in := range inputs {
		want := s.inputs[i]
		switch {
		case in.DType != want.DType:
			return backend.BadInputf("input %q must be %v, but is %s: the element type differs", want.name, want.Type, in.Describe())
		case len(in.Dims) != want.Rank():
			return backend.BadInputf("input %q must be %v, but is %s: the rank differs", want.name, want.Type, in.Describe())
		}
	}
	return nil
}

// bind gives the symbols their values, and tests every condition on them.
func (s *signature) bind(inputs []array.Array) (sizes *ir.Sizes, outputDims [][]int, err error) {
	symbols := make(map[string]int, len(s.origins))
	for name, from := range s.origins {
		symbols[name] = inputs[from.input].Dims[from.axis]
	}
	sizes = ir.NewSizes(symbols)
	err = ir.Try(func() {
		for i, want := range s.inputs {
			for axis, size := range want.Shape {
				if n := sizes.Int(size); n != inputs[i].Dims[axis] {
					ir.Failf("input %q must be %v, but is %s: axis %d must have size %d%s",
						want.name, want.Type, inputs[i].Describe(), axis, n, s.explain(symbols, size))
				}
			}
		}
		for _, c := range s.checks {
			if a, b := sizes.Int(c.A), sizes.Int(c.B); !c.Holds(a, b) {
				ir.Failf("%w%s", c.Source.Wrap(c.Violation(a, b)), s.explain(symbols, c.A, c.B))
			}
		}
		for _, out := range s.outputs {
			outputDims = append(outputDims, sizes.Dims(out.Type))
		}
	})
	return sizes, outputDims, backend.Fault(err)
}

// explain says where the symbols in some sizes got their values.
func (s *signature) explain(symbols map[string]int, sizes ...shape.Size) string {
	var parts []string
	for _, size := range sizes {
		for _, name := range size.Symbols() {
			from := s.origins[name]
			part := fmt.Sprintf("%s=%d from axis %d of input %q", name, symbols[name], from.axis, s.inputs[from.input].name)
			if !slices.Contains(parts, part) {
				parts = append(parts, part)
			}
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + strings.Join(parts, "; ") + ")"
}

// checkOutputs vets the arrays that the caller gave for outputs, and then allocates the others.
func (s *signature) checkOutputs(outputs []array.Array, dims [][]int) error {
	for i, out := range outputs {
		want := s.outputs[i]
		switch {
		case !out.DType.Valid():
			continue
		case out.DType != want.DType || !slices.Equal(out.Dims, dims[i]):
			return backend.BadInputf("output %q must be %v%v, but is %s", want.name, want.DType, shape.FromInts(dims[i]), out.Describe())
		case out.Repeats():
			return backend.BadInputf("output %q overlaps itself", want.name)
		}
		for j, earlier := range outputs[:i] {
			if earlier.DType.Valid() && array.Overlap(earlier, out) {
				return backend.BadInputf("outputs %q and %q overlap", s.outputs[j].name, want.name)
			}
		}
	}
	for i, want := range s.outputs {
		if !outputs[i].DType.Valid() {
			var err error
			if outputs[i], err = array.New(want.DType, dims[i]...); err != nil {
				return fmt.Errorf("output %q: %w", want.name, err)
			}
		}
	}
	return nil
}
