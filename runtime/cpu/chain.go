package cpu

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// A chain is an ir program with what is needed to look for patterns in it.
type chain struct {
	types   []dtype.Type // of every register
	program []ir.Instruction
	first   int     // the register of the first instruction
	readers [][]int // of every register: the registers computed from it
}

func newChain(inputs []dtype.Type, program []ir.Instruction) *chain {
	c := &chain{types: slices.Clone(inputs), program: program, first: len(inputs), readers: make([][]int, len(inputs)+len(program))}
	for i, in := range program {
		c.types = append(c.types, in.DType)
		for _, arg := range in.Args {
			c.readers[arg] = append(c.readers[arg], c.first+i)
		}
	}
	return c
}

func (c *chain) result() int { return len(c.types) - 1 }

// floatBinary returns the operands of a register that op computes in float32.
func (c *chain) floatBinary(register int, op elem.BinaryOp) (x, y int, ok bool) {
	if register < c.first || c.types[register] != dtype.F32 || c.program[register-c.first].Op != (ir.Binary{Op: op}) {
		return 0, 0, false
	}
	args := c.program[register-c.first].Args
	return args[0], args[1], true
}

// withNumber returns the operands of a register that op computes in float32, if the second is a number and not NaN.
func (c *chain) withNumber(register int, op elem.BinaryOp) (x int, number float32, ok bool) {
	x, y, ok := c.floatBinary(register, op)
	if !ok || y < c.first {
		return 0, 0, false
	}
	literal, ok := c.program[y-c.first].Op.(ir.Literal)
	if !ok || math.IsNaN(literal.Value.Float()) {
		return 0, 0, false
	}
	return x, float32(literal.Value.Float()), true
}

var infinity = float32(math.Inf(1))
