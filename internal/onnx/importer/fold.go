package importer

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/eval"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// maxFolded is the most elements in a value that is worked out at import. Larger constants are the optimizer's job.
const maxFolded = 1024

// A folder works out small values from constants and sizes. It reads the graph's primitives rather than ONNX nodes,
// so every operator folds, however it is lowered.
type folder struct {
	contents eval.Folder[folded]
	// axisSizes are the sizes that some axis has. The graph checks that they are not negative, where that cannot be
	// proved.
	axisSizes map[shape.Size]bool
}

// folded is the contents of a value: an array or, if some element depends on a symbol, numbers in row-major order.
type folded struct {
	array   array.Array
	numbers []number
}

func newFolder() *folder {
	f := &folder{axisSizes: map[shape.Size]bool{}}
	f.contents = eval.Folder[folded]{Enter: enterFolded, Compute: f.compute}
	return f
}

// constant returns the elements of v, if they depend neither on data nor on symbols.
func (f *folder) constant(v *ir.Value) (array.Array, bool) {
	if data := v.Data(); data != nil {
		return ir.Must(data.Load()), true
	}
	if known := f.contents.Fold(v); known != nil && known.numbers == nil {
		return known.array, true
	}
	return array.Array{}, false
}

// knownSizes returns the elements of an integer or bool tensor, if they do not depend on data.
func (f *folder) knownSizes(v *ir.Value) (shape.Shape, bool) {
	if a, ok := f.constant(v); ok {
		return shape.FromInts(toInts(ir.Must(array.Values[int64](a)))), true
	}
	known := f.contents.Fold(v)
	if known == nil {
		return nil, false
	}
	sizes := make(shape.Shape, len(known.numbers))
	for i, x := range known.numbers {
		sizes[i] = x.top
	}
	return sizes, true
}

func isSmall(v *ir.Value) bool {
	dims, fixed := v.Shape.Ints()
	return fixed && array.Count(dims) <= maxFolded
}

// enterFolded returns the contents of a value that needs no operands, or true if they may follow from those.
func enterFolded(v *ir.Value) (*folded, bool) {
	if _, isHost := v.Node.Op.(ir.Host); isHost || v.DType == dtype.String || !isSmall(v) || len(v.Node.Results) != 1 {
		return nil, false
	}
	if dims, _ := v.Shape.Ints(); array.Count(dims) == 0 {
		return &folded{array: array.Over(v.DType, nil, dims...)}, false
	}
	switch op := v.Node.Op.(type) {
	case ir.Input, ir.Seed, ir.Pool: // the windows of a pool can be huge, however small its operand and its result
		return nil, false
	case ir.Constant:
		return &folded{array: ir.Must(op.Load())}, false
	case ir.Dim:
		return foldedFrom(v, []number{whole(op.Size)}), false
	}
	return nil, true
}

// compute gives up on a fault, such as an index out of range, and so leaves it for the run to report.
func (f *folder) compute(v *ir.Value, args []*folded) *folded {
	arrays := make([]array.Array, len(args))
	for i, arg := range args {
		if arrays[i] = arg.array; arg.numbers != nil {
			return foldedFrom(v, f.computeSymbolic(v, args))
		}
	}
	if a, err := eval.Apply(v.Node.Op, v.Type, arrays); err == nil {
		return &folded{array: a}
	}
	return nil
}

// foldedFrom returns numbers as the contents of v: as an array, if all have turned out to be fixed integers.
func foldedFrom(v *ir.Value, numbers []number) *folded {
	if numbers == nil {
		return nil
	}
	ints := make([]int64, len(numbers))
	for i, x := range numbers {
		n, fixed := x.top.Int()
		if !fixed || x.bottom != 1 || n == -math.MaxInt {
			return &folded{numbers: numbers}
		}
		ints[i] = int64(n)
	}
	dims, _ := v.Shape.Ints()
	return &folded{array: ir.Must(array.Of(ints, dims...).Cast(v.DType))}
}

// simplified returns a small integer or bool tensor as a constant, or as sizes, if it is known. Then the arithmetic
// that led to it is dead, even where the result is used as data.
func (im *importer) simplified(v *ir.Value) *ir.Value {
	if v.DType.IsFloat() || v.Data() != nil || !isSmall(v) {
		return v
	}
	if a, ok := im.constant(v); ok {
		return im.Const(ir.Must(a.Dense()))
	}
	sizes, ok := im.knownSizes(v)
	// A size cannot hold the lowest int64 exactly.
	if !ok || len(sizes) > array.MaxRank || slices.Contains(sizes, shape.Fixed(-math.MaxInt)) {
		return v
	}
	return im.Cast(im.Reshape(im.sizeVector(sizes), v.Shape), v.DType)
}

// sizeVector returns sizes as an i64 vector.
func (im *importer) sizeVector(sizes shape.Shape) *ir.Value {
	if ints, fixed := sizes.Ints(); fixed {
		return im.intVector(ints)
	}
	parts := make([]*ir.Value, len(sizes))
	for i, size := range sizes {
		parts[i] = im.Unsqueeze(im.Dim(size), 0)
	}
	return im.Concat(0, parts...)
}

func (im *importer) intVector(ints []int) *ir.Value {
	wide := make([]int64, len(ints))
	for i, n := range ints {
		wide[i] = int64(n)
	}
	return im.Const(array.Of(wide, len(wide)))
}

func (im *importer) floatVector(t dtype.Type, floats []float64) *ir.Value {
	return im.Const(ir.Must(array.Of(floats, len(floats)).Cast(t)))
}
