package oip

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/serve/internal/budget"
	"github.com/kn/kn/serve/internal/refusal"
	"github.com/kn/kn/tensor"
)

// JSON has no numbers for these, so they are strings, as in protobuf's JSON.
const (
	notANumber    = `"NaN"`
	plusInfinity  = `"Infinity"`
	minusInfinity = `"-Infinity"`
)

// fromJSON reads the "data" of an input, which is valid JSON.
func (l layout) fromJSON(data []byte, memory *budget.Account) (*tensor.Tensor, error) {
	if l.count > len(data) {
		return nil, l.wrongCount("fewer")
	}
	if l.dtype == dtype.String {
		return l.stringsFromJSON(data, memory)
	}
	t, err := l.zeros(memory)
	if err != nil {
		return nil, err
	}
	rest, size := Bytes(t), l.dtype.Size()
	return t, l.walk(data, func(text []byte) bool {
		bits, ok := parseElement(l.dtype, text)
		var whole [8]byte
		binary.LittleEndian.PutUint64(whole[:], bits)
		rest = rest[copy(rest, whole[:size]):]
		return ok
	})
}

func (l layout) stringsFromJSON(data []byte, memory *budget.Account) (*tensor.Tensor, error) {
	values, err := l.roomForStrings(2*len(data), memory)
	if err != nil {
		return nil, err
	}
	var plain []byte
	err = l.walk(data, func(text []byte) bool {
		var wrong error
		plain, wrong = jsontext.AppendUnquote(plain[:0], text)
		values = append(values, string(plain))
		return wrong == nil
	})
	return l.ofStrings(values), err
}

// walk gives each element to store, which reports whether it is of the right type. The elements are in one list, or
// in lists that are nested as the shape says.
func (l layout) walk(data []byte, store func(text []byte) bool) error {
	dims := []int{l.count}
	if inner, isList := bytes.CutPrefix(data, []byte("[")); !isList && len(l.dims) == 0 {
		dims = nil
	} else if !isList {
		return refusal.Bad("the data must be a list")
	} else if len(l.dims) > 1 && bytes.HasPrefix(bytes.TrimSpace(inner), []byte("[")) {
		dims = l.dims
	}
	if len(dims) == 1 && l.dtype != dtype.String {
		return l.walkFlat(data, store)
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	misfit := func(how string) error {
		if len(dims) > 1 {
			return refusal.Bad("the data is not nested as the shape %v says", l.dims)
		}
		return l.wrongCount(how)
	}
	stored := 0
	var read func(dims []int) error
	read = func(dims []int) error {
		if len(dims) == 0 {
			if text, err := in.ReadValue(); err != nil || !store(text) {
				return l.wrongElement(stored, text)
			}
			stored++
			return nil
		}
		if open, _ := in.ReadToken(); open.Kind() != '[' {
			return misfit("fewer")
		}
		for range dims[0] {
			if in.PeekKind() == ']' {
				return misfit("fewer")
			} else if err := read(dims[1:]); err != nil {
				return err
			}
		}
		if end, _ := in.ReadToken(); end.Kind() != ']' {
			return misfit("more")
		}
		return nil
	}
	return read(dims)
}

// walkFlat is the quick way through the usual form. Where a comma is within an element, what precedes it is no number.
func (l layout) walkFlat(list []byte, store func(text []byte) bool) error {
	rest, stored := bytes.TrimSpace(list[1:len(list)-1]), 0
	for ; len(rest) > 0; stored++ {
		var text []byte
		if text, rest, _ = bytes.Cut(rest, []byte(",")); stored == l.count {
			return l.wrongCount("more")
		} else if text = bytes.TrimSpace(text); !store(text) {
			return l.wrongElement(stored, text)
		}
	}
	if stored < l.count {
		return l.wrongCount("fewer")
	}
	return nil
}

func (l layout) wrongElement(index int, text []byte) error {
	return refusal.Bad("element %d, %.40s, is not of the type %s", index, text, TypeName(l.dtype))
}

// parseElement returns the bits of a JSON value, and whether the type has room for it.
func parseElement(t dtype.Type, text []byte) (bits uint64, ok bool) {
	switch {
	case t == dtype.Bool:
		if string(text) == "true" {
			return 1, true
		}
		return 0, string(text) == "false"
	case t.IsInt():
		if whole, fraction, found := bytes.Cut(text, []byte(".")); found && len(bytes.Trim(fraction, "0")) == 0 {
			text = whole // as a client writes it whose numbers are all floats
		}
		if t.IsUnsigned() {
			n, err := strconv.ParseUint(string(text), 10, 8*t.Size())
			return n, err == nil
		}
		n, err := strconv.ParseInt(string(text), 10, 8*t.Size())
		return uint64(n), err == nil
	}
	return parseFloat(t, text)
}

func parseFloat(t dtype.Type, text []byte) (bits uint64, ok bool) {
	if s := string(text); s == notANumber || s == plusInfinity || s == minusInfinity {
		text = text[1 : len(text)-1]
	}
	precision := 64
	if t == dtype.F32 {
		precision = 32
	}
	x, err := strconv.ParseFloat(string(text), precision)
	switch t {
	case dtype.F16:
		bits = uint64(dtype.ToFloat16(x))
	case dtype.BF16:
		bits = uint64(dtype.ToBFloat16(x))
	case dtype.F32:
		bits = uint64(math.Float32bits(float32(x)))
	default:
		bits = math.Float64bits(x)
	}
	return bits, err == nil && math.IsInf(x, 0) == math.IsInf(floatOf(t, bits), 0)
}

func floatOf(t dtype.Type, bits uint64) float64 {
	switch t {
	case dtype.F16:
		return float64(dtype.Float16(bits).Float32())
	case dtype.BF16:
		return float64(dtype.BFloat16(bits).Float32())
	case dtype.F32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

// longestJSON bounds the length of what appendElements writes.
func longestJSON(t *tensor.Tensor) int64 {
	each := int64(16) // -1.1754944e-38 has 14 characters, and a float32 may need one more digit
	switch {
	case t.DType() == dtype.String:
		return 2 + 6*Size(t) // a byte may become \u0000
	case t.DType().Size() == 1:
		each = 6
	case t.DType().Size() == 8:
		each = 25
	}
	return 2 + each*int64(t.Len())
}

// appendElements writes t as one flat list.
func appendElements(out []byte, t *tensor.Tensor) (_ []byte, err error) {
	out = append(out, '[')
	if element := t.DType(); element == dtype.String {
		for _, s := range stringsOf(t) {
			if out, err = jsontext.AppendQuote(out, s); err != nil {
				return nil, refusal.Bad("an output has bytes that are not UTF-8: ask for it as binary data")
			}
			out = append(out, ',')
		}
	} else {
		for raw, size := Bytes(t), element.Size(); len(raw) > 0; raw = raw[size:] {
			var whole [8]byte
			copy(whole[:], raw[:size])
			out = append(appendElement(out, element, binary.LittleEndian.Uint64(whole[:])), ',')
		}
	}
	return append(bytes.TrimSuffix(out, []byte(",")), ']'), nil
}

func appendElement(out []byte, t dtype.Type, bits uint64) []byte {
	switch {
	case t == dtype.Bool:
		return strconv.AppendBool(out, bits != 0)
	case t.IsUnsigned():
		return strconv.AppendUint(out, bits, 10)
	case t.IsInt():
		unused := 64 - 8*t.Size()
		return strconv.AppendInt(out, int64(bits<<unused)>>unused, 10)
	}
	switch x := floatOf(t, bits); {
	case math.IsNaN(x):
		return append(out, notANumber...)
	case math.IsInf(x, 1):
		return append(out, plusInfinity...)
	case math.IsInf(x, -1):
		return append(out, minusInfinity...)
	default:
		return strconv.AppendFloat(out, x, 'g', -1, max(32, 8*t.Size()))
	}
}
