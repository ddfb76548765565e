package inspect

import (
	"fmt"
	"strings"

	"github.com/kn/kn/cmd/kncli/internal/drawing"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/shape"
)

// A lister lists kn's own graphs. It numbers their values on from one graph to the next.
type lister struct {
	values int
	given  map[string]shape.Size
}

func newLister(m *sample.Model) *lister {
	l := &lister{given: map[string]shape.Size{}}
	for name, n := range m.GivenSizes() {
		l.given[name] = shape.Fixed(n)
	}
	return l
}

// typeOf returns the type of v with the sizes that the user has given.
func (l *lister) typeOf(v *ir.Value) ir.Type {
	t := ir.Type{DType: v.DType}
	for _, size := range v.Shape {
		t.Shape = append(t.Shape, size.Substitute(l.given))
	}
	return t
}

func (l *lister) newName() string {
	l.values++
	return fmt.Sprint("%", l.values)
}

// graph lists g. Its last inputs are the given values of the graph around it.
func (l *lister) graph(g *ir.Graph, outer []operand) *Listing {
	listing := &Listing{}
	var inputs []operand
	for _, p := range g.Inputs[:len(g.Inputs)-len(outer)] {
		inputs = append(inputs, l.input(listing, l.port(p)))
	}
	for i, from := range l.nodes(listing, g, append(inputs, outer...)) {
		listing.outputs = append(listing.outputs, output{l.port(g.Outputs[i]), from})
	}
	return listing
}

func (l *lister) port(p ir.Port) value { return value{p.Name, l.typeOf(p.Value).String()} }

func (l *lister) input(listing *Listing, v value) operand {
	if v.name == "" || strings.HasPrefix(v.name, "%") { // it could be taken for a number of ours
		v.name = l.newName() + v.name
	}
	listing.inputs = append(listing.inputs, v)
	return operand{name: v.name}
}

// nodes adds the nodes of g to a listing, and returns its outputs. Constants and views of them become operands.
func (l *lister) nodes(listing *Listing, g *ir.Graph, inputs []operand) (outputs []operand) {
	operands := make([]operand, g.ValueCount)
	for i, p := range g.Inputs {
		operands[p.Value.ID] = inputs[i]
	}
	for _, n := range g.Live() {
		var args []operand
		for _, arg := range n.Args {
			args = append(args, operands[arg.ID])
		}
		result := n.Results[0]
		switch op := n.Op.(type) {
		case ir.Input:
			continue
		case ir.Constant:
			held, _ := op.Held()
			operands[result.ID].constant = constantText(result.Type, held)
			continue
		}
		if ir.IsView(n.Op) && args[0].constant != "" {
			if _, repeats := n.Op.(ir.Broadcast); !repeats && n.Args[0].Shape.Count() != one {
				args[0].constant = result.String()
			}
			operands[result.ID] = args[0]
			continue
		}
		listed := l.node(n, args)
		for _, v := range n.Results {
			if _, isBind := n.Op.(ir.Bind); !isBind {
				operands[v.ID].name = l.newName()
				listed.results = append(listed.results, value{operands[v.ID].name, l.typeOf(v).String()})
			}
		}
		listing.nodes = append(listing.nodes, listed)
	}
	for _, p := range g.Outputs {
		outputs = append(outputs, operands[p.Value.ID])
	}
	return outputs
}

var one = shape.Fixed(1)

var bodyTitles = map[string][]string{"if": {"then", "else"}, "loop": {"body"}}

func (l *lister) node(n *ir.Node, args []operand) node {
	name, attributes := ir.Name(n.Op), attributesOf(n.Op)
	listed := node{op: name, origin: originOf(n.Source), operands: args, attributes: attributes}
	own := 1
	switch op := n.Op.(type) {
	case ir.Fused:
		listed.op, listed.attributes = kernels.Name(op.Head, op.Program), attributesOf(op.Head)
	case ir.Bind:
		listed.attributes, listed.notes = nil, attributes
	case ir.Loop:
		own = op.Carried + op.Scanned
	case ir.Host, ir.Seed:
		own, listed.attributes = len(args), nil
	}
	listed.style = styleOf(listed.op)
	if control, ok := n.Op.(ir.Control); ok {
		listed.style, listed.operands = drawing.Control, args[:own]
		for i, g := range control.Subgraphs() {
			listed.bodies = append(listed.bodies, l.graph(g, args[own:]))
			listed.bodies[i].title = bodyTitles[name][i]
		}
	}
	return listed
}

func attributesOf(op ir.Op) []string {
	if op == nil {
		return nil
	}
	_, attributes, _ := strings.Cut(op.String(), " ")
	if strings.HasPrefix(attributes, "#") { // the serial number of a control operation
		_, attributes, _ = strings.Cut(attributes, " ")
	}
	return []string{attributes}
}

func originOf(source *ir.Source) string {
	names := source.Names()
	if len(names) > 1 {
		return fmt.Sprintf("%s +%d", names[0], len(names)-1)
	}
	return strings.Join(names, "")
}

// constantText shows the elements of a short list or a scalar, if they are held, and otherwise the type.
func constantText(t ir.Type, held array.Array) string {
	if !held.DType.Valid() || held.Len() > fewElements || t.Rank() > 1 && held.Len() != 1 {
		return t.String()
	}
	elements := make([]elem.Scalar, held.Len())
	for i := range elements {
		elements[i] = held.At(i)
	}
	if t.Rank() != 1 {
		return "{" + elements[0].String() + "}"
	}
	return "{" + strings.Join(texts(elements), ",") + "}"
}
