package cpu

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/elem"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/kernels/simd"
)

// A fused chain runs as a short program of vector loops over tiles that stay in the first-level cache.
const (
	tileElements = 1024
	tileBytes    = 8 * tileElements
)

// A tileProgram computes a tile of the result from tiles of its operands, which are its first registers.
type tileProgram struct {
	operands     []int // which of the step's operands each is
	literals     []tileLiteral
	instructions []tileInstruction
	widths       []int // of each register's elements
	slots        int   // of scratch, each a tile; the first are for the operands
}

type tileLiteral struct {
	register int
	tile     []byte
}

type tileInstruction struct {
	loop         elem.Loop
	args         []int
	result, slot int
	divisor      dtype.Type // if valid, the second operand must be checked for zeros of this type
}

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

// bound returns what a register bounds with a number, by max for a lower bound or min for an upper one.
func (c *chain) bound(register int, op elem.BinaryOp) (x int, limit float32, ok bool) {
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

// A tileCompiler emits what the result needs, and nothing else.
type tileCompiler struct {
	*chain
	simd      *simd.Set
	out       tileProgram
	registers map[int]int // from the chain's to the program's
	contracts bool        // whether a product may go unrounded into a sum
}

// compileTiles compiles a chain whose registers in given are operands: the value says which.
func compileTiles(set *simd.Set, c *chain, given map[int]int) *tileProgram {
	t := tileCompiler{chain: c, simd: set, registers: map[int]int{}}
	t.contracts = !slices.ContainsFunc(c.program, func(in ir.Instruction) bool { return ir.IsDiscontinuous(in.Op) })
	needed := make([]bool, len(c.types))
	needed[c.result()] = true
	for register := c.result(); register >= 0; register-- {
		if operand, ok := given[register]; ok && needed[register] {
			t.registers[register], t.out.operands = t.newRegister(c.types[register]), append(t.out.operands, operand)
		} else if needed[register] {
			for _, arg := range c.program[register-c.first].Args {
				needed[arg] = true
			}
		}
	}
	t.value(c.result())
	t.assignSlots()
	return &t.out
}

func (t *tileCompiler) newRegister(dt dtype.Type) int {
	t.out.widths = append(t.out.widths, dt.Size())
	return len(t.out.widths) - 1
}

func (t *tileCompiler) emit(loop elem.Loop, result dtype.Type, args ...int) int {
	register := t.newRegister(result)
	t.out.instructions = append(t.out.instructions, tileInstruction{loop: loop, args: args, result: register})
	return register
}

// inlinable reports whether the instruction behind a register can become part of its one reader.
func (t *tileCompiler) inlinable(register int) bool {
	_, done := t.registers[register]
	return !done && len(t.readers[register]) == 1
}

// value returns the program's register for one of the chain's. A chain is short, so this does not recurse deeply.
func (t *tileCompiler) value(register int) int {
	result, done := t.registers[register]
	if !done {
		if result, done = t.combined(register); !done {
			result = t.single(t.program[register-t.first])
		}
		t.registers[register] = result
	}
	return result
}

// combined emits the loops that do two operations, or that take numbers in place of tiles.
func (t *tileCompiler) combined(register int) (result int, ok bool) {
	if x, hi, ok := t.bound(register, elem.Min); ok {
		lo := -infinity
		if inner, limit, ok := t.bound(x, elem.Max); ok && t.inlinable(x) {
			x, lo = inner, limit
		}
		return t.emit(t.simd.Clamp(lo, hi), dtype.F32, t.value(x)), true
	}
	if x, lo, ok := t.bound(register, elem.Max); ok {
		return t.emit(t.simd.Clamp(lo, infinity), dtype.F32, t.value(x)), true
	}
	if x, y, ok := t.floatBinary(register, elem.Add); ok && t.contracts {
		for _, pair := range [][2]int{{x, y}, {y, x}} {
			if a, b, ok := t.floatBinary(pair[0], elem.Mul); ok && t.inlinable(pair[0]) {
				return t.emit(t.simd.MulAdd(), dtype.F32, t.value(a), t.value(b), t.value(pair[1])), true
			}
		}
	}
	return 0, false
}

func (t *tileCompiler) single(in ir.Instruction) int {
	if literal, ok := in.Op.(ir.Literal); ok {
		tile := ir.Must(array.Allocate(tileElements * in.DType.Size()))
		elem.Fill(tile, literal.Value.Bytes())
		t.out.literals = append(t.out.literals, tileLiteral{t.newRegister(in.DType), tile})
		return len(t.out.widths) - 1
	}
	args := make([]int, len(in.Args))
	for i, arg := range in.Args {
		args[i] = t.value(arg)
	}
	operand := t.types[in.Args[len(args)-1]]
	switch in.Op.(type) {
	case ir.Unary, ir.Binary, ir.Activation:
		if elem.IsHalf(operand) {
			return t.inFloat32(in, operand, args)
		}
	}
	result := t.emit(t.simd.Loop(in.Op, operand), in.DType, args...)
	if op, ok := in.Op.(ir.Binary); ok && elem.Divides(op.Op, operand) {
		t.out.instructions[len(t.out.instructions)-1].divisor = operand
	}
	return result
}

func (t *tileCompiler) inFloat32(in ir.Instruction, half dtype.Type, args []int) int {
	for i, arg := range args {
		args[i] = t.emit(t.simd.Loop(ir.Cast{To: dtype.F32}, half), dtype.F32, arg)
	}
	result := t.emit(t.simd.Loop(in.Op, dtype.F32), elem.Computed(in.DType), args...)
	if in.DType != half {
		return result
	}
	return t.emit(t.simd.Loop(ir.Cast{To: half}, dtype.F32), half, result)
}

// assignSlots reuses a slot once its register has been read for the last time.
func (t *tileCompiler) assignSlots() {
	p := &t.out
	lastRead := make([]int, len(p.widths))
	for i, in := range p.instructions {
		for _, arg := range in.args {
			lastRead[arg] = i
		}
	}
	p.slots = len(p.operands)
	var busyUntil []int
	for i := range p.instructions {
		free := slices.IndexFunc(busyUntil, func(last int) bool { return last < i })
		if free < 0 {
			free, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		p.instructions[i].slot, busyUntil[free] = p.slots+free, lastRead[p.instructions[i].result]
	}
	p.slots += len(busyUntil)
}
