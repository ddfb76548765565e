package ir

import (
	"fmt"
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// OverlapAdd is what is left of a [ConvTranspose] once each element has been multiplied by each tap. It takes those
// products as [batch, Groups * kernel... * out/Groups, spatial...], and adds them where they land.
type OverlapAdd struct {
	Window Window
	Groups int
}

func (op OverlapAdd) String() string {
	return fmt.Sprintf("overlap_add %v groups=%d", op.Window, op.Groups)
}

// Infer implements [Op].
func (op OverlapAdd) Infer(c *Checks, args []Type) []Type {
	arity(args, 1)
	x := args[0]
	definedOn(isNumber(x.DType), x.DType)
	minRank(x, 3)
	spatial := op.Window.spread(c, x.Shape[2:])
	products, fixed := x.Shape[1].Int()
	if taps := op.Window.Taps(); !fixed || op.Groups < 1 || products%op.Groups != 0 || products/op.Groups%taps != 0 {
		Failf("%v channels cannot be split into %d groups of %d taps", x.Shape[1], op.Groups, taps)
	}
	return []Type{{x.DType, append(shape.Of(x.Shape[0], products/op.Window.Taps()), spatial...)}}
}

// MapSizes implements [SizedOp].
func (op OverlapAdd) MapSizes(f func(shape.Size) shape.Size) Op {
	op.Window = op.Window.mapSizes(f)
	return op
}

// Body implements [Composite]. It makes each phase of the result, as [ConvTranspose.Body] does.
func (op OverlapAdd) Body(b *Builder, args []*Value) []*Value {
	y, w, axes := args[0], op.Window, len(op.Window.Kernel)
	out := y.Shape[1].Div(shape.Fixed(op.Groups * w.Taps()))
	y = b.Reshape(y, slices.Concat(shape.Of(y.Shape[0], op.Groups), shape.FromInts(w.Kernel), shape.Of(out), y.Shape[2:]))
	whole := ConvTranspose{Window: w, Groups: op.Groups}
	taps, dilations := whole.phaseTaps()
	for i, stride := range w.Strides {
		axis := 2 + i
		if stride > 1 {
			y = b.Flatten(b.resized(b.Unsqueeze(y, axis+1), axis+1, shape.Fixed(w.Dilations[i])), axis, axis+2)
			y = b.resized(y, axis, shape.Fixed(taps[i]*stride))
		}
		if taps[i] > 1 {
			y = b.Reshape(y, slices.Concat(y.Shape[:axis], shape.Of(taps[i], stride), y.Shape[axis+1:]))
			y = b.addStaggered(y, axis, 4+axes+i, dilations[i])
		}
	}
	_, before, after := whole.phaseWindow(false)
	return []*Value{b.padOrCut(whole.interleave(b, b.Flatten(y, 1, 3+axes), op.Groups), before, after)}
}

// resized pads or cuts the end of an axis.
func (b *Builder) resized(v *Value, axis int, size shape.Size) *Value {
	after := make(shape.Shape, v.Rank())
	after[axis] = size.Sub(v.Shape[axis])
	return b.Pad(v, make(shape.Shape, v.Rank()), after, b.Like(v, 0))
}

// addStaggered sums over the axis of rows, with each row one step further along a later axis than the row before.
// Rows that are stored a step longer than they are read back come out so.
func (b *Builder) addStaggered(v *Value, rowAxis, axis, step int) *Value {
	rows, order := v.Shape[rowAxis], array.OtherAxes(v.Rank(), []int{rowAxis})
	length := v.Shape[axis].Add(rows.Sub(one).Mul(shape.Fixed(step)))
	v = b.resized(b.Permute(v, slices.Insert(order, axis-1, rowAxis)...), axis, length.Add(shape.Fixed(step)))
	sizes := slices.Clone(v.Shape)
	sizes[axis] = length
	v = b.Narrow(b.Flatten(v, axis-1, axis+1), axis-1, zero, rows.Mul(length))
	return b.Reduce(elem.ReduceSum, b.Reshape(v, sizes), axis-1)
}
