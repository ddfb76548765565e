// Package dtype names the element types of tensors, and defines the two that Go lacks.
package dtype

import "fmt"

// Type is an element type. The zero Type is not valid.
type Type uint8

// The element types.
const (
	Bool Type = iota + 1
	I8
	I16
	I32
	I64
	U8
	U16
	U32
	U64
	F16  // IEEE 754 binary16, held in a [Float16]
	BF16 // the upper half of a float32, held in a [BFloat16]
	F32
	F64
	// String is text, which models take and give at their edges. See tensor.OfStrings.
	String
)

// Element is the set of Go types that hold one element that is not a string. Later versions may add to it.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | Float16 | BFloat16 | float32 | float64
}

var types = [...]struct {
	name string
	size int
}{
	Bool: {"bool", 1},
	I8:   {"i8", 1}, I16: {"i16", 2}, I32: {"i32", 4}, I64: {"i64", 8},
	U8: {"u8", 1}, U16: {"u16", 2}, U32: {"u32", 4}, U64: {"u64", 8},
	F16: {"f16", 2}, BF16: {"bf16", 2}, F32: {"f32", 4}, F64: {"f64", 8},
	String: {"string", 4}, // an element is the number of a string
}

// All returns every valid Type but String. Later versions may have more.
func All() []Type {
	return []Type{Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64}
}

// Of returns the Type whose elements are held in a T.
func Of[T Element]() Type {
	switch any((*T)(nil)).(type) {
	case *bool:
		return Bool
	case *int8:
		return I8
	case *int16:
		return I16
	case *int32:
		return I32
	case *int64:
		return I64
	case *uint8:
		return U8
	case *uint16:
		return U16
	case *uint32:
		return U32
	case *uint64:
		return U64
	case *Float16:
		return F16
	case *BFloat16:
		return BF16
	case *float32:
		return F32
	default:
		return F64
	}
}

// Valid reports whether t is one of the named types.
func (t Type) Valid() bool { return t > 0 && int(t) < len(types) }

// Size returns the bytes in one element, or 0 if t is not valid.
func (t Type) Size() int {
	if !t.Valid() {
		return 0
	}
	return types[t].size
}

// IsFloat reports whether t is F16, BF16, F32 or F64.
func (t Type) IsFloat() bool { return t >= F16 && t <= F64 }

// IsInt reports whether t is a signed or unsigned integer type.
func (t Type) IsInt() bool { return t >= I8 && t <= U64 }

// IsUnsigned reports whether t is an unsigned integer type.
func (t Type) IsUnsigned() bool { return t >= U8 && t <= U64 }

// String returns a short name, such as "f32".
func (t Type) String() string {
	if !t.Valid() {
		return fmt.Sprintf("dtype(%d)", uint8(t))
	}
	return types[t].name
}
