package eval

import (
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
)

// A block is the memory of a result, which lives while that or any view of it does.
type block struct{ bytes, holders int }

// A sketch is a value of a run, without its elements.
type sketch struct {
	array.Array
	*block
}

// measure returns the most memory that a run has at one time. It fails as soon as that is over the limit.
func (p *program) measure(sizes *ir.Sizes) (peak int, err error) {
	var source *ir.Source
	err = ir.Try(func() {
		values, alive := make([]sketch, len(p.constants)), 0
		for id, constant := range p.constants {
			values[id] = sketch{constant, &block{}}
		}
		for _, in := range p.graph.Inputs {
			values[in.Value.ID].Array = array.Over(in.Value.DType, nil, sizes.Dims(in.Value.Type)...)
		}
		for _, n := range p.nodes {
			source = n.Source
			result, args := &values[n.Results[0].ID], make([]array.Array, len(n.Args))
			for i, arg := range n.Args {
				args[i] = values[arg.ID].Array
			}
			dims, passing := sizes.Dims(n.Results[0].Type), 0
			if a, isView := view(n.Op, dims, args, sizes); isView {
				*result = sketch{a, values[n.Args[0].ID].block}
			} else {
				result.Array = array.Over(n.Results[0].DType, nil, dims...)
				result.bytes = result.Len() * result.DType.Size()
				passing = passingBytes(n.Op, result.Array, args)
				alive += result.bytes
			}
			result.holders++
			peak = max(peak, alive+passing)
			ir.Must(0, p.owner.CheckRun(peak))
			for _, arg := range n.Args {
				if v := &values[arg.ID]; p.lastReader[arg.ID] == n && v.block != nil {
					if v.holders--; v.holders == 0 {
						alive -= v.bytes
					}
					v.block = nil // the node may read it twice
				}
			}
		}
	})
	return peak, source.Wrap(err)
}

// passingBytes bounds what evaluate allocates for a primitive, besides its result. Slabs are too small to count.
func passingBytes(op ir.Op, out array.Array, args []array.Array) int {
	const wideBytes = 8
	if out.Len() == 0 {
		return 0
	}
	dense := func(a array.Array) int {
		if a.IsDense() {
			return 0
		}
		return a.Len() * a.DType.Size()
	}
	elements := out.Len()
	switch op.(type) {
	case ir.Gather:
		return dense(args[0]) + wideBytes*args[1].Len()
	case ir.Scatter:
		return dense(args[2]) + wideBytes*args[1].Len()
	case ir.Conv, ir.Pool:
		const rows = 3 // the offsets of a tap, what it reads, and the divisors
		elements += rows * array.Count(out.Dims[2:])
	case ir.Reduce, ir.Cumulative, ir.ArgSort, ir.MatMul:
	default:
		return 0
	}
	for _, arg := range args {
		elements += arg.Len()
	}
	return wideBytes * elements
}
