package importer

import (
	"math"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/nms"
	"github.com/kn/kn/shape"
)

// setting returns an optional input of one element. Exporters also leave one out by making it empty.
func (n *node) setting(i int, otherwise *ir.Value) *ir.Value {
	if !n.has(i) || n.in(i).Shape.Count() == zero {
		return otherwise
	}
	return n.scalar(i)
}

// nonMaxSuppression runs on the host: each box waits for the verdict on all better ones, which suits no kernel.
func nonMaxSuppression(n *node) *ir.Value {
	scores := n.floatsAs(dtype.F32, n.ranked(1, 3), "the scores")
	corners := n.floatsAs(dtype.F32, n.Conform(n.ranked(0, 3), shape.Of(scores.Shape[0], scores.Shape[2], 4)), "the boxes")
	limit, none := n.setting(2, n.Dim(zero)), n.Like(scores, 0)
	requireIntegers(limit, "the number of boxes")
	args := []*ir.Value{corners, scores, n.Cast(limit, dtype.I64), n.floatsAs(dtype.F32, n.setting(3, none), "the overlap")}
	if least := n.setting(4, nil); least != nil {
		args = append(args, n.floatsAs(dtype.F32, least, "the score"))
	}
	centred, count := n.flag("center_point_box"), ir.NewSymbol("n")
	result := []ir.Type{{DType: dtype.I64, Shape: shape.Of(count, 3)}}
	return n.Host("non_max_suppression", args, result, []shape.Size{count}, func(h ir.HostRun, args []array.Array) {
		s := nms.Settings{
			Centred: centred, Limit: int(min(args[2].At(0).Int(), math.MaxInt32)), MaxOverlap: float32(args[3].At(0).Float()),
			HasMinScore: len(args) > 4, MinScore: float32(args[len(args)-1].At(0).Float()),
		}
		if dims := args[1].Dims; dims[2] > math.MaxInt32 {
			ir.Failf("there are %d boxes, and kn can compare %d", dims[2], math.MaxInt32)
		}
		kept := s.Suppress(elem.As[[4]float32](args[0].Bytes()), elem.As[float32](args[1].Bytes()), args[1].Dims[0], h.Spend)
		copy(h.Numbers(0, len(kept), 3).Bytes(), elem.Bytes(kept))
	})[0]
}
