package alu

import (
	"math"

	"github.com/kn/kn/internal/testing/emulator/syntax"
)

func floatOp(opcode string, t syntax.Type, m *Modifiers) Op {
	f := formatOf(t)
	if f == single && (len(*m) == 0 || len(*m) == 1 && (*m)[0] == "rn") {
		if op := plainSingle(opcode, t, len(*m) == 1); op.Run != nil {
			m.Take("rn")
			return op
		}
	}
	lane, sources := floatLane(opcode, f, m)
	if lane == nil {
		return Op{}
	}
	if (f != double || opcode == "rcp" || opcode == "rsqrt") && m.Has("ftz") {
		lane = f.flushResult(f.flushOperands(lane))
	}
	switch opcode {
	case "add", "sub", "mul", "fma", "mad":
		lane = f.clamped(lane, f != double && m.Has("sat"), opcode == "fma" && t.Width == 16 && m.Has("relu"))
	}
	return uniform(t, sources, lane.onEachHalf(t).rows())
}

// onEachHalf extends an operation to both elements, if t is a pair.
func (f scalar) onEachHalf(t syntax.Type) scalar {
	if !t.Pair {
		return f
	}
	return func(a, b, c uint64) uint64 { return f(a>>16, b>>16, c>>16)<<16 | f(a, b, c)&0xffff }
}

// plainSingle is the fast path for the commonest instructions.
func plainSingle(opcode string, t syntax.Type, rounded bool) Op {
	switch {
	case opcode == "fma" && rounded:
		return uniform(t, 3, fmaSingle)
	case opcode == "add":
		return uniform(t, 2, func(d, a, b, _ *Row) {
			for i := range d {
				d[i] = bitsOf(f32(a[i]) + f32(b[i]))
			}
		})
	case opcode == "sub":
		return uniform(t, 2, func(d, a, b, _ *Row) {
			for i := range d {
				d[i] = bitsOf(f32(a[i]) - f32(b[i]))
			}
		})
	case opcode == "mul":
		return uniform(t, 2, func(d, a, b, _ *Row) {
			for i := range d {
				d[i] = bitsOf(f32(a[i]) * f32(b[i]))
			}
		})
	}
	return Op{}
}

// floatLane returns an operation on one element, and how many operands it has.
func floatLane(opcode string, f format, m *Modifiers) (scalar, int) {
	if m.Has("approx") {
		return approximate(opcode, f)
	}
	switch opcode {
	case "abs":
		return func(a, _, _ uint64) uint64 { return a &^ f.sign() }, 1
	case "neg":
		return func(a, _, _ uint64) uint64 { return a ^ f.sign() }, 1
	case "copysign":
		return func(a, b, _ uint64) uint64 { return a&f.sign() | b&^f.sign() }, 2
	case "min", "max":
		return f.extreme(opcode == "max", f != double && m.Has("NaN")), 2
	}
	mode, rounded := takeRounding(m)
	narrow := f == half || f == brain
	switch {
	case narrow && mode != nearest:
	case opcode == "add":
		return func(a, b, _ uint64) uint64 { return f.fma(f.value(a), 1, f.value(b), mode) }, 2
	case opcode == "sub":
		return func(a, b, _ uint64) uint64 { return f.fma(f.value(b), -1, f.value(a), mode) }, 2
	case opcode == "mul":
		return func(a, b, _ uint64) uint64 { return f.multiply(f.value(a), f.value(b), mode) }, 2
	case rounded && (opcode == "fma" || opcode == "mad" && !narrow):
		return func(a, b, c uint64) uint64 { return f.fma(f.value(a), f.value(b), f.value(c), mode) }, 3
	case narrow:
	case opcode == "div" && (rounded || f == single && m.Has("full")):
		return func(a, b, _ uint64) uint64 { return f.divide(f.value(a), f.value(b), mode) }, 2
	case opcode == "rcp" && rounded:
		return func(a, _, _ uint64) uint64 { return f.divide(1, f.value(a), mode) }, 1
	case opcode == "sqrt" && rounded:
		return func(a, _, _ uint64) uint64 { return f.sqrt(f.value(a), mode) }, 1
	}
	return nil, 0
}

// extreme is min or max, for which -0 is less than +0.
func (f format) extreme(greatest, keepNaN bool) scalar {
	return func(a, b, _ uint64) uint64 {
		x, y := f.value(a), f.value(b)
		switch {
		case x != x && y != y, keepNaN && (x != x || y != y):
			return f.nan()
		case x != x:
			return b
		case y != y, (x > y || x == y && math.Signbit(y)) == greatest:
			return a
		}
		return b
	}
}

func (f format) flushOperands(op scalar) scalar {
	return func(a, b, c uint64) uint64 { return op(f.flush(a), f.flush(b), f.flush(c)) }
}

func (f format) flushResult(op scalar) scalar {
	return func(a, b, c uint64) uint64 { return f.flush(op(a, b, c)) }
}

// clamped applies .sat, which clamps to [0, 1] and turns NaN into 0, or .relu, which keeps NaN.
func (f format) clamped(op scalar, saturate, relu bool) scalar {
	if !saturate && !relu {
		return op
	}
	return func(a, b, c uint64) uint64 {
		result := op(a, b, c)
		switch x := f.value(result); {
		case x <= 0, saturate && x != x:
			return 0
		case saturate && x > 1:
			return f.round(1, 0, nearest)
		}
		return result
	}
}
