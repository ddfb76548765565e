package exec

import (
	"context"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/backend"
)

// A value is a dense tensor in a run. Its element type is known from the graph.
type value struct {
	data []byte
	dims []int
}

// A frame is the state of one run. Each value that passes between stages has a slot in it.
type frame struct {
	*Executable
	ctx     context.Context
	values  []value  // by slot
	buffers []buffer // by slot
	sizes   []int    // by place in the size table
	plans   []*plan  // by stage: the last one used, which a loop is likely to want again
	results []array.Array

	workspace         *backend.Workspace // nil until the run is admitted
	expected          *forecast
	arena             int // the largest so far, since stages take turns with one
	copies, delivered tally

	extents         []extent
	copied, key     []int
	inputs, outputs [][]byte
}

func (e *Executable) borrow(ctx context.Context) *frame {
	f := e.frames.Get()
	if f.Executable == nil {
		slots := len(e.uses)
		f.Executable, f.values, f.buffers = e, make([]value, slots), make([]buffer, slots)
		f.sizes, f.plans = make([]int, len(e.sizes.sizes)), make([]*plan, len(e.stages))
	}
	f.ctx = ctx
	return f
}

// giveBack lets go of the plans, the workspace and the caller's memory.
func (e *Executable) giveBack(f *frame) {
	for i, p := range f.plans {
		if p != nil {
			e.stages[i].plans.release(p)
		}
	}
	clear(f.plans)
	clear(f.values)
	clear(f.inputs[:cap(f.inputs)])
	clear(f.outputs[:cap(f.outputs)])
	f.release()
	f.ctx, f.results = nil, nil
	e.frames.Put(f)
}

// A definition gives a symbol the size of an axis of a value.
type definition struct{ symbol, slot, axis int }

func (f *frame) define(definitions []definition) {
	for _, d := range definitions {
		f.sizes[d.symbol] = f.values[d.slot].dims[d.axis]
	}
}
