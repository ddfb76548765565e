// Package rows proves that a graph treats the rows of a batch independently. What it cannot follow, it does not prove.
package rows

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A kind says what a value depends on.
type kind uint8

const (
	mixed  kind = iota // anything
	shared             // neither the rows nor their number
	byRow              // each element belongs to one row, and depends on that alone
)

// A state is what is known of a value.
type state struct {
	kind
	// The axis of a byRow value is so many runs of the batch, each row of which may have several positions.
	axis int
	runs shape.Size
	integers
}

func (s state) liesLike(t state) bool {
	return s.kind == t.kind && s.axis == t.axis && s.runs == t.runs
}

var zero, one = shape.Fixed(0), shape.Fixed(1)

func along(axis int) state { return state{kind: byRow, axis: axis, runs: one} }

// A prover has the symbol for the number of rows.
type prover struct {
	batch string
	names ir.SymbolNames
}

// AreIndependent reports whether the first axis of every input and output is one batch, and each row of an output depends
// only on that row of the inputs, wherever it stands and however many there are. It also returns the batch's symbols.
func AreIndependent(g *ir.Graph) (symbols []string, proved bool) {
	for _, p := range g.Inputs {
		if p.Value.Rank() == 0 {
			return nil, false
		}
		name, isSymbol := p.Value.Shape[0].Name()
		if !isSymbol {
			return nil, false
		} else if !slices.Contains(symbols, name) {
			symbols = append(symbols, name)
		}
	}
	err := ir.Try(func() {
		proved = len(symbols) > 0 && (&prover{symbols[0], ir.SymbolNames{}}).proves(withOneBatch(g, symbols))
	})
	return symbols, proved && err == nil
}

func withOneBatch(g *ir.Graph, symbols []string) *ir.Graph {
	if len(symbols) == 1 {
		return g
	}
	same := map[string]shape.Size{}
	for _, name := range symbols {
		same[name] = shape.Symbol(symbols[0])
	}
	var b ir.Builder
	args := make([]*ir.Value, len(g.Inputs))
	for i, p := range g.Inputs {
		t := ir.Type{DType: p.Value.DType}
		for _, size := range p.Value.Shape {
			t.Shape = append(t.Shape, size.Substitute(same))
		}
		args[i] = b.Input(p.Name, t)
	}
	for _, v := range b.Call(g, args) {
		b.Output("", v)
	}
	return b.Graph()
}

func (p *prover) proves(g *ir.Graph) bool {
	inputs := make([]state, len(g.Inputs))
	for i, port := range g.Inputs {
		if inputs[i] = p.fit(along(0), port.Value.Shape); inputs[i].kind == mixed {
			return false
		}
	}
	for i, s := range p.follow(g, inputs) {
		if !s.liesLike(along(0)) || s.countsRows() || g.Outputs[i].Value.Shape[0] != shape.Symbol(p.batch) {
			return false
		}
	}
	return true
}

// follow returns the states of a graph's outputs. It fails with ir.Failf if the rows decide a size or a branch.
func (p *prover) follow(g *ir.Graph, inputs []state) []state {
	states := make([]state, g.ValueCount)
	for i, port := range g.Inputs {
		states[port.Value.ID] = inputs[i]
	}
	var args []state
	for _, n := range g.Live() {
		if _, isInput := n.Op.(ir.Input); isInput {
			continue
		}
		if part := partOfConcat(n); part != nil {
			states[n.Results[0].ID] = states[part.ID]
			continue
		}
		args = args[:0]
		for _, v := range n.Args {
			args = append(args, states[v.ID])
		}
		for i, s := range p.node(n, args) {
			states[n.Results[i].ID] = p.fit(s, n.Results[i].Shape)
		}
	}
	outputs := make([]state, len(g.Outputs))
	for i, port := range g.Outputs {
		outputs[i] = states[port.Value.ID]
	}
	return outputs
}

func (p *prover) mentions(size shape.Size) bool { return slices.Contains(p.names.In(size), p.batch) }

// perRow returns a size over the number of rows, if it is a multiple of that.
func (p *prover) perRow(size shape.Size) (shape.Size, bool) {
	batch := shape.Symbol(p.batch)
	if size == batch {
		return one, true
	}
	each := size.Substitute(map[string]shape.Size{p.batch: one})
	return each, each.Mul(batch) == size
}

// fit returns a state if the number of rows decides just the size that it says, and otherwise mixed.
func (p *prover) fit(s state, sizes shape.Shape) state {
	for axis, size := range sizes {
		isBatch := s.kind == byRow && axis == s.axis
		if p.mentions(size) != isBatch {
			return state{}
		}
	}
	if s.kind == byRow {
		if _, ok := p.perRow(sizes[s.axis]); !ok {
			return state{}
		}
	}
	return s
}

func (p *prover) node(n *ir.Node, args []state) []state {
	switch op := n.Op.(type) {
	case ir.Control:
		return p.control(n, args)
	case ir.Composite:
		if s, ok := p.composite(n, args); ok {
			return []state{s}
		}
		var b ir.Builder
		params := make([]*ir.Value, len(args))
		for i, v := range n.Args {
			params[i] = b.Input("", v.Type)
		}
		for _, v := range op.Body(&b, params) {
			b.Output("", v)
		}
		return p.follow(b.Graph(), args)
	}
	return []state{p.primitive(n, args)}
}
