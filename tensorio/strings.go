package tensorio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
)

// allocateStrings returns an array of empty strings, which the caller may set, if the limits allow it.
func (s *source) allocateStrings(dims []int) (array.Array, error) {
	if _, err := array.ByteSize(dtype.String, dims); err != nil {
		return array.Array{}, err
	}
	s.reserved += int64(array.Count(dims)) * array.StringBytes
	if err := s.reserve(dtype.String, dims); err != nil {
		return array.Array{}, err
	}
	return array.OfStrings(make([]string, array.Count(dims)), dims...), nil
}

// checkUnicode refuses strings that are not UTF-8, for a format that holds characters and not bytes.
func checkUnicode(e entry) error {
	for i := 0; e.DType == dtype.String && i < e.Len(); i++ {
		if !utf8.ValidString(e.StringAt(i)) {
			return fmt.Errorf("%.40q is not UTF-8: use .pb, which holds any bytes", e.StringAt(i))
		}
	}
	return nil
}

// NumPy gives each string of an array the same number of 32-bit characters, and pads it with zeros.

// fromCharacters takes the characters along a last axis.
func fromCharacters(a array.Array) (array.Array, error) {
	last := len(a.Dims) - 1
	characters, err := array.Values[rune](a)
	if err != nil {
		return array.Array{}, err
	}
	values := make([]string, array.Count(a.Dims[:last]))
	for i := range values {
		values[i] = strings.TrimRight(string(characters[i*a.Dims[last]:][:a.Dims[last]]), "\x00")
	}
	return array.OfStrings(values, a.Dims[:last]...), nil
}

func longestString(a array.Array) int {
	longest := 1
	for i := range a.Len() {
		longest = max(longest, utf8.RuneCountInString(a.StringAt(i)))
	}
	return longest
}

func checkCharacters(e entry) error {
	for i := range e.Len() {
		if strings.HasSuffix(e.StringAt(i), "\x00") {
			return errors.New("NumPy's files cannot hold a string that ends in a zero byte: use .pb")
		}
	}
	return checkUnicode(e)
}

func writeCharacters(w io.Writer, a array.Array) (err error) {
	padded := make([]byte, 4*longestString(a))
	for i := 0; err == nil && i < a.Len(); i++ {
		clear(padded)
		filled := padded[:0]
		for _, r := range a.StringAt(i) {
			filled = binary.LittleEndian.AppendUint32(filled, uint32(r))
		}
		_, err = w.Write(padded)
	}
	return err
}
