// Package calc writes the PTX for what package elem defines: each operation on single elements of every type.
// It is not API, and changes freely.
//
// In a register, an integer narrower than 32 bits is extended as its sign demands, a bool is 0 or 1, and an f16 or a
// bf16 is its bits, so that moving one changes nothing.
package calc

import (
	"encoding/binary"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/kernels/ptx/asm"
)

// Held returns the type of the register that holds an element.
func Held(t dtype.Type) asm.Type {
	switch t {
	case dtype.I8, dtype.I16, dtype.I32:
		return asm.S32
	case dtype.I64:
		return asm.S64
	case dtype.U64:
		return asm.U64
	case dtype.F32:
		return asm.F32
	case dtype.F64:
		return asm.F64
	}
	return asm.U32
}

// Literal returns a constant element.
func Literal(b *asm.Builder, s elem.Scalar) asm.Value {
	if Held(s.DType).IsSigned() {
		return b.Bits(Held(s.DType), uint64(s.Int()))
	}
	var bits [8]byte
	copy(bits[:], s.Bytes())
	return b.Bits(Held(s.DType), binary.LittleEndian.Uint64(bits[:]))
}

// wrap brings the low bits of an integer into the form in which type t is held.
func wrap(t dtype.Type, x asm.Value) asm.Value {
	if x = x.As(Held(t)); t.Size() < 4 {
		return x.Field(0, 8*t.Size())
	}
	return x
}

// Widen returns an element in the type that arithmetic on it uses: see elem.Computed.
func Widen(t dtype.Type, x asm.Value) asm.Value {
	switch b := x.Builder(); t {
	case dtype.F16:
		return b.Op(asm.F32, "cvt.f32.f16", b.Op(asm.B16, "cvt.u16.u32", x.InRegister()))
	case dtype.BF16:
		return x.Shl(16).As(asm.F32)
	}
	return x
}

// Narrow is the reverse of [Widen]. It rounds or wraps.
func Narrow(t dtype.Type, x asm.Value) asm.Value {
	switch {
	case elem.IsHalf(t):
		b := x.Builder()
		return b.Op(asm.U32, "cvt.u32.u16", b.Op(asm.B16, "cvt.rn."+t.String()+".f32", x.InRegister()))
	case t.IsInt():
		return wrap(t, x)
	}
	return x
}

// LoadWords reads n neighbouring elements as they lie in memory, or zeros where p does not hold.
// Their total width is a power of two of at most asm.VectorBytes, and the address is aligned to it.
func LoadWords(p asm.Value, from asm.Address, t dtype.Type, n int) []asm.Value {
	return from.LoadIf(p, Held(t), n*t.Size())
}

// Unpack returns the n elements in the result of [LoadWords].
func Unpack(words []asm.Value, t dtype.Type, n int) []asm.Value {
	if t.Size() >= 4 || n == 1 && !Held(t).IsSigned() {
		return words
	}
	elements := make([]asm.Value, n)
	for i := range elements {
		at := i * t.Size()
		elements[i] = words[at/4].Field(at%4*8, 8*t.Size())
	}
	return elements
}

// Load reads n neighbouring elements, from an address that is aligned to their total width or to asm.VectorBytes.
func Load(p asm.Value, from asm.Address, t dtype.Type, n int) []asm.Value {
	var elements []asm.Value
	for step := min(n, asm.VectorBytes/t.Size()); len(elements) < n; from = from.Plus(asm.VectorBytes) {
		elements = append(elements, Unpack(LoadWords(p, from, t, step), t, step)...)
	}
	return elements
}

// Store writes neighbouring elements, to an address that is aligned as for [Load].
func Store(to asm.Address, t dtype.Type, elements ...asm.Value) {
	if t.Size() >= 4 {
		to.Store(elements...)
		return
	}
	var words []asm.Value
	for i, x := range elements {
		if at := i * t.Size(); at%4 == 0 {
			words = append(words, x)
		} else {
			words[at/4] = words[at/4].WithField(at%4*8, 8*t.Size(), x)
		}
	}
	if bytes := len(elements) * t.Size(); bytes < 4 {
		to.StoreBytes(bytes, words...)
	} else {
		to.Store(words...)
	}
}

// BitCast reads an element as another type of the same width.
func BitCast(to, from dtype.Type, x asm.Value) asm.Value {
	if to == from {
		return x
	}
	return wrap(to, x)
}

// Cast converts an element by the rules of elem.Cast.
func Cast(to, from dtype.Type, x asm.Value) asm.Value {
	if to == from {
		return x
	}
	x = Widen(from, x)
	switch {
	case to == dtype.Bool:
		return boolOf(x.Ne(0))
	case elem.IsHalf(to):
		return Narrow(to, roundToOdd(x))
	case to.IsFloat():
		return x.To(Held(to))
	case !from.IsFloat():
		return wrap(to, x.To(Held(to)))
	}
	n := x.To(Held(to))
	if b := x.Builder(); to.Size() < 4 {
		n = n.Max(Literal(b, elem.Lowest(to))).Min(Literal(b, elem.Highest(to)))
	}
	return x.IsNaN().Select(n.Like(0), n)
}

// roundToOdd converts to F32 and sets the last bit if any were lost, so that rounding the result again equals
// rounding x itself. PTX 7.1 converts to bf16 only from f32.
func roundToOdd(x asm.Value) asm.Value {
	if x.Type == asm.F32 {
		return x
	}
	truncated := x.Builder().Op(asm.F32, "cvt.rz.f32."+x.Type.String(), x.InRegister())
	return truncated.As(asm.U32).Or(boolOf(truncated.To(x.Type).Ne(x))).As(asm.F32)
}

func boolOf(p asm.Value) asm.Value { return p.Select(p.Builder().Const(asm.U32, 1), 0) }
