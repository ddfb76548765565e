package eval

import (
	"context"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A Folder works out values that follow from constants, and remembers them. T is what its user holds of a value: the
// elements, or a way to get them later. nil stands for a value that is not known.
type Folder[T any] struct {
	// Enter is asked once of each value, before its operands, and so can bound the work. It returns true to go on to
	// those, or else what the value is.
	Enter func(v *ir.Value) (known *T, descend bool)
	// Compute returns a value whose operands are all known.
	Compute func(v *ir.Value, args []*T) *T

	known map[*ir.Value]*T
}

// Fold returns what v is, or nil. It keeps a stack of its own, because a chain may be very long.
func (f *Folder[T]) Fold(v *ir.Value) *T {
	if f.known == nil {
		f.known = map[*ir.Value]*T{}
	}
	type reader struct {
		*ir.Value
		args []*T // that are known so far
	}
	var stack []reader
	enter := func(v *ir.Value) {
		if known, descend := f.Enter(v); descend {
			stack = append(stack, reader{Value: v})
		} else {
			f.known[v] = known
		}
	}
	if _, isDone := f.known[v]; !isDone {
		enter(v)
	}
	for len(stack) > 0 {
		top := &stack[len(stack)-1]
		if len(top.args) == len(top.Node.Args) {
			f.known[top.Value], stack = f.Compute(top.Value, top.args), stack[:len(stack)-1]
			continue
		}
		operand := top.Node.Args[len(top.args)]
		if known, isDone := f.known[operand]; !isDone {
			enter(operand)
		} else if known == nil {
			f.known[top.Value], stack = nil, stack[:len(stack)-1]
		} else {
			top.args = append(top.args, known)
		}
	}
	return f.known[v]
}

// IsFixed reports whether a node is a primitive with no symbol in its sizes.
func IsFixed(n *ir.Node) bool {
	switch n.Op.(type) {
	case ir.Input, ir.Constant, ir.Composite, ir.Control:
		return false
	}
	fixed := true
	n.EachSize(func(size shape.Size) {
		_, isNumber := size.Int()
		fixed = fixed && isNumber
	})
	return fixed
}

// Apply returns the result of a primitive with no symbol in its sizes. It may be a view of an operand.
func Apply(op ir.Op, result ir.Type, args []array.Array) (a array.Array, err error) {
	err = ir.Try(func() { a = newEvaluator(context.Background(), ir.NewSizes(nil)).evaluate(op, result, args) })
	return a, err
}

// Later returns data that applies a node to the operands, broadcast to their types, whenever it is loaded.
// It does not keep the graph alive.
func Later(n *ir.Node, operands []*ir.Data) *ir.Data {
	op, result, types := n.Op, n.Results[0].Type, ir.TypesOf(n.Args)
	dims, _ := result.Shape.Ints()
	return ir.Defer(result.DType, dims, func(spare []byte) (array.Array, error) {
		args := make([]array.Array, len(operands))
		for i, data := range operands {
			a, err := data.LoadOver(spare)
			if err != nil {
				return a, err
			}
			spare = nil
			sizes, _ := types[i].Shape.Ints()
			args[i] = a.Broadcast(sizes)
		}
		return Apply(op, result, args)
	}, operands...)
}
