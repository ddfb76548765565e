package passes

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// fewChannels is the most that leave a vector of channels largely empty.
const fewChannels = 6

// RegroupWindows gives pools and convolutions a long axis to run vectors along, for a target that asks for it.
// Each result keeps its own terms.
func RegroupWindows(g *ir.Graph, target *Target) *ir.Graph {
	if !target.RegroupsWindows || !has[ir.Pool](g) && !has[ir.Conv](g) {
		return g
	}
	return ir.Rewrite(g, func(r *ir.Rewriter, old *ir.Node, args []*ir.Value) []*ir.Value {
		switch op := old.Op.(type) {
		case ir.Pool:
			return just(regroupPool(&r.Builder, op, args[0]))
		case ir.Conv:
			return just(regroupConv(&r.Builder, op, args[0], args[1]))
		}
		return nil
	})
}

// isThin reports whether an image of floats has few channels, which are then better taken one by one.
func isThin(x *ir.Value) bool {
	channels, fixed := x.Shape[1].Int()
	return fixed && 1 < channels && channels <= fewChannels && elem.Computed(x.DType) == dtype.F32 && x.Rank() <= 4
}

func regroupPool(b *ir.Builder, op ir.Pool, x *ir.Value) *ir.Value {
	if isThin(x) {
		y := regroupPool(b, op, b.Unsqueeze(b.Flatten(x, 0, 2), 1))
		return b.Reshape(y, slices.Concat(x.Shape[:2], y.Shape[2:]))
	}
	w, sum := op.Window, 0
	for _, taps := range w.Kernel {
		sum += taps
	}
	if op.Kind != ir.MaxPool || w.Taps() <= 2*sum || slices.Max(w.Strides) > 1 {
		return b.Apply(op, x)
	}
	// The maximum of a large window is taken one axis at a time. The last goes first, so the same zero wins a tie.
	for axis := range slices.Backward(w.Kernel) {
		op.Window = ir.NewWindow(slices.Repeat([]int{1}, len(w.Kernel)))
		op.Window.Kernel[axis], op.Window.Dilations[axis] = w.Kernel[axis], w.Dilations[axis]
		op.Window.Before[axis], op.Window.After[axis] = w.Before[axis], w.After[axis]
		x = b.Apply(op, x)
	}
	return x
}

// regroupConv returns nil unless each filter reads one channel of several.
func regroupConv(b *ir.Builder, op ir.Conv, x, filters *ir.Value) *ir.Value {
	const mostMultiplier = 8 // beyond this, a group fills the tile of a product
	count, _ := filters.Shape[0].Int()
	multiplier := count / op.Groups
	if op.Groups == 1 || filters.Shape[1] != one || multiplier < 1 || multiplier > mostMultiplier {
		return nil
	}
	sources := make([]int64, count)
	for i := range sources {
		sources[i] = int64(i / multiplier)
	}
	if isThin(x) && count <= fewChannels {
		var planes []*ir.Value
		op.Groups = 1
		for i, source := range sources {
			plane := b.Narrow(x, 1, shape.Fixed(int(source)), one)
			planes = append(planes, b.Apply(op, plane, b.Narrow(filters, 0, shape.Fixed(i), one)))
		}
		return b.Concat(1, planes...)
	} else if multiplier == 1 {
		return nil
	}
	op.Groups = count
	return b.Apply(op, b.Gather(x, b.Const(array.Of(sources, count)), 1), filters)
}
