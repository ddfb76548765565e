package sparse

import (
	"github.com/kn/kn/internal/core/eval"
	"github.com/kn/kn/internal/core/ir"
)

// settle returns v as a constant if a few nodes make it from constants, and otherwise as it is. So the same code
// serves fixed and fed patterns, and the work on a fixed one is done now, however large it is.
// It is only for patterns: nonzeros must stay connected to their sources, to have gradients.
func (b builder) settle(v *ir.Value) *ir.Value {
	nodesLeft := 64
	folder := eval.Folder[ir.Data]{
		Enter: func(v *ir.Value) (*ir.Data, bool) {
			if v.Data() != nil {
				return v.Data(), false
			}
			nodesLeft--
			return nil, nodesLeft >= 0 && eval.IsFixed(v.Node)
		},
		Compute: func(v *ir.Value, args []*ir.Data) *ir.Data { return ir.Hold(ir.Must(eval.Later(v.Node, args).Load())) },
	}
	if data := folder.Fold(v); data != nil && v.Data() == nil {
		return b.Const(ir.Must(ir.Must(data.Load()).Dense()))
	}
	return v
}
