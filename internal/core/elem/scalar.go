package elem

import (
	"fmt"
	"math"

	"github.com/kn/kn/dtype"
)

// A Scalar is one element. Two are == if they have the same type and bits.
type Scalar struct {
	DType dtype.Type
	bits  [1]uint64
}

// ScalarOf returns x as a Scalar.
func ScalarOf[T dtype.Element](x T) Scalar { return ScalarFrom(dtype.Of[T](), Bytes([]T{x})) }

// ScalarFrom returns the first element in data.
func ScalarFrom(t dtype.Type, data []byte) Scalar {
	s := Scalar{DType: t}
	copy(Bytes(s.bits[:]), data[:t.Size()])
	return s
}

// Lowest returns the value of type t that no other is below.
func Lowest(t dtype.Type) Scalar {
	if t == dtype.Bool {
		return ScalarOf(false)
	}
	return ScalarOf(math.Inf(-1)).Cast(t)
}

// Highest returns the value of type t that no other is above.
func Highest(t dtype.Type) Scalar { return ScalarOf(math.Inf(1)).Cast(t) }

// Bytes returns a copy of the element's memory.
func (s Scalar) Bytes() []byte { return Bytes(s.bits[:])[:s.DType.Size()] }

// Cast converts s by the rules of [Cast].
func (s Scalar) Cast(to dtype.Type) Scalar {
	result := Scalar{DType: to}
	Cast(to, s.DType)(Bytes(result.bits[:])[:to.Size()], s.Bytes(), nil, nil)
	return result
}

// Float returns s as a float64.
func (s Scalar) Float() float64 { return math.Float64frombits(s.Cast(dtype.F64).bits[0]) }

// Int returns s as an int64.
func (s Scalar) Int() int64 { return int64(s.Cast(dtype.I64).bits[0]) }

func (s Scalar) String() string {
	switch {
	case s.DType == dtype.Bool:
		return fmt.Sprint(s.Int() != 0)
	case s.DType.IsUnsigned():
		return fmt.Sprint(uint64(s.Int()))
	case s.DType.IsInt():
		return fmt.Sprint(s.Int())
	case s.DType == dtype.F64:
		return fmt.Sprint(s.Float())
	}
	return fmt.Sprint(float32(s.Float()))
}
