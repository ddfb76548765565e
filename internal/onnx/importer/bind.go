package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A binder turns integers that do not fold into symbols that are bound when the graph runs.
//
// It first outlines a tensor: it folds what it can, with a stand-in for each element that it cannot. So a shape such
// as [batch, 3, floor(h * scale)] keeps what is known, and an element that is met twice gets one symbol.
type binder struct {
	outlines     map[*ir.Value]*folded
	standIns     map[string]bool
	bound        map[shape.Size]shape.Size // by outline; only symbols that are visible in the current region
	boundInOrder []shape.Size              // the keys of bound
}

func newBinder() binder {
	return binder{outlines: map[*ir.Value]*folded{}, standIns: map[string]bool{}, bound: map[shape.Size]shape.Size{}}
}

func (im *importer) outline(v *ir.Value, depth int) *folded {
	if known := im.contents.Fold(v); known != nil {
		return known
	}
	if im.outlines[v] != nil {
		return im.outlines[v]
	}
	opaque := func(arg *ir.Value) bool {
		count, fixed := arg.Shape.Count().Int()
		return arg.DType.IsFloat() || !fixed || count > 2*array.MaxRank || !isSmall(arg)
	}
	var numbers []number
	if _, isControl := v.Node.Op.(ir.Control); !isControl && depth > 0 && !slices.ContainsFunc(v.Node.Args, opaque) {
		args := make([]*folded, len(v.Node.Args))
		for i, arg := range v.Node.Args {
			args[i] = im.outline(arg, depth-1)
		}
		if slices.ContainsFunc(args, func(arg *folded) bool { return arg.numbers != nil }) {
			numbers = im.computeSymbolic(v, args)
		}
	}
	for count, _ := v.Shape.Count().Int(); len(numbers) < count; {
		standIn := im.standIn().Sub(im.standIn())
		if v.DType == dtype.Bool {
			standIn = im.standIn().Min(one)
		}
		numbers = append(numbers, whole(standIn))
	}
	im.outlines[v] = &folded{numbers: numbers}
	return im.outlines[v]
}

func (im *importer) standIn() shape.Size {
	symbol := ir.NewSymbol("unknown")
	name, _ := symbol.Name()
	im.standIns[name] = true
	return symbol
}

// eachUnknown returns the elements of v, with what resolve makes of the position and outline of each unknown one.
func (im *importer) eachUnknown(v *ir.Value, what string, resolve func(i int, outline shape.Size) shape.Size) shape.Shape {
	const maxDepth = 16
	requireIntegers(v, what)
	if data := v.Data(); data != nil {
		im.allowList(what, data.Len())
	}
	if sizes, ok := im.knownSizes(v); ok {
		return sizes
	}
	if v = im.fixed(v, what); !isSmall(v) {
		unsupportedf("%s must be at most %d numbers, not %v", what, maxFolded, v.Type)
	}
	if sizes, ok := im.knownSizes(v); ok {
		return sizes
	}
	var sizes shape.Shape
	isStandIn := func(name string) bool { return im.standIns[name] }
	for i, x := range im.outline(v, maxDepth).numbers {
		if sizes = append(sizes, x.top); slices.ContainsFunc(x.top.Symbols(), isStandIn) {
			sizes[i] = resolve(i, x.top)
		}
	}
	return sizes
}

func (im *importer) elementAt(v *ir.Value, i int) *ir.Value {
	return im.Narrow(im.flat(v), 0, shape.Fixed(i), one)
}

func (im *importer) bindElements(v *ir.Value, what string, bind func(*ir.Value) shape.Size) shape.Shape {
	return im.eachUnknown(v, what, func(i int, outline shape.Size) shape.Size {
		if _, done := im.bound[outline]; !done {
			im.bound[outline] = bind(im.Cast(im.elementAt(v, i), dtype.I64))
			im.boundInOrder = append(im.boundInOrder, outline)
		}
		return im.bound[outline]
	})
}

// sizesOf returns integers that may stay symbolic, and may be negative: the bounds of a slice, amounts of padding.
func (im *importer) sizesOf(v *ir.Value, what string) shape.Shape {
	return im.bindElements(v, what, func(element *ir.Value) shape.Size {
		above, below := im.SplitSign(element)
		return im.bind(above).Sub(im.bind(below))
	})
}

// countsOf is sizesOf for integers that must not be negative, such as a shape. It gives simpler sizes.
func (im *importer) countsOf(v *ir.Value, what string) shape.Shape {
	return im.bindElements(v, what, im.bind)
}

// bind is [ir.Builder.Bind], and lets later questions see through the symbol.
func (im *importer) bind(v *ir.Value) shape.Size {
	size := im.Bind(v)
	if nodes := im.Graph().Nodes; nodes != nil {
		if op, binds := nodes[len(nodes)-1].Op.(ir.Bind); binds && op.Symbol == size {
			name, _ := size.Name()
			im.origins.Binds[name] = nodes[len(nodes)-1]
		}
	}
	return size
}

// enclosed runs f, which builds a region, and then forgets the symbols that were bound within it.
func (im *importer) enclosed(f func() []*ir.Value) []*ir.Value {
	outer := len(im.boundInOrder)
	defer func() {
		for _, outline := range im.boundInOrder[outer:] {
			delete(im.bound, outline)
		}
		im.boundInOrder = im.boundInOrder[:outer]
	}()
	return f()
}
