package shape

import (
	"fmt"
	"slices"
	"strings"
)

// Shape is the size of each axis, outermost first. A scalar has no axes.
type Shape []Size

// Of returns a shape from ints, symbol names and Sizes, as in Of("batch", 3).
// Anything else gives a size that no graph accepts.
func Of(sizes ...any) Shape {
	s := make(Shape, len(sizes))
	for i, size := range sizes {
		switch size := size.(type) {
		case int:
			s[i] = Fixed(size)
		case string:
			s[i] = Symbol(size)
		case Size:
			s[i] = size
		default:
			// The quotient keeps the complaint in view wherever the size is printed, and cannot be evaluated.
			s[i] = Symbol(fmt.Sprintf("<%T is not an int, a string or a Size>", size)).Div(Size{})
		}
	}
	return s
}

// FromInts returns the fixed shape with the given sizes.
func FromInts(dims []int) Shape {
	s := make(Shape, len(dims))
	for i, n := range dims {
		s[i] = Fixed(n)
	}
	return s
}

// Ints returns the sizes if none of them depends on a symbol.
func (s Shape) Ints() (dims []int, fixed bool) {
	dims = make([]int, len(s))
	for i, size := range s {
		if dims[i], fixed = size.Int(); !fixed {
			return nil, false
		}
	}
	return dims, true
}

// Count returns the number of elements.
func (s Shape) Count() Size {
	n := Fixed(1)
	for _, size := range s {
		n = n.Mul(size)
	}
	return n
}

// Equal reports whether s and t are known to be the same.
func (s Shape) Equal(t Shape) bool { return slices.Equal(s, t) }

// Axis returns the position of an axis of s. A negative axis counts from the end.
func (s Shape) Axis(axis int) (int, error) {
	if axis < -len(s) || axis >= len(s) {
		return 0, fmt.Errorf("axis %d is out of range for rank %d", axis, len(s))
	}
	if axis < 0 {
		axis += len(s)
	}
	return axis, nil
}

// String returns text such as "[batch,3]".
func (s Shape) String() string {
	parts := make([]string, len(s))
	for i, size := range s {
		parts[i] = size.String()
	}
	return "[" + strings.Join(parts, ",") + "]"
}
