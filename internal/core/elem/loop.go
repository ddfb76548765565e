package elem

import (
	"unsafe"

	"github.com/kn/kn/dtype"
)

// A Loop fills dst from the elements at the same positions in up to three operands, and does not allocate.
// An operand may be dst itself if their elements are of one width.
type Loop func(dst, a, b, c []byte)

// Integer is the set of Go integer types that hold an element.
type Integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// Float is the set of Go floating-point types.
type Float interface{ float32 | float64 }

// Number is the set of element types that Go can do arithmetic on.
type Number interface{ Integer | Float }

// As returns the elements stored in b, which must be aligned for T.
func As[T any](b []byte) []T {
	var zero T
	n := len(b) / int(unsafe.Sizeof(zero))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n)
}

// Bytes returns the memory of s.
func Bytes[T any](s []T) []byte {
	if len(s) == 0 {
		return nil
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(&s[0])), len(s)*int(unsafe.Sizeof(s[0])))
}

// IsHalf reports whether t is only a storage type, whose arithmetic is done in f32.
func IsHalf(t dtype.Type) bool { return t == dtype.F16 || t == dtype.BF16 }

// Computed returns the type in which arithmetic on t is done.
func Computed(t dtype.Type) dtype.Type {
	if IsHalf(t) {
		return dtype.F32
	}
	return t
}

// Map1 returns the loop that applies f.
func Map1[T any](f func(T) T) Loop {
	return func(dst, a, _, _ []byte) {
		out, x := As[T](dst), As[T](a)
		for i := range out {
			out[i] = f(x[i])
		}
	}
}

func map2[T, R any](f func(T, T) R) Loop {
	return func(dst, a, b, _ []byte) {
		out, x, y := As[R](dst), As[T](a), As[T](b)
		for i := range out {
			out[i] = f(x[i], y[i])
		}
	}
}

// Select returns the loop that takes b where the bool a is true, and c elsewhere.
func Select(t dtype.Type) Loop {
	switch t.Size() {
	case 1:
		return choose[uint8]
	case 2:
		return choose[uint16]
	case 4:
		return choose[uint32]
	default:
		return choose[uint64]
	}
}

func choose[T Integer](dst, a, b, c []byte) {
	out, x, y := As[T](dst), As[T](b), As[T](c)
	for i := range out {
		mask := -T(min(a[i], 1))
		out[i] = x[i]&mask | y[i]&^mask
	}
}

// Copy is the loop that keeps the bits.
func Copy(dst, a, _, _ []byte) { copy(dst, a) }
