package sample

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/tensor"
)

// Draw returns all the inputs of a model that has a graph: those given, and seeded ones for the rest.
//
// Floats are uniform in [-1, 1). Unless plain asks for all to be 1, integers and bools vary as far as their uses
// allow: indices over the axis that they index, bytes over their whole range, and others, such as masks, between 0 and
// 1. Inputs that decide a size or the graph are always 1.
func (m *Model) Draw(seed uint64, plain bool) (kn.Tensors, error) {
	inputs, sizes := maps.Clone(m.Given), ir.NewSizes(m.Sizes)
	uses := m.Graph.Uses()
	var bytes int64
	for i, p := range m.Graph.Inputs {
		if inputs[p.Name] != nil {
			continue
		}
		err := ir.Try(func() {
			t, dims := p.Value.DType, sizes.Dims(p.Value.Type)
			bytes += int64(ir.Must(array.ByteSize(t, dims)))
			ir.Must(0, m.Limits.CheckMemory("the made-up input", bytes))
			random := rand.New(rand.NewPCG(seed, uint64(i))) // so that giving one input leaves the others as they were
			switch {
			case slices.Contains(m.Ones, p.Name):
				inputs[p.Name] = drawIntegers(random, t, dims, span{1, 1})
			case t.IsFloat() || t == dtype.String || plain:
				inputs[p.Name] = cases.Draw(random, t, dims)
			default:
				inputs[p.Name] = drawIntegers(random, t, dims, m.spanOf(p.Value, uses))
			}
			ir.Must(0, inputs[p.Name].Err())
		})
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", p.Name, err)
		}
	}
	return inputs, nil
}

// DrawsIntegers reports whether an input that was not given holds integers or bools.
func (m *Model) DrawsIntegers() bool {
	return slices.ContainsFunc(m.Inputs, func(p ir.Port) bool { return m.Given[p.Name] == nil && !p.Value.DType.IsFloat() })
}

// A span is the integers from low to high, both included.
type span struct{ low, high int }

func drawIntegers(random *rand.Rand, t dtype.Type, dims []int, within span) *tensor.Tensor {
	drawn := tensor.Zeros(dtype.I32, dims...)
	values, _ := tensor.Data[int32](drawn) // drawn carries the error on
	for i := range values {
		values[i] = int32(within.low + random.IntN(within.high-within.low+1))
	}
	return drawn.Cast(t)
}

// spanOf follows an input through all that is computed from it before it becomes a float.
func (m *Model) spanOf(input *ir.Value, uses ir.Uses) span {
	indexed := math.MaxInt32
	// Each value that is reached says whether it still has the input's own elements.
	verbatim := map[*ir.Value]bool{input: true}
	for work := []*ir.Value{input}; len(work) > 0; work = work[1:] {
		v := work[0]
		for _, n := range uses[v.ID] {
			if n == nil {
				continue
			}
			if _, isBind := n.Op.(ir.Bind); isBind && input.Rank() < 2 { // not the data of a NonZero
				return span{1, 1}
			}
			if count, isIndex := m.positions(n, v); isIndex && verbatim[v] {
				indexed = min(indexed, count)
			}
			for _, result := range n.Results {
				if _, seen := verbatim[result]; !seen && !result.DType.IsFloat() {
					verbatim[result], work = verbatim[v] && passesOn(n, v), append(work, result)
				}
			}
		}
	}
	whole, isByte := map[dtype.Type]span{dtype.U8: {0, 255}, dtype.I8: {-128, 127}}[input.DType]
	switch {
	case indexed < math.MaxInt32 && isByte:
		return span{0, min(indexed-1, whole.high)}
	case indexed < math.MaxInt32 && input.DType.Size() == 2:
		return span{0, min(indexed-1, math.MaxInt16)}
	case indexed < math.MaxInt32:
		return span{0, indexed - 1}
	case isByte:
		return whole
	}
	return span{0, 1}
}

// positions returns the size of the axis that n indexes with v, if it does. One that only a run can tell counts as 1.
func (m *Model) positions(n *ir.Node, v *ir.Value) (count int, isIndex bool) {
	var axis int
	switch op := n.Op.(type) {
	case ir.Gather:
		axis = op.Axis
	case ir.Scatter:
		axis = op.Axis
	default:
		return 0, false
	}
	count, _ = n.Args[0].Shape[axis].Eval(m.Sizes)
	return max(count, 1), n.Args[1] == v
}

// passesOn reports whether the elements of v come out of n unchanged.
func passesOn(n *ir.Node, v *ir.Value) bool {
	switch n.Op.(type) {
	case ir.Cast, ir.Concat:
		return n.Results[0].DType != dtype.Bool
	case ir.Gather, ir.Pad:
		return n.Args[0] == v
	case ir.Select:
		return n.Args[0] != v
	}
	return ir.IsView(n.Op)
}
