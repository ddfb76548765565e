package importer

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/shape"
)

// maxFolded is the most elements in a value that is worked out at import. Larger constants are the optimizer's job.
const maxFolded = 1024

// A folder works out small values from constants and sizes. It reads the graph's primitives rather than ONNX nodes,
// so every operator folds, however it is lowered.
type folder struct {
	evaluator backend.Evaluator
	folded    map[*ir.Value]*folded // nil for a value that is not known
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
	return &folder{
		evaluator: backend.EngineOf(ref.New()).(backend.Evaluator),
		folded:    map[*ir.Value]*folded{}, axisSizes: map[shape.Size]bool{},
	}
}

// constant returns the elements of v, if they depend neither on data nor on symbols.
func (f *folder) constant(v *ir.Value) (array.Array, bool) {
	if data := v.Data(); data != nil {
		return ir.Must(data.Load()), true
	}
	if known := f.fold(v); known != nil && known.numbers == nil {
		return known.array, true
	}
	return array.Array{}, false
}

// knownSizes returns the elements of an integer or bool tensor, if they do not depend on data.
func (f *folder) knownSizes(v *ir.Value) (shape.Shape, bool) {
	if a, ok := f.constant(v); ok {
		return shape.FromInts(toInts(ir.Must(array.Values[int64](a)))), true
	}
	known := f.fold(v)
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

// fold returns the contents of v, or nil. It keeps a stack of its own, because a chain may be very long.
func (f *folder) fold(v *ir.Value) *folded {
	for stack := []*ir.Value{v}; len(stack) > 0; {
		top, waiting := stack[len(stack)-1], len(stack)
		if _, done := f.folded[top]; !done {
			if !isSmall(top) || len(top.Node.Results) != 1 {
				f.folded[top] = nil
				continue
			}
			for _, arg := range top.Node.Args {
				if _, done := f.folded[arg]; !done {
					stack = append(stack, arg)
				}
			}
			if len(stack) > waiting {
				continue
			}
			f.folded[top] = f.compute(top)
		}
		stack = stack[:waiting-1]
	}
	return f.folded[v]
}

// compute folds a small value whose operands have been visited.
func (f *folder) compute(v *ir.Value) *folded {
	if dims, _ := v.Shape.Ints(); array.Count(dims) == 0 {
		return &folded{array: array.Over(v.DType, nil, dims...)}
	}
	switch op := v.Node.Op.(type) {
	case ir.Input, ir.Pool: // the windows of a pool can be huge, however small its operand and its result
		return nil
	case ir.Constant:
		return &folded{array: ir.Must(op.Load())}
	case ir.Dim:
		return foldedFrom(v, []number{whole(op.Size)})
	}
	args, arrays := make([]*folded, len(v.Node.Args)), make([]array.Array, len(v.Node.Args))
	for i, arg := range v.Node.Args {
		if args[i] = f.folded[arg]; args[i] == nil {
			return nil
		}
		arrays[i] = args[i].array
	}
	if slices.ContainsFunc(args, func(arg *folded) bool { return arg.numbers != nil }) {
		return foldedFrom(v, f.computeSymbolic(v, args))
	}
	if a, ok := f.evaluate(v.Node.Op, v.Type, arrays); ok {
		return &folded{array: a}
	}
	return nil
}

// evaluate gives up on a fault, such as an index out of range, and so leaves it for the run to report.
func (f *folder) evaluate(op ir.Op, result ir.Type, args []array.Array) (array.Array, bool) {
	a, err := f.evaluator.Evaluate(op, result, args, ir.NewSizes(nil))
	return a, err == nil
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
