package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// In the shape of a Reshape, 0 copies the operand's size and -1 takes what is left. Either may be a literal, the value
// of a formula of sizes, or data.

var minusOne = shape.Fixed(-1)

func reshape(n *node) *ir.Value {
	x, allowZero := n.in(0), n.flag("allowzero")
	// meaningOfZero returns what a 0 stands for at each position.
	meaningOfZero := func(rank int) shape.Shape {
		sizes := make(shape.Shape, rank)
		if !allowZero {
			copy(sizes, x.Shape)
		}
		return sizes
	}
	var resolved *ir.Value
	isResolved := map[int]bool{}
	to := n.eachUnknown(n.in(1), "the shape", func(i int, _ shape.Size) shape.Size {
		if resolved == nil {
			data := n.Cast(n.flat(n.fixed(n.in(1), "the shape")), dtype.I64)
			rank, _ := data.Shape[0].Int()
			resolved = n.resolveData(data, meaningOfZero(rank), x.Shape.Count())
		}
		isResolved[i] = true
		return n.bind(n.elementAt(resolved, i))
	})
	to = withinMaxRank(to)

	var copied, open []int
	for i, own := range meaningOfZero(len(to)) {
		switch _, fixed := to[i].Int(); {
		case to[i] == zero && !allowZero:
			to[i], copied = x.Size(i), append(copied, i)
		case !fixed && !isResolved[i] && !n.standsForItself(to[i], own):
			if !n.atLeast(to[i], zero) {
				open = append(open, i)
			}
			to[i] = to[i].Add(own.Mul(one.Sub(n.differ(to[i], zero))))
		}
	}
	// Leaving the copied sizes out of the division allows them to be 0.
	count := func(s shape.Shape) shape.Size { return array.Pick(s, array.OtherAxes(len(s), copied)).Count() }
	if rest := slices.Index(to, minusOne); rest < 0 {
		n.resolveRest(to, open, count(x.Shape), count)
	} else if len(copied) > 0 {
		to[rest] = one
		to[rest] = count(x.Shape).Div(count(to))
	}
	return n.Reshape(x, to)
}

// standsForItself reports whether a computed size can be taken as it is, where a 0 would stand for own. Proofs about
// all later shapes rest on that, so a graph spells out the special meanings only if it has to.
func (im *importer) standsForItself(size, own shape.Size) bool {
	least := own.Min(one)
	if own.Div(size).Mul(size) == own { // own is 0 whenever the size is
		least = zero
	}
	const what = "without onnx.WithSize or kn.Open, which let a 0 or -1 have its meaning, a computed size in the shape"
	return im.atLeast(size, least) || im.assumeAtLeast(what, size, least)
}

// resolveRest gives what is left of total to whichever of the sizes at the open positions turns out to be -1.
func (im *importer) resolveRest(to shape.Shape, open []int, total shape.Size, count func(shape.Shape) shape.Size) {
	isRest, rests := make(shape.Shape, len(to)), zero
	for _, i := range open {
		im.Require("a size in the shape", to[i], ir.IsAtLeast, minusOne)
		isRest[i] = im.less(to[i], zero)
		to[i], rests = to[i].Max(isRest[i]), rests.Add(isRest[i])
	}
	im.Require("the number of sizes other than -1", shape.Fixed(len(to)).Sub(rests), ir.IsAtLeast, shape.Fixed(len(to)-1))
	if len(open) == 0 {
		return
	}
	others := count(to)
	im.Require("the product of the sizes beside a -1", others, ir.IsAtLeast, rests)
	rest := total.Div(others.Max(one))
	for _, i := range open {
		to[i] = to[i].Add(rest.Sub(one).Mul(isRest[i]))
	}
}

// resolveData returns a shape that only the run reveals, with no special sizes left.
func (im *importer) resolveData(to *ir.Value, meaningOfZero shape.Shape, total shape.Size) *ir.Value {
	to = im.Select(im.is(to, elem.Equal, 0), im.sizeVector(meaningOfZero), to)
	isRest := im.is(to, elem.Equal, -1)
	others := im.Reduce(elem.ReduceProd, im.Select(isRest, im.Like(to, 1), to), 0)
	rest := im.Div(im.Dim(total), im.Binary(elem.Max, others, im.Like(to, 1)))
	return im.Select(isRest, rest, to)
}
