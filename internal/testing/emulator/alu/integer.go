package alu

import (
	"math"
	"math/bits"

	"github.com/kn/kn/internal/testing/emulator/syntax"
)

type integer interface {
	int16 | uint16 | int32 | uint32 | int64 | uint64
}

// typedInteger holds the operations that depend on an integer's width and sign.
type typedInteger interface {
	op(name string) Func
	compare(a, b *Row) (less, equal uint32)
}

type integerOf[T integer] struct{}

func typed(t syntax.Type) typedInteger {
	unsigned := [...]typedInteger{integerOf[uint16]{}, integerOf[uint32]{}, integerOf[uint64]{}}
	signed := [...]typedInteger{integerOf[int16]{}, integerOf[int32]{}, integerOf[int64]{}}
	if t.Class == syntax.Signed {
		return signed[t.Width/32]
	}
	return unsigned[t.Width/32]
}

func (integerOf[T]) op(name string) Func {
	switch name {
	case "mul.wide":
		return func(d, a, b, _ *Row) {
			for i := range d {
				d[i] = uint64(T(a[i])) * uint64(T(b[i]))
			}
		}
	case "mad.wide":
		return func(d, a, b, c *Row) {
			for i := range d {
				d[i] = uint64(T(a[i]))*uint64(T(b[i])) + c[i]
			}
		}
	case "shr":
		return func(d, a, b, _ *Row) {
			for i := range d {
				d[i] = uint64(T(a[i]) >> uint32(b[i]))
			}
		}
	case "extend":
		return func(d, a, _, _ *Row) {
			for i := range d {
				d[i] = uint64(T(a[i]))
			}
		}
	case "min":
		return scalar(func(a, b, _ uint64) uint64 { return uint64(min(T(a), T(b))) }).rows()
	case "max":
		return scalar(func(a, b, _ uint64) uint64 { return uint64(max(T(a), T(b))) }).rows()
	case "abs":
		return scalar(func(a, _, _ uint64) uint64 { return uint64(max(T(a), -T(a))) }).rows()
	}
	remainder := name == "rem"
	return scalar(func(a, b, _ uint64) uint64 {
		switch {
		case T(b) == 0: // the ISA leaves the value to the machine
			return math.MaxUint64
		case remainder:
			return uint64(T(a) % T(b))
		}
		return uint64(T(a) / T(b))
	}).rows()
}

func (integerOf[T]) compare(a, b *Row) (less, equal uint32) {
	for i := Lanes - 1; i >= 0; i-- {
		x, y := T(a[i]), T(b[i])
		less, equal = less<<1|bit(x < y), equal<<1|bit(x == y)
	}
	return less, equal
}

func bit(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}

func integerOp(opcode string, t syntax.Type, m *Modifiers) Op {
	signed := t.Class == syntax.Signed
	switch opcode {
	case "add", "sub":
		return uniform(t, 2, addOrSubtract(opcode == "sub", signed && t.Width == 32 && m.Has("sat")))
	case "mul":
		return multiply(opcode, t, m, 2)
	case "mad":
		return multiply(opcode, t, m, 3)
	case "div", "rem", "min", "max":
		return uniform(t, 2, typed(t).op(opcode))
	case "shr":
		return Op{typed(t).op(opcode), t, []syntax.Type{t, U32}}
	case "abs":
		if signed {
			return uniform(t, 1, typed(t).op(opcode))
		}
	case "neg":
		if signed {
			return uniform(t, 1, scalar(func(a, _, _ uint64) uint64 { return -a }).rows())
		}
	case "bfe":
		return Op{extractField(t).rows(), t, []syntax.Type{t, U32, U32}}
	case "bfind":
		return Op{findBit(t, m.Has("shiftamt")).rows(), U32, []syntax.Type{t}}
	case "dp4a":
		return dotOfBytes(t, m.Type())
	}
	return Op{}
}

func addOrSubtract(subtract, saturate bool) Func {
	switch {
	case saturate:
		return scalar(func(a, b, _ uint64) uint64 {
			x, y := int64(int32(a)), int64(int32(b))
			if subtract {
				y = -y
			}
			return uint64(min(max(x+y, math.MinInt32), math.MaxInt32))
		}).rows()
	case subtract:
		return func(d, a, b, _ *Row) {
			for i := range d {
				d[i] = a[i] - b[i]
			}
		}
	}
	return func(d, a, b, _ *Row) {
		for i := range d {
			d[i] = a[i] + b[i]
		}
	}
}

func multiply(opcode string, t syntax.Type, m *Modifiers, sources int) Op {
	keepAddend := uint64(0)
	if opcode == "mad" {
		keepAddend = math.MaxUint64
	}
	switch part := m.Take("lo", "hi", "wide"); {
	case part == "lo":
		return uniform(t, sources, func(d, a, b, c *Row) {
			for i := range d {
				d[i] = a[i]*b[i] + c[i]&keepAddend
			}
		})
	case part == "hi":
		return uniform(t, sources, scalar(func(a, b, c uint64) uint64 {
			return highProduct(Extend(a, t), Extend(b, t), t) + c&keepAddend
		}).rows())
	case part == "wide" && t.Width < 64:
		wide := syntax.Type{Class: t.Class, Width: 2 * t.Width}
		return Op{typed(t).op(opcode + ".wide"), wide, []syntax.Type{t, t, wide}[:sources]}
	}
	return Op{}
}

func highProduct(a, b uint64, t syntax.Type) uint64 {
	if t.Width < 64 {
		return a * b >> t.Width
	}
	high, _ := bits.Mul64(a, b)
	if t.Class == syntax.Signed {
		high -= uint64(int64(a)>>63)&b + uint64(int64(b)>>63)&a
	}
	return high
}

func extractField(t syntax.Type) scalar {
	return func(a, position, length uint64) uint64 {
		n := int(length & 0xff)
		if n == 0 {
			return 0
		}
		field := Extend(a, t) >> (position & 0xff)
		if t.Class == syntax.Signed {
			field = uint64(int64(Extend(a, t)) >> (position & 0xff))
		}
		return Extend(field, syntax.Type{Class: t.Class, Width: min(n, 64)})
	}
}

func findBit(t syntax.Type, asShift bool) scalar {
	return func(a, _, _ uint64) uint64 {
		if a = Extend(a, t); t.Class == syntax.Signed && int64(a) < 0 {
			a = ^a
		}
		position := bits.Len64(a) - 1
		if asShift && position >= 0 {
			position = t.Width - 1 - position
		}
		return uint64(position)
	}
}

func dotOfBytes(left, right syntax.Type) Op {
	if left.Width != 32 || right.Width != 32 {
		return Op{}
	}
	left.Width, right.Width = 8, 8
	return uniform(U32, 3, scalar(func(a, b, c uint64) uint64 {
		for shift := 0; shift < 32; shift += 8 {
			c += Extend(a>>shift, left) * Extend(b>>shift, right)
		}
		return c
	}).rows())
}
