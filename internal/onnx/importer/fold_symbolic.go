package importer

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/eval"
	"github.com/kn/kn/internal/core/ir"
)

// computeSymbolic returns the elements of v, some of whose operands are symbolic, or nil if it cannot.
func (f *folder) computeSymbolic(v *ir.Value, args []*folded) []number {
	switch op := v.Node.Op.(type) {
	case ir.Reshape, ir.Broadcast, ir.Permute, ir.Slice, ir.Concat, ir.Pad:
		return f.move(v, args, -1)
	case ir.Gather:
		return f.move(v, args, 1)
	case ir.Scatter:
		if op.Combine == 0 {
			return f.move(v, args, 1)
		}
	case ir.Elementwise:
		return f.mapNumbers(v, args)
	case ir.Reduce:
		return f.reduceNumbers(op, v, args[0].numbers)
	}
	return nil
}

// numbersOf returns nil if some element has no exact form as a number.
func numbersOf(known *folded) []number {
	if known.numbers != nil {
		return known.numbers
	}
	numbers := make([]number, known.array.Len())
	for i := range numbers {
		var exact bool
		if numbers[i], exact = numberOf(known.array.At(i)); !exact {
			return nil
		}
	}
	return numbers
}

// move folds an operation that only rearranges elements, by running it on their positions in one list.
// indices is the operand that holds indices rather than elements, or -1.
func (f *folder) move(v *ir.Value, args []*folded, indices int) []number {
	var all []number
	arrays := make([]array.Array, len(args))
	for i, arg := range args {
		numbers := numbersOf(arg)
		if numbers == nil || i == indices && arg.numbers != nil {
			return nil
		}
		if arrays[i] = arg.array; i != indices {
			positions := make([]int64, len(numbers))
			for j := range positions {
				positions[j] = int64(len(all) + j)
			}
			dims, _ := v.Node.Args[i].Shape.Ints()
			arrays[i], all = array.Of(positions, dims...), append(all, numbers...)
		}
	}
	moved, err := eval.Apply(v.Node.Op, ir.Type{DType: dtype.I64, Shape: v.Shape}, arrays)
	if err != nil {
		return nil
	}
	return array.Pick(all, toInts(ir.Must(array.Values[int64](moved))))
}

func (f *folder) mapNumbers(v *ir.Value, args []*folded) []number {
	operands := make([][]number, len(args))
	for i, arg := range args {
		if operands[i] = numbersOf(arg); operands[i] == nil {
			return nil
		}
	}
	from, results := v.Node.Args[0].DType, slices.Clone(operands[0])
	for i, x := range results {
		var ok bool
		switch op := v.Node.Op.(type) {
		case ir.Unary:
			results[i], ok = f.unary(op.Op, from, x)
		case ir.Binary:
			results[i], ok = f.binary(op.Op, from, x, operands[1][i])
		case ir.Select:
			results[i], ok = choose(x, operands[1][i], operands[2][i])
		case ir.Cast:
			results[i], ok = f.cast(op.To, x)
		}
		if !ok {
			return nil
		}
	}
	return results
}

// reduceNumbers folds a reduction to one element.
func (f *folder) reduceNumbers(op ir.Reduce, v *ir.Value, numbers []number) []number {
	combine, ok := map[elem.ReduceOp]elem.BinaryOp{
		elem.ReduceSum: elem.Add, elem.ReduceProd: elem.Mul, elem.ReduceMin: elem.Min, elem.ReduceMax: elem.Max,
	}[op.Op]
	if !ok || v.Shape.Count() != one {
		return nil
	}
	total := numbers[0]
	for _, x := range numbers[1:] {
		if total, ok = f.binary(combine, v.DType, total, x); !ok {
			return nil
		}
	}
	return []number{total}
}
