// Package exec runs a graph on any backend: it checks the inputs, binds sizes, caches the result, and makes the
// caller's arrays dense and distinct, as backends want them.
package exec

import (
	"context"

	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/internal/pool"
	"github.com/kn/kn/optimizer"
)

// An Executable is a compiled graph. It is safe for concurrent use, except for Close.
type Executable struct {
	signature signature
	program   backend.Program
	plans     planCache
	calls     pool.Free[call]
}

// Compile prepares g for a backend. It keeps no reference to g's nodes, so that weights which were packed can be freed.
func Compile(g *ir.Graph, options optimizer.Options) (*Executable, error) {
	lowered, err := optimizer.Optimize((*graph.Graph)(ir.NewDraft(g)), options)
	if err != nil {
		return nil, err
	}
	if g, err = (*ir.Draft)(lowered).Graph(); err != nil {
		return nil, err
	}
	e := &Executable{}
	if e.signature, err = newSignature(g); err != nil {
		return nil, err
	}
	if e.program, err = backend.EngineOf(options.Backend).Prepare(g); err != nil {
		return nil, err
	}

	return e, nil
}

// Kernels describes each kernel, in the order of running.
func (e *Executable) Kernels() []string { return e.program.Kernels() }

// Close frees everything. No run may be in progress or follow.
func (e *Executable) Close() error {
	e.plans.clear()
	return e.program.Close()
}

// Measure returns the sizes of the outputs, and the working memory in bytes, for inputs with the sizes of these.
func (e *Executable) Measure(inputs []array.Array) (outputs [][]int, arenaBytes int, err error) {
	p, err := e.plan(inputs)
	if err != nil {
		return nil, 0, err
	}
	defer e.plans.release(p)
	return p.outputDims, p.bound.ArenaBytes(), nil
}

// Run computes the outputs. One that is the zero Array is allocated. Outputs may overlap inputs, but not each other.
func (e *Executable) Run(ctx context.Context, inputs, outputs []array.Array) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	p, err := e.plan(inputs)
	if err != nil {
		return err
	}
	defer e.plans.release(p)
	if err := e.signature.checkOutputs(outputs, p.outputDims); err != nil {
		return err
	}
	c := e.calls.Get()
	defer e.calls.Put(c)
	return c.run(ctx, p.bound, inputs, outputs)
}

func (e *Executable) plan(inputs []array.Array) (*plan, error) {
	if err := e.signature.checkTypes(inputs); err != nil {
		return nil, err
	}
	return e.plans.acquire(inputs, e.bind)
}

func (e *Executable) bind(inputs []array.Array) (*plan, error) {
	sizes, outputDims, err := e.signature.bind(inputs)
	if err != nil {
		return nil, err
	}
	p := &plan{outputDims: outputDims}
	return p, ir.Try(func() { p.bound = ir.Must(e.program.Bind(sizes)) })
}
