// Package tabletext has the rules for tables as people write them: how numbers are spelt, where the header is, and how
// text is kept from a spreadsheet's formulas. Whatever reads or writes CSV shares them.
package tabletext

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
)

// A Number is one value of a text file. It keeps its digits, so that no integer passes through a float.
type Number struct {
	text                      string // what strconv.ParseFloat takes
	whole, fraction, exponent string
	style                     style
	negative                  bool
}

// A style is a way to write a number.
type style uint8

const (
	boolStyle style = iota + 1
	integerStyle
	floatStyle
	nonFiniteStyle
)

// Parse takes a decimal number, true, false, NaN or an infinity, in either case.
func Parse(text string) (n Number, ok bool) {
	n = Number{text: text, style: integerStyle, negative: strings.HasPrefix(text, "-")}
	unsigned := trimSign(text)
	var rest string
	n.whole, rest = cutDigits(unsigned)
	if strings.HasPrefix(rest, ".") {
		n.fraction, rest = cutDigits(rest[1:])
		n.style = floatStyle
	}
	if n.whole == "" && n.fraction == "" {
		return parseWord(text)
	}
	if rest == "" {
		return n, true
	}
	n.exponent, n.style = rest[1:], floatStyle
	power, extra := cutDigits(trimSign(n.exponent))
	return n, (rest[0] == 'e' || rest[0] == 'E') && power != "" && extra == ""
}

func parseWord(text string) (Number, bool) {
	switch word := strings.ToLower(text); word {
	case "true":
		return Number{text: "1", whole: "1", style: boolStyle}, true
	case "false":
		return Number{text: "0", whole: "0", style: boolStyle}, true
	case "nan", "+nan", "-nan":
		return Number{text: "nan", style: nonFiniteStyle}, true
	case "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity":
		return Number{text: word, style: nonFiniteStyle}, true
	}
	return Number{}, false
}

func trimSign(text string) string {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:]
	}
	return text
}

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
	return text[:n], text[n:]
}

// magnitude returns the absolute value if that is a whole number of at most 64 bits, as 2.50e1 is.
func (n Number) magnitude() (uint64, bool) {
	digits := n.whole
	switch n.style {
	case nonFiniteStyle:
		return 0, false
	case floatStyle:
		all := n.whole + n.fraction
		significant := strings.TrimRight(all, "0")
		if significant == "" {
			return 0, true
		}
		power, err := strconv.ParseInt(cmp.Or(n.exponent, "0"), 10, 32)
		zeros := power + int64(len(n.whole)-len(significant))
		const mostDigits = 20
		if err != nil || zeros < 0 || zeros > mostDigits {
			return 0, false
		}
		digits = significant + strings.Repeat("0", int(zeros))
	}
	value, err := strconv.ParseUint(digits, 10, 64)
	return value, err == nil
}

// Store sets element i of a new array, unless its type cannot hold n.
func (n Number) Store(a array.Array, i int) error {
	var bits uint64
	var fits bool
	if a.DType.IsFloat() {
		bits, fits = n.floatBits(a.DType)
	} else {
		bits, fits = n.integerBits(a.DType)
	}
	if !fits && a.DType.IsFloat() {
		return fmt.Errorf("%.40s is out of the range of %v", n.text, a.DType)
	} else if !fits {
		return fmt.Errorf("%.40s does not fit %v, which holds whole numbers from %v to %v",
			n.text, a.DType, elem.Lowest(a.DType), elem.Highest(a.DType))
	}
	switch a.DType.Size() {
	case 1:
		a.Data[i] = uint8(bits)
	case 2:
		elem.As[uint16](a.Data)[i] = uint16(bits)
	case 4:
		elem.As[uint32](a.Data)[i] = uint32(bits)
	default:
		elem.As[uint64](a.Data)[i] = bits
	}
	return nil
}

func (n Number) integerBits(t dtype.Type) (bits uint64, fits bool) {
	magnitude, ok := n.magnitude()
	most := uint64(math.MaxUint64) >> (64 - 8*t.Size())
	switch signed := t.IsInt() && !t.IsUnsigned(); {
	case signed && n.negative:
		return -magnitude, ok && magnitude <= most/2+1
	case signed:
		most /= 2
	case n.negative:
		most = 0
	case t == dtype.Bool:
		most = 1
	}
	return magnitude, ok && magnitude <= most
}

// quietNaN has the bits that C and Python give NaN. Go's own has a payload.
const quietNaN = 0x7ff8 << 48

// floatBits rounds n, which does not fit if that makes it infinite.
func (n Number) floatBits(t dtype.Type) (bits uint64, fits bool) {
	precision := 64
	if t == dtype.F32 {
		precision = 32
	}
	x, _ := strconv.ParseFloat(n.text, precision) // the syntax is known to be right, and overflow gives an infinity
	if math.IsNaN(x) {
		x = math.Float64frombits(quietNaN)
	}
	switch t {
	case dtype.F16:
		h := dtype.ToFloat16(x)
		bits, x = uint64(h), float64(h.Float32())
	case dtype.BF16:
		h := dtype.ToBFloat16(x)
		bits, x = uint64(h), float64(h.Float32())
	case dtype.F32:
		bits = uint64(math.Float32bits(float32(x)))
	default:
		bits = math.Float64bits(x)
	}
	return bits, n.style == nonFiniteStyle || !math.IsInf(x, 0)
}

// A Census finds the type for numbers that were given none.
type Census struct {
	widest   style
	aboveI64 bool
}

func (c *Census) Add(n Number) {
	c.widest = max(c.widest, n.style)
	const safeDigits = 18
	if n.style == integerStyle && !n.negative && len(n.whole) > safeDigits {
		_, fits := n.integerBits(dtype.I64)
		c.aboveI64 = c.aboveI64 || !fits
	}
}

func (c *Census) DType() dtype.Type {
	switch {
	case c.widest == boolStyle:
		return dtype.Bool
	case c.widest == integerStyle && c.aboveI64:
		return dtype.U64
	case c.widest == integerStyle:
		return dtype.I64
	}
	return dtype.F64
}

// Format returns text that is read back as the same value, and whether that is finite.
// A float never looks like an integer.
func Format(s elem.Scalar) (text string, finite bool) {
	if !s.DType.IsFloat() {
		return s.String(), true
	}
	x := s.Float()
	switch {
	case math.IsNaN(x):
		return "NaN", false
	case math.IsInf(x, 1):
		return "Infinity", false
	case math.IsInf(x, -1):
		return "-Infinity", false
	}
	Notation := byte('f')
	if size := math.Abs(x); size != 0 && (size < 1e-5 || size >= 1e16) {
		Notation = 'e'
	}
	if s.DType != dtype.F64 {
		// Python reads an f64 and rounds again, which the shortest digits of 7.038531e-26 do not survive.
		text = strconv.FormatFloat(x, Notation, -1, 32)
		if wide, _ := strconv.ParseFloat(text, 64); float32(wide) != float32(x) {
			text = ""
		}
	}
	if text == "" {
		text = strconv.FormatFloat(x, Notation, -1, 64)
	}
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text, true
}

// FormatCell returns an element as CSV.
func FormatCell(a array.Array, position int) string {
	if a.DType != dtype.String {
		text, _ := Format(a.At(position))
		return text
	}
	return Quote(a.StringAt(position))
}

// Quote returns text as a cell of CSV. It is in quotes if it must be, and cannot start a formula.
func Quote(text string) string {
	if start := strings.TrimLeft(text, " \n"); start != "" && strings.IndexByte("=+-@\t\r", start[0]) >= 0 && !IsNumber(text) {
		text = "'" + text
	}
	if text == "" || strings.ContainsAny(text, "\",;\t|\r\n") || strings.TrimSpace(text) != text {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text
}

// Text returns the number in its plainest notation.
func (n Number) Text() string { return n.text }

// IsBool reports whether the number was written as true or false.
func (n Number) IsBool() bool { return n.style == boolStyle }

// IsInteger reports whether the number was written with neither a point nor an exponent.
func (n Number) IsInteger() bool { return n.style == integerStyle }
