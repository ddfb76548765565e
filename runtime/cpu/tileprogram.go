package cpu

import (
	"math"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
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
	widest       int
	slots        int // of scratch, each a tile; the first are for the operands
}

// elements returns how many a tile has. One of narrow elements has more, or it would hardly repay starting the loops.
func (p *tileProgram) elements() int { return tileElements * max(1, 4/max(1, p.widest)) }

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

// A tileCompiler emits what the result needs, and nothing else.
type tileCompiler struct {
	*chain
	simd      *simd.Set
	holder    *program
	out       tileProgram
	registers map[int]int  // from the chain's to the program's
	sources   []byteSource // by the chain's register
}

// compileTiles compiles a chain whose registers in given are operands: the value says which.
func (p *program) compileTiles(c *chain, given map[int]int) *tileProgram {
	t := tileCompiler{chain: c, simd: p.simd, holder: p, registers: map[int]int{}}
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
	t.findByteSources(given)
	t.value(c.result())
	t.assignSlots()
	return &t.out
}

func (t *tileCompiler) newRegister(dt dtype.Type) int {
	t.out.widths, t.out.widest = append(t.out.widths, dt.Size()), max(t.out.widest, dt.Size())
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

// combined emits the loops that do several operations, or that take numbers in place of tiles. Each step still rounds.
func (t *tileCompiler) combined(register int) (result int, ok bool) {
	for _, pattern := range []func(int) (int, bool){t.byTable, t.quantize, t.dequantize, t.hardGate} {
		if result, ok := pattern(register); ok {
			return result, true
		}
	}
	if x, hi, ok := t.withNumber(register, elem.Min); ok {
		lo := -infinity
		if inner, limit, ok := t.withNumber(x, elem.Max); ok && t.inlinable(x) {
			x, lo = inner, limit
		}
		return t.emit(t.simd.Clamp(lo, hi), dtype.F32, t.value(x)), true
	}
	if x, lo, ok := t.withNumber(register, elem.Max); ok {
		return t.emit(t.simd.Clamp(lo, infinity), dtype.F32, t.value(x)), true
	}
	if x, y, ok := t.floatBinary(register, elem.Add); ok {
		for _, pair := range [][2]int{{x, y}, {y, x}} {
			_, _, _, hasOwnLoop := t.asDequantized(pair[0])
			if a, b, ok := t.floatBinary(pair[0], elem.Mul); ok && t.inlinable(pair[0]) && !hasOwnLoop {
				return t.emit(t.simd.MulAdd(), dtype.F32, t.value(a), t.value(b), t.value(pair[1])), true
			}
		}
	}
	return 0, false
}

// hardGate emits x * clamp(x*slope + shift, 0, limit), times or over a scale. The slope and the scale may be absent.
func (t *tileCompiler) hardGate(register int) (result int, ok bool) {
	scale, divides := float32(1), false
	for _, op := range []elem.BinaryOp{elem.Mul, elem.Div} {
		if product, number, ok := t.withNumber(register, op); ok && t.inlinable(product) {
			register, scale, divides = product, number, op == elem.Div
			break
		}
	}
	a, b, ok := t.floatBinary(register, elem.Mul)
	if !ok {
		return 0, false
	}
	for _, pair := range [][2]int{{a, b}, {b, a}} {
		x, gate := pair[0], pair[1]
		raised, limit, isMin := t.withNumber(gate, elem.Min)
		shifted, floor, isMax := t.withNumber(raised, elem.Max)
		scaled, shift, isAdd := t.withNumber(shifted, elem.Add)
		input, slope, isMul := t.withNumber(scaled, elem.Mul)
		if scaled == x || !isMul {
			input, slope = scaled, 1
		}
		if isMin && isMax && isAdd && math.Float32bits(floor) == 0 && input == x && t.inlinable(gate) {
			loop := t.simd.HardGate(shift, limit, divides)
			return t.emit(loop, dtype.F32, t.value(x), t.literal(elem.ScalarOf(slope)), t.literal(elem.ScalarOf(scale))), true
		}
	}
	return 0, false
}

func (t *tileCompiler) literal(value elem.Scalar) int {
	bytes := tileElements * max(4, value.DType.Size())
	tile := t.holder.cached(weightKey{format: "a tile of " + string(value.Bytes())}, bytes, func() ([]byte, error) {
		tile, err := array.Allocate(bytes)
		if err == nil {
			elem.Fill(tile, value.Bytes())
		}
		return tile, err
	})
	t.out.literals = append(t.out.literals, tileLiteral{t.newRegister(value.DType), tile})
	return len(t.out.widths) - 1
}

func (t *tileCompiler) single(in ir.Instruction) int {
	if literal, ok := in.Op.(ir.Literal); ok {
		return t.literal(literal.Value)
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
