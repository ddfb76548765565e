// Package eval defines what each primitive computes, as plainly as it can. It is the reference backend, and all that
// works out a constant does so through it.
package eval

import (
	"context"
	"errors"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
)

// Engine is the reference backend.
type Engine struct {
	// Optimizes makes it take every rewrite, which tests the optimizer by itself. Otherwise it runs a graph's own steps,
	// and so shares no rewrite with the backends that it judges.
	Optimizes bool
}

func (Engine) Name() string { return "ref" }

func (Engine) Device() backend.Device { return nil }

func (Engine) Close() error { return nil }

func (e Engine) Target() backend.Target {
	keeps := func(n *ir.Node) bool {
		switch n.Op.(type) {
		case ir.Activation, ir.Softmax, ir.Normalize, ir.Attention:
			return e.Optimizes
		}
		return false
	}
	return backend.Target{Keeps: keeps, TakesEpilogue: func(*ir.Node) bool { return true }, OnlyLower: !e.Optimizes}
}

func (Engine) Prepare(g *ir.Graph, owner *backend.Owner) (backend.Program, error) {
	p := &program{owner: owner}
	err := ir.Try(func() {
		p.graph = ir.Inline(g, ir.KeepNone)
		p.constants = make([]array.Array, p.graph.ValueCount)
		p.lastReader = make([]*ir.Node, p.graph.ValueCount)
		for id, readers := range p.graph.Uses() {
			if len(readers) > 0 {
				p.lastReader[id] = readers[len(readers)-1]
			}
		}
		for _, n := range p.graph.Live() {
			switch op := n.Op.(type) {
			case ir.Input:
			case ir.Constant:
				p.constants[n.Results[0].ID] = p.load(op.Data)
			default:
				p.nodes = append(p.nodes, n)
			}
		}
	})
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *program) load(data *ir.Data) array.Array {
	var key any = data
	if _, held := data.Held(); !held {
		key = new(byte) // each load makes a copy of its own
	}
	ir.Must(0, p.owner.Claim(&p.claims, key, data.Len()*data.DType.Size()))
	return ir.Must(data.Load())
}

type program struct {
	owner      *backend.Owner
	claims     backend.Holder
	graph      *ir.Graph
	nodes      []*ir.Node
	constants  []array.Array // by value ID
	lastReader []*ir.Node    // by value ID; nil for an output
}

func (p *program) Bind(sizes *ir.Sizes) (backend.Bound, error) {
	peak, err := p.measure(sizes)
	return bound{p, sizes, peak}, err
}

func (p *program) Kernels() []string {
	kernels := make([]string, len(p.nodes))
	for i, n := range p.nodes {
		kernels[i] = n.String()
	}
	return kernels
}

func (p *program) Close() error { return p.claims.Release() }

type bound struct {
	*program
	sizes *ir.Sizes
	peak  int
}

func (b bound) ArenaBytes() int { return b.peak }

func (bound) Release() {}

func (b bound) Run(ctx context.Context, w *backend.Workspace, inputs, outputs []backend.Buffer) error {
	if err := w.Use(b.peak); err != nil {
		return err
	}
	defer w.Discard(b.peak)
	e := newEvaluator(ctx, b.sizes.Fork())
	var source *ir.Source
	err := ir.Try(func() {
		values := append([]array.Array(nil), b.constants...)
		for i, p := range b.graph.Inputs {
			values[p.Value.ID] = array.Over(p.Value.DType, inputs[i].Bytes(), e.sizes.Dims(p.Value.Type)...)
		}
		for _, n := range b.nodes {
			source = n.Source
			e.stopIfCancelled()
			args := make([]array.Array, len(n.Args))
			for i, arg := range n.Args {
				args[i] = values[arg.ID]
			}
			values[n.Results[0].ID] = e.evaluate(n.Op, n.Results[0].Type, args)
			for _, arg := range n.Args {
				if b.lastReader[arg.ID] == n {
					values[arg.ID] = array.Array{}
				}
			}
		}
		for i, p := range b.graph.Outputs {
			result := values[p.Value.ID]
			e.copy(array.Over(result.DType, outputs[i].Bytes(), result.Dims...), result)
		}
	})
	return source.Wrap(err)
}
