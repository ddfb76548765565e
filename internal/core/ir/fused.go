package ir

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/shape"
)

// Literal stands for one element at every position. It occurs only within a [Fused] program.
type Literal struct{ Value elem.Scalar }

func (op Literal) String() string { return op.Value.String() }

// Infer implements [Op].
func (op Literal) Infer(*Checks, []Type) []Type { return []Type{{DType: op.Value.DType}} }

// An Instruction is one step of a [Fused] program.
type Instruction struct {
	Op    Elementwise
	Args  []int // registers
	DType dtype.Type
}

// Fused is a chain of elementwise operations done in one pass over memory, perhaps as the epilogue of a Head such as
// a matmul. The first HeadArgs operands belong to the head; the others all have the shape of the result.
//
// Registers are numbered: the head's result if there is a head, then the other operands, then the result of each
// instruction. The last register is the result.
type Fused struct {
	Head     Op
	HeadArgs int
	Program  []Instruction
}

func (op Fused) String() string {
	var steps []string
	if op.Head != nil {
		steps = append(steps, op.Head.String())
	}
	for _, in := range op.Program {
		steps = append(steps, strings.TrimSuffix(fmt.Sprint(in.Op, " ", in.Args), " []"))
	}
	return "fused{" + strings.Join(steps, "; ") + "}"
}

// Infer implements [Op].
func (op Fused) Infer(c *Checks, args []Type) []Type {
	registers := slices.Clone(args[op.HeadArgs:])
	if op.Head != nil {
		registers = slices.Insert(registers, 0, op.Head.Infer(c, args[:op.HeadArgs:op.HeadArgs])[0])
	}
	sameShape(registers...)
	for _, in := range op.Program {
		operands := make([]Type, len(in.Args))
		for i, r := range in.Args {
			operands[i] = registers[r]
		}
		if got := in.Op.Infer(c, operands)[0].DType; got != in.DType {
			Failf("%v gives %v, not %v", in.Op, got, in.DType)
		}
		registers = append(registers, Type{in.DType, registers[0].Shape})
	}
	return registers[len(registers)-1:]
}

// Body implements [Composite].
func (op Fused) Body(b *Builder, args []*Value) []*Value {
	registers := slices.Clone(args[op.HeadArgs:])
	if op.Head != nil {
		registers = slices.Insert(registers, 0, b.Apply(op.Head, args[:op.HeadArgs]...))
	}
	for _, in := range op.Program {
		var v *Value
		if literal, ok := in.Op.(Literal); ok {
			v = b.Broadcast(b.Scalar(literal.Value), registers[0].Shape)
		} else {
			v = b.Apply(in.Op, array.Pick(registers, in.Args)...)
		}
		registers = append(registers, v)
	}
	return registers[len(registers)-1:]
}

// MapSizes implements [SizedOp].
func (op Fused) MapSizes(f func(shape.Size) shape.Size) Op {
	if head, ok := op.Head.(SizedOp); ok {
		op.Head = head.MapSizes(f)
	}
	return op
}
