package kernels

import (
	"strings"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// Event describes a launch of a step, apart from its times. It fails with ir.Failf.
func (p *Placement) Event(s *Step) backend.TraceEvent {
	out := p.Resolve(s.Out)
	name := Name(s.Op, s.Program)
	e := backend.TraceEvent{Kernel: s, Name: name + " " + out.Describe(), Source: s.Source}
	for _, v := range s.Views() {
		e.Bytes += distinctBytes(p.Resolve(v))
	}
	each := float64(strings.Count(name, "+"))
	switch op := s.Op.(type) {
	case nil:
		if len(s.Program) > 0 {
			each++
		}
	case ir.MatMul, ir.BlockMatMul:
		each += 2 * p.count(s.Args[0].Shape[s.Args[0].Rank()-1:])
	case ir.Recurrence:
		e.Operations = 2 * p.count(s.Args[0].Shape) * p.count(s.Out.Shape[2:])
	case ir.Conv:
		each += 2 * p.count(s.Args[1].Shape[1:])
	case ir.ByteProduct:
		_, axis := op.Axes(0)
		each += 2 * p.count(s.Args[ir.ByteWeights].WithSize(axis, one).Shape)
	case ir.Pool:
		each += float64(op.Window.Taps())
	case ir.OverlapAdd:
		e.Operations = p.count(s.Args[0].Shape)
	case ir.Reduce:
		each += p.count(array.Pick(s.Args[0].Shape, op.Axes))
	case ir.Softmax, ir.Normalize:
		each += 5
	case ir.Attention, ir.MaskedAttention:
		last := s.Out.Rank() - 1
		scores := p.count(s.Out.Shape[:last]) * p.count(s.Args[1].Shape[last-1:last])
		e.Operations = 2 * scores * (p.count(s.Args[0].Shape[last:]) + p.count(s.Out.Shape[last:]))
	case ir.SparseMatMul:
		e.Operations = 2 * p.count(s.Args[2].Shape) * p.count(s.Out.Shape[2:])
	case ir.Gather, ir.GatherAlong: // it reads only what it picks
		e.Bytes += distinctBytes(out) - distinctBytes(p.Resolve(s.Args[0]))
	}
	e.Operations += each * float64(out.Len())
	return e
}

func (p *Placement) count(s shape.Shape) float64 { return float64(array.Count(p.Sizes.Ints(s))) }

func distinctBytes(a array.Array) float64 {
	bytes := float64(a.DType.Size())
	for axis, n := range a.Dims {
		if a.Strides[axis] != 0 || n == 0 {
			bytes *= float64(n)
		}
	}
	return bytes
}
