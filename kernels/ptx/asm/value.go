package asm

import (
	"fmt"
	"math"
	"strconv"
)

// Type is the type of a value.
type Type uint8

// The types. B16 only carries half-precision floats to and from conversions.
const (
	Pred Type = iota + 1
	B16
	S32
	U32
	F32
	S64
	U64
	F64
)

func (t Type) String() string {
	return [...]string{"none", "pred", "b16", "s32", "u32", "f32", "s64", "u64", "f64"}[t]
}

// Bytes returns the width of t.
func (t Type) Bytes() int { return [...]int{0, 2, 4, 8}[t.class()] }

// IsFloat reports whether t is F32 or F64.
func (t Type) IsFloat() bool { return t == F32 || t == F64 }

// IsSigned reports whether t is S32 or S64.
func (t Type) IsSigned() bool { return t == S32 || t == S64 }

// Unsigned returns the unsigned type of the same width.
func (t Type) Unsigned() Type {
	if t.Bytes() == 8 {
		return U64
	}
	return U32
}

// Registers are declared by width alone, which makes reading their bits as another type free.
var classes = [...]struct{ declared, prefix string }{{"pred", "%p"}, {"b16", "%h"}, {"b32", "%r"}, {"b64", "%d"}}

func (t Type) class() int {
	switch {
	case t >= S64:
		return 3
	case t >= S32:
		return 2
	}
	return int(t - Pred)
}

func (t Type) bits() string { return classes[t.class()].declared }

// moved returns the type for instructions that only carry a value: it must suit the spelling of a constant.
func (t Type) moved() string {
	if t.IsFloat() {
		return t.String()
	}
	return t.bits()
}

// A Value is a register or a constant. Where a method takes any, it wants a Value of the receiver's type or a Go number.
//
// A result may be one of the operands itself, as that of adding 0 is, so it does not outlast a Set of them.
type Value struct {
	Type     Type
	b        *Builder
	register int // 0 for a constant
	bits     uint64
}

// Builder returns the builder of the kernel that v belongs to.
func (v Value) Builder() *Builder { return v.b }

func (v Value) String() string { return string(v.appendTo(nil)) }

func (v Value) appendTo(text []byte) []byte {
	switch {
	case v.register > 0:
		return strconv.AppendInt(append(text, classes[v.Type.class()].prefix...), int64(v.register), 10)
	case v.Type == F32:
		return fmt.Appendf(text, "0f%08X", v.bits)
	case v.Type == F64:
		return fmt.Appendf(text, "0d%016X", v.bits)
	case v.Type == S32:
		return strconv.AppendInt(text, int64(int32(v.bits)), 10)
	case v.bits <= math.MaxUint8:
		return strconv.AppendUint(text, v.bits, 10)
	}
	return strconv.AppendUint(append(text, "0x"...), v.bits, 16)
}

// Bits returns the constant of type t with the given low bits.
func (b *Builder) Bits(t Type, bits uint64) Value {
	if t.Bytes() == 4 {
		bits = uint64(uint32(bits))
	}
	return Value{Type: t, b: b, bits: bits}
}

// Const returns x, which is an int, a float64 or already a Value, as a Value of type t.
func (b *Builder) Const(t Type, x any) Value {
	switch x := x.(type) {
	case Value:
		x.mustBe(t)
		return x
	case int:
		if t.IsFloat() {
			return b.Const(t, float64(x))
		}
		return b.Bits(t, uint64(x))
	case float64:
		switch t {
		case F32:
			return b.Bits(t, uint64(math.Float32bits(float32(x))))
		case F64:
			return b.Bits(t, math.Float64bits(x))
		}
	}
	internalErrorf("a constant of the wrong kind is given for a %v", t)
	return Value{}
}

// Int returns an S32 constant.
func (b *Builder) Int(n int) Value { return b.Const(S32, n) }

// Bool returns a Pred constant.
func (b *Builder) Bool(truth bool) Value {
	if truth {
		return b.Bits(Pred, 1)
	}
	return b.Bits(Pred, 0)
}

// Like returns x as a Value of the type of v.
func (v Value) Like(x any) Value { return v.b.Const(v.Type, x) }

// Constant returns the bits of v, if it is a constant.
func (v Value) Constant() (bits uint64, ok bool) { return v.bits, v.register == 0 }

// is reports whether v is the given integer or predicate constant.
func (v Value) is(bits uint64) bool { return v.register == 0 && v.bits == bits && !v.Type.IsFloat() }

func (v Value) mustBe(t Type) {
	if v.Type != t {
		internalErrorf("an operand is %v, not %v", v.Type, t)
	}
}

// As returns the same bits as another type of the same width.
func (v Value) As(t Type) Value {
	if t.class() != v.Type.class() {
		internalErrorf("%v cannot be read as %v", v.Type, t)
	}
	v.Type = t
	return v
}

// InRegister returns v for an instruction that takes no constant.
func (v Value) InRegister() Value {
	if v.register == 0 {
		return v.b.Var(v)
	}
	return v
}

// Set changes a register that came from [Builder.Var].
func (v Value) Set(x any) { v.b.Emit("mov."+v.Type.moved(), v, v.Like(x)) }

// Vector is a list of registers as an operand.
type Vector []Value

func (v Vector) appendTo(text []byte) []byte {
	separator := "{"
	for _, x := range v {
		text, separator = x.appendTo(append(text, separator...)), ", "
	}
	return append(text, '}')
}
