// Package exec runs a graph on any backend. It checks the inputs, splits the graph into straight-line stages at its
// branches, loops and sizes that depend on data, binds each stage to its sizes through a cache, and makes the
// caller's arrays dense and distinct, as backends want them.
package exec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/shape"
)

// Options say how to compile.
type Options struct {
	Engine backend.Engine
	// Unoptimized makes only the rewrites that the backend needs.
	Unoptimized bool
	// LastPass, unless empty, stops the optimizer after that pass, for an engine that only looks at the graph.
	LastPass string
	Limits   quota.Limits
	// HasInstances prepares for outputs that grow where a [State] has them.
	HasInstances bool
	// Seeder is needed to run a graph that draws random numbers.
	Seeder *Seeder
}

func (o Options) newOwner() *backend.Owner {
	owner := &backend.Owner{Limits: o.Limits}
	if o.Engine != nil {
		owner.Device = o.Engine.Device()
	}
	return owner
}

// An Executable is a compiled graph. It is safe for concurrent use, except for Close.
type Executable struct {
	signature signature
	main      *routine
	stages    []*stage  // of the main routine and of all within it
	uses      []slotUse // by slot
	growing   []growing
	sizes     sizeTable
	frames    backend.Pool[frame]
	draws     bool // random numbers
	isProbe   bool // it reads the state of an instance, and leaves that as it is

	owner      *backend.Owner
	unforeseen atomic.Int64 // the bytes that data has lately added to the forecast of a run
}

// Compile prepares g for a backend. It keeps no reference to g's nodes, so that weights which were packed can be freed.
func Compile(g *ir.Graph, options Options) (*Executable, error) {
	return compileFor(options.newOwner(), g, options)
}

func compileFor(owner *backend.Owner, g *ir.Graph, options Options) (*Executable, error) {
	e := &Executable{owner: owner}
	if err := e.compile(g, options); err != nil {
		return nil, errors.Join(err, e.closeStages())
	}
	return e, nil
}

func (e *Executable) compile(g *ir.Graph, options Options) (err error) {
	defer bug.Catch(&err)
	if options.Engine == nil {
		return errors.New("the backend is nil")
	}
	if err := checkGraph(g, e.owner); err != nil {
		return err
	}
	return ir.Try(func() { newCompiler(e, options).compileMain(ir.SpellOutRecurrences(g, options.Engine.Target().Keeps)) })
}

// Kernels describes each kernel, in the order of running.
func (e *Executable) Kernels() []string { return e.main.kernels() }

// Close frees everything. No run may be in progress or follow.
func (e *Executable) Close() error {
	e.owner.Close()
	return e.closeStages()
}

// closeStages leaves the owner to other variants.
func (e *Executable) closeStages() error {
	var err error
	for _, s := range e.stages {
		err = errors.Join(err, s.close())
	}
	return err
}

// Measure returns the sizes of the outputs for inputs with the sizes of these. A size that depends on data is -1.
func (e *Executable) Measure(inputs []array.Array) (outputs [][]int, err error) {
	defer bug.Catch(&err)
	f := e.borrow(context.Background())
	defer e.giveBack(f)
	if err := e.signature.read(inputs, f.sizes); err != nil {
		return nil, err
	}
	f.layOut(1)
	if _, err := e.main.stages[0].bind(f); err != nil {
		return nil, err
	}
	for _, sizes := range e.signature.outputSizes {
		dims := slices.Repeat([]int{-1}, len(sizes))
		for axis, size := range sizes {
			if size != unknown {
				dims[axis] = f.sizes[size]
			}
		}
		outputs = append(outputs, dims)
	}
	return outputs, nil
}

// Run computes the outputs. One that is the zero Array is allocated. Outputs may overlap inputs, but not each other.
func (e *Executable) Run(ctx context.Context, inputs, outputs []array.Array) error {
	return e.run(ctx, nil, inputs, outputs, nothingToDrop)
}

func nothingToDrop(error) bool { return false }

// run tries again after a refusal: if makeRoom reports that it has let go of weights, and without room to spare.
func (e *Executable) run(
	ctx context.Context, state *State, inputs, outputs []array.Array, makeRoom func(refusal error) bool,
) (err error) {
	defer bug.Catch(&err)
	if err := ctx.Err(); err != nil {
		return err
	}
	f := e.borrow(ctx)
	defer e.giveBack(f)
	if err := e.signature.read(inputs, f.sizes); err != nil {
		return err
	}
	if err := f.linkState(state); err != nil {
		return err
	}
	if err := f.takeArguments(inputs, outputs); err != nil {
		return err
	}
	hasSpare := f.layOut(2)
	if err = f.attempt(inputs); err != nil && makeRoom(err) {
		err = f.attempt(inputs)
	}
	if hasSpare && errors.Is(err, limits.ErrExceeded) {
		f.release()
		f.layOut(1)
		err = f.attempt(inputs)
	}
	if err == nil {
		f.commit()
	}
	return err
}

func (f *frame) attempt(inputs []array.Array) error {
	if f.workspace == nil {
		if err := f.admit(inputs); err != nil {
			return err
		}
	}
	err := f.compute(inputs)
	if err != nil && f.workspace.Shed() {
		err = f.compute(inputs)
	}
	return err
}

// compute may be repeated after a refusal, since it counts all its memory before it writes over any input.
func (f *frame) compute(inputs []array.Array) (err error) {
	defer func() { err = cmp.Or(f.workspace.Wait(), err) }() // a fault in what is queued came first
	f.strings, f.spent, f.placedInResults = nil, 0, 0
	if err := f.use(&f.delivered, f.toDeliver); err != nil {
		return err
	}
	if err := f.copyInputs(inputs); err != nil {
		return err
	}
	if err := f.main.run(f); err != nil {
		return err
	}
	if err := f.prepareHandover(); err != nil {
		return err
	}
	return f.deliverResults()
}

// A sizeTable gives each size that a run must know a place in [frame.sizes].
type sizeTable struct {
	sizes   []shape.Size
	places  map[shape.Size]int
	origins map[string]string // where each symbol gets its value, in words
}

// unknown stands for the place of a size that is not in the table.
const unknown = -1

func newSizeTable() sizeTable {
	return sizeTable{places: map[shape.Size]int{}, origins: map[string]string{}}
}

func (t *sizeTable) place(size shape.Size) int {
	i, ok := t.places[size]
	if !ok {
		i = len(t.sizes)
		t.sizes, t.places[size] = append(t.sizes, size), i
	}
	return i
}
