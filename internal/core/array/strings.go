package array

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
)

// An element of type String is an int32: a position in Array.Strings, counted from 1, or 0 for the empty string.
// So strings are viewed and moved as numbers are.

// OfStrings returns a row-major array of values, which it does not copy. They must be of the right number.
func OfStrings(values []string, dims ...int) Array {
	a := Over(dtype.String, elem.Bytes(Codes(0, len(values))), dims...)
	a.Strings = values
	return a
}

// StringAt returns the string at a position in row-major order.
func (a Array) StringAt(position int) string {
	if code := elem.As[int32](a.Data)[a.offsetOf(position)]; code > 0 {
		return a.Strings[code-1]
	}
	return ""
}

// AllStrings returns a new list of the strings, in row-major order.
func (a Array) AllStrings() ([]string, error) {
	if err := CheckMemory(a.Len() * StringBytes); err != nil {
		return nil, err
	}
	values := make([]string, a.Len())
	for i := range values {
		values[i] = a.StringAt(i)
	}
	return values, nil
}

// Adopt returns an array whose elements can be copied into a. If they are strings, it adds them to those of a.
func (a *Array) Adopt(other Array) (Array, error) {
	if other.DType != dtype.String {
		return other, nil
	}
	values, err := other.AllStrings()
	if err != nil {
		return other, err
	}
	adopted := Over(dtype.String, elem.Bytes(Codes(len(a.Strings), len(values))), other.Dims...)
	a.Strings = append(a.Strings, values...)
	return adopted, nil
}

// Codes returns the elements for count strings that come after so many others.
func Codes(others, count int) []int32 {
	codes := make([]int32, count)
	for i := range codes {
		codes[i] = int32(others + i + 1)
	}
	return codes
}

// StringBytes is the memory for each string of an array, apart from its text.
const StringBytes = 20
