package exec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

type port struct {
	name string
	ir.Type
}

func portsOf(list []ir.Port) (ports []port) {
	for _, p := range list {
		ports = append(ports, port{p.Name, p.Value.Type})
	}
	return ports
}

// An axisRule says what one axis of an input means.
type axisRule struct {
	input, axis int
	symbol      int  // its place in the size table, or unknown for a fixed size
	defines     bool // whether this axis gives the symbol its value, or must agree with it
}

// A signature is all that a graph demands of its arguments, and says of its results.
type signature struct {
	inputs, outputs []port
	rules           []axisRule
	outputSizes     [][]int // places in the size table, or unknown for sizes that depend on data
	table           *sizeTable
	givesStrings    bool
}

// newSignature also returns checks for the axes whose sizes are formulas.
func newSignature(g *ir.Graph, table *sizeTable) (signature, []ir.Check) {
	s := signature{inputs: portsOf(g.Inputs), outputs: portsOf(g.Outputs), table: table}
	s.givesStrings = slices.ContainsFunc(s.outputs, func(p port) bool { return p.DType == dtype.String })
	var checks []ir.Check
	for i, p := range g.Inputs {
		for axis, size := range p.Value.Shape {
			rule := axisRule{input: i, axis: axis, symbol: unknown}
			if _, fixed := size.Int(); !fixed {
				where := fmt.Sprintf("axis %d of input %q", axis, p.Name)
				if _, isSymbol := size.Name(); !isSymbol {
					actual := ir.NewSymbol("size")
					checks = append(checks, ir.Check{Condition: ir.Condition{A: actual, B: size}, What: where})
					size = actual
				}
				name, _ := size.Name()
				if rule.symbol, rule.defines = table.place(size), table.origins[name] == ""; rule.defines {
					table.origins[name] = where
				}
			}
			s.rules = append(s.rules, rule)
		}
	}
	return s, checks
}

// read vets the inputs, and gives their symbols values.
func (s *signature) read(inputs []array.Array, sizes []int) error {
	input, axis, want := s.firstMisfit(inputs, sizes)
	switch {
	case input < 0:
		return nil
	case inputs[input].DType != s.inputs[input].DType:
		return s.mismatch(input, inputs[input], "the element type differs")
	case axis < 0:
		return s.mismatch(input, inputs[input], "the rank differs")
	}
	size := s.inputs[input].Shape[axis]
	name, _ := size.Name()
	reason := fmt.Sprintf("axis %d must have size %d%s", axis, want, s.table.explain(map[string]int{name: want}, size))
	return s.mismatch(input, inputs[input], reason)
}

// firstMisfit is read without the words. The input is -1 if all fit, and the axis is -1 for a wrong type or rank.
func (s *signature) firstMisfit(inputs []array.Array, sizes []int) (input, axis, want int) {
	for i := range inputs {
		if inputs[i].DType != s.inputs[i].DType || len(inputs[i].Dims) != s.inputs[i].Rank() {
			return i, -1, 0
		}
	}
	for _, rule := range s.rules {
		got := inputs[rule.input].Dims[rule.axis]
		want, fixed := s.inputs[rule.input].Shape[rule.axis].Int()
		if rule.defines {
			sizes[rule.symbol] = got
		}
		if !fixed {
			want = sizes[rule.symbol]
		}
		if got != want {
			return rule.input, rule.axis, want
		}
	}
	return -1, -1, 0
}

// nameSizes stores, by name, the values that read has given.
func (s *signature) nameSizes(sizes []int, symbols map[string]int) {
	for _, rule := range s.rules {
		if rule.defines {
			name, _ := s.table.sizes[rule.symbol].Name()
			symbols[name] = sizes[rule.symbol]
		}
	}
}

func (s *signature) mismatch(input int, got array.Array, reason string) error {
	want := s.inputs[input]
	return backend.BadInputf("input %q must be %v, but is %s: %s", want.name, want.Type, got.Describe(), reason)
}

// explain says where the symbols in some sizes got their values.
func (t *sizeTable) explain(symbols map[string]int, sizes ...shape.Size) string {
	var parts []string
	for _, size := range sizes {
		for _, name := range size.Symbols() {
			part := fmt.Sprintf("%s=%d from %s", name, symbols[name], t.origins[name])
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
