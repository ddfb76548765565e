package cpu

import (
	"encoding/binary"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels/simd"
)

// These are the patterns of a tile program that go from bytes to floats or back.

// quantize emits round(x/scale) + zero as bytes. The division may be absent.
func (t *tileCompiler) quantize(register int) (result int, ok bool) {
	shifted, isCast := t.castFrom(register)
	rounded, zero, isAdd := t.floatBinary(shifted, elem.Add)
	if !isCast || !ir.IsBytes(t.types[register]) || !isAdd || !t.inlinable(shifted) || !t.inlinable(rounded) ||
		rounded < t.first || t.program[rounded-t.first].Op != (ir.Unary{Op: elem.Round}) {
		return 0, false
	}
	steps, loop := t.program[rounded-t.first].Args[0], t.simd.Quantize(t.types[register])
	if x, scale, ok := t.floatBinary(steps, elem.Div); ok && t.inlinable(steps) {
		return t.emit(loop, t.types[register], t.value(x), t.value(scale), t.value(zero)), true
	}
	return t.emit(loop, t.types[register], t.value(steps), t.literal(elem.ScalarOf(float32(1))), t.value(zero)), true
}

func (t *tileCompiler) dequantize(register int) (result int, ok bool) {
	x, zero, scale, ok := t.asDequantized(register)
	if !ok {
		return 0, false
	}
	return t.emit(t.simd.Dequantize(t.types[x], zero, scale), dtype.F32, t.value(x)), true
}

// asDequantized matches (x - zero) * scale for bytes and two numbers. The zero may be absent.
func (t *tileCompiler) asDequantized(register int) (x int, zero, scale float32, ok bool) {
	centred, scale, isScaled := t.withNumber(register, elem.Mul)
	wide, zero, hasZero := t.withNumber(centred, elem.Sub)
	if !hasZero {
		wide = centred
	}
	x, isCast := t.castFrom(wide)
	return x, zero, scale, isScaled && isCast && ir.IsBytes(t.types[x]) && t.inlinable(centred) && t.inlinable(wide)
}

func (c *chain) castFrom(register int) (x int, ok bool) {
	if register < c.first {
		return 0, false
	}
	if _, ok := c.program[register-c.first].Op.(ir.Cast); !ok {
		return 0, false
	}
	return c.program[register-c.first].Args[0], true
}

// A byteSource says that a register depends on nothing but numbers and one register of bytes.
type byteSource struct {
	register int // or one of the constants below
	isCostly bool
}

const onlyNumbers, noSource = -1, -2

func (t *tileCompiler) findByteSources(given map[int]int) {
	t.sources = make([]byteSource, len(t.types))
	for register, dt := range t.types {
		source := byteSource{register: noSource}
		if _, isGiven := given[register]; !isGiven && register >= t.first {
			source = t.sourceOf(t.program[register-t.first])
		}
		if source.register == noSource && ir.IsBytes(dt) {
			source = byteSource{register: register}
		}
		t.sources[register] = source
	}
}

func (t *tileCompiler) sourceOf(in ir.Instruction) byteSource {
	source := byteSource{register: onlyNumbers}
	switch op := in.Op.(type) {
	case ir.Activation:
		source.isCostly = true
	case ir.Unary:
		source.isCostly = slices.Contains([]elem.UnaryOp{elem.Exp, elem.Log, elem.Sigmoid, elem.Tanh, elem.Erf, elem.Mish, elem.Softplus}, op.Op)
	case ir.Binary:
		if elem.Divides(op.Op, in.DType) { // a byte that never comes must not fail the run
			return byteSource{register: noSource}
		}
	}
	for _, arg := range in.Args {
		switch from := t.sources[arg]; {
		case from.register == onlyNumbers:
		case from.register == noSource, source.register != onlyNumbers && source.register != from.register:
			return byteSource{register: noSource}
		default:
			source = byteSource{from.register, source.isCostly || from.isCostly}
		}
	}
	if elem.IsHalf(in.DType) {
		return byteSource{register: noSource}
	}
	return source
}

// byTable looks up a costly function from bytes to bytes. Plain Go fills the table, so all instruction sets agree.
func (t *tileCompiler) byTable(register int) (result int, ok bool) {
	source := t.sources[register]
	if source.register < 0 || !source.isCostly || !ir.IsBytes(t.types[register]) {
		return 0, false
	}
	const entries = 256
	values := make([][]byte, register+1)
	for i := range values {
		if from := t.sources[i].register; from != source.register && from != onlyNumbers {
			continue
		}
		values[i] = make([]byte, entries*t.types[i].Size())
		if i == source.register {
			for entry := range entries {
				values[i][entry] = byte(entry)
			}
		} else if in := t.program[i-t.first]; len(in.Args) == 0 {
			elem.Fill(values[i], in.Op.(ir.Literal).Value.Bytes())
		} else {
			args := append(array.Pick(values, in.Args), nil, nil)
			simd.Portable.Loop(in.Op, t.types[in.Args[len(in.Args)-1]])(values[i], args[0], args[1], args[2])
		}
	}
	return t.emit(lookUp((*[entries]byte)(values[register])), t.types[register], t.value(source.register)), true
}

func lookUp(table *[256]byte) elem.Loop {
	return func(dst, a, _, _ []byte) {
		for ; len(dst) >= 4 && len(a) >= 4; dst, a = dst[4:], a[4:] {
			binary.LittleEndian.PutUint32(dst, uint32(table[a[0]])|uint32(table[a[1]])<<8|uint32(table[a[2]])<<16|uint32(table[a[3]])<<24)
		}
		for i := range dst {
			dst[i] = table[a[i]]
		}
	}
}
