package importer

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

// text returns an input that must hold strings.
func (n *node) text(i int) *ir.Value {
	if n.in(i).DType != dtype.String {
		ir.Failf("input %d must hold strings", i)
	}
	return n.in(i)
}

// eachString visits the strings of an operand, and stops if the run is cancelled.
func eachString(h ir.HostRun, x array.Array, visit func(i int, s string)) {
	const between = 1 << 16 // bytes
	for i, since := 0, 0; i < x.Len(); i++ {
		s := x.StringAt(i)
		if since += len(s) + array.StringBytes; since > between {
			since = 0
			h.Spend(0)
		}
		visit(i, s)
	}
}

func newStrings(h ir.HostRun, dims ...int) []string {
	ir.Must(array.ByteSize(dtype.String, dims))
	h.Spend(array.Count(dims) * array.StringBytes)
	return make([]string, array.Count(dims))
}

// stringsOf returns a constant.
func (im *importer) stringsOf(a array.Array) *ir.Value {
	values := ir.Must(a.AllStrings())
	return im.Host("strings", nil, []ir.Type{{DType: dtype.String, Shape: shape.FromInts(a.Dims)}}, nil,
		func(h ir.HostRun, _ []array.Array) { h.Strings(0, values, a.Dims...) })[0]
}

// fromStrings computes a number from each string. With several operands, which are broadcast, f reads the others.
func fromStrings[T dtype.Element](im *importer, name string, f func(s string, i int, args []array.Array) T, args ...*ir.Value) *ir.Value {
	return im.Host(name, args, []ir.Type{{DType: dtype.Of[T](), Shape: args[0].Shape}}, nil, func(h ir.HostRun, args []array.Array) {
		results := elem.As[T](h.Numbers(0, args[0].Dims...).Data)
		eachString(h, args[0], func(i int, s string) { results[i] = f(s, i, args) })
	})[0]
}

// toStrings makes a string for each element of operands that have one shape.
func (im *importer) toStrings(name string, f func(i int, args []array.Array) string, args ...*ir.Value) *ir.Value {
	return im.Host(name, args, []ir.Type{{DType: dtype.String, Shape: args[0].Shape}}, nil, func(h ir.HostRun, args []array.Array) {
		results := newStrings(h, args[0].Dims...)
		for i := range results {
			results[i] = f(i, args)
			h.Spend(len(results[i]))
		}
		h.Strings(0, results, args[0].Dims...)
	})[0]
}

// textPair returns inputs 0 and 1, broadcast to one shape.
func (n *node) textPair() []*ir.Value {
	sizes := n.Select(n.Number(dtype.Bool, 0), n.text(0), n.text(1)).Shape
	return []*ir.Value{n.Broadcast(n.in(0), sizes), n.Broadcast(n.in(1), sizes)}
}

func equal(n *node) []value {
	if n.in(0).DType != dtype.String {
		return binary(elem.Equal)(n)
	}
	isSame := func(s string, i int, args []array.Array) bool { return s == args[1].StringAt(i) }
	return []value{fromStrings(n.importer, "equal", isSame, n.textPair()...)}
}

func stringConcat(n *node) *ir.Value {
	return n.toStrings("join", func(i int, args []array.Array) string { return args[0].StringAt(i) + args[1].StringAt(i) }, n.textPair()...)
}

func pattern(expression string) *regexp.Regexp {
	compiled, err := regexp.Compile(expression)
	if err != nil {
		ir.Failf("the pattern is not valid: %w", err)
	}
	compiled.Longest()
	return compiled
}

func regexFullMatch(n *node) *ir.Value {
	expression := pattern(n.required("pattern", onnxpb.StringKind).String)
	return fromStrings(n.importer, "match", func(s string, _ int, _ []array.Array) bool {
		at := expression.FindStringIndex(s)
		return at != nil && at[0] == 0 && at[1] == len(s)
	}, n.text(0))
}

// positionsIn returns, as an i64, where each string first stands among some keys, or else their number.
func (im *importer) positionsIn(x *ir.Value, keys []string) *ir.Value {
	positions := make(map[string]int64, len(keys))
	for i, key := range slices.Backward(keys) {
		positions[key] = int64(i)
	}
	return fromStrings(im, "look_up", func(s string, _ int, _ []array.Array) int64 {
		if i, found := positions[s]; found {
			return i
		}
		return int64(len(keys))
	}, x)
}

// stringsAt undoes positionsIn. It picks on the host, so that a run does not pay for the whole of a long list.
func (im *importer) stringsAt(positions *ir.Value, list []string) *ir.Value {
	return im.toStrings("pick", func(i int, args []array.Array) string {
		return list[ir.Must(ir.Position(elem.As[int64](args[0].Data)[i], len(list)))]
	}, im.Cast(positions, dtype.I64))
}

// castText casts from strings, or to them.
func (im *importer) castText(x *ir.Value, to dtype.Type) *ir.Value {
	switch {
	case x.DType == to:
		return x
	case to == dtype.String:
		return im.toStrings("format", func(i int, args []array.Array) string { return formatNumber(args[0].At(i)) }, x)
	case to.IsFloat():
		return im.Cast(parseAll(im, x, func(s string) (float64, error) { return strconv.ParseFloat(s, 64) }), to)
	case to == dtype.U64:
		return parseAll(im, x, func(s string) (uint64, error) { return strconv.ParseUint(s, 10, 64) })
	}
	return im.Cast(parseAll(im, x, func(s string) (int64, error) { return strconv.ParseInt(s, 10, 64) }), to)
}

func parseAll[T dtype.Element](im *importer, x *ir.Value, parse func(string) (T, error)) *ir.Value {
	return fromStrings(im, "parse", func(s string, _ int, _ []array.Array) T {
		number, err := parse(strings.TrimSpace(s))
		if err != nil {
			ir.Failf("%.40q is not a number of type %v", s, dtype.Of[T]())
		}
		return number
	}, x)
}

// formatNumber gives floats 8 digits, as ONNX Runtime does.
func formatNumber(s elem.Scalar) string {
	switch x := s.Float(); {
	case s.DType == dtype.Bool:
		return fmt.Sprint(s.Int())
	case !s.DType.IsFloat():
		return s.String()
	case math.IsInf(x, 0):
		return map[bool]string{true: "INF", false: "-INF"}[x > 0]
	default:
		return strconv.FormatFloat(x, 'g', 8, 64)
	}
}

func checkUTF8(s string) {
	if !utf8.ValidString(s) {
		ir.Failf("%.40q is not valid UTF-8", s)
	}
}

func stringNormalizer(n *node) *ir.Value {
	x, lower, upper := n.text(0), unicode.ToLower, unicode.ToUpper
	if x.Rank() != 1 {
		n.Require("the first size", n.ranked(0, 2).Shape[0], ir.IsEqual, one)
	}
	if locale := n.attrString("locale", ""); strings.HasPrefix(locale, "tr") || strings.HasPrefix(locale, "az") {
		lower, upper = unicode.TurkishCase.ToLower, unicode.TurkishCase.ToUpper
	}
	same := func(r rune) rune { return r }
	change := map[string]func(rune) rune{"NONE": same, "LOWER": lower, "UPPER": upper}[n.choice("case_change_action", "NONE", "LOWER", "UPPER")]
	fold, stopWords := lower, map[string]bool{}
	if n.flag("is_case_sensitive") {
		fold = same
	}
	for _, word := range n.attrStrings("stopwords") {
		stopWords[strings.Map(fold, word)] = true
	}
	result, fresh := x.Type, []shape.Size(nil)
	if len(stopWords) > 0 {
		fresh = []shape.Size{ir.NewSymbol("n")}
		result = x.WithSize(x.Rank()-1, fresh[0])
	}
	return n.Host("normalise", []*ir.Value{x}, []ir.Type{result}, fresh, func(h ir.HostRun, args []array.Array) {
		kept, dims := newStrings(h, args[0].Len())[:0], slices.Clone(args[0].Dims)
		eachString(h, args[0], func(_ int, s string) {
			if checkUTF8(s); len(stopWords) == 0 || !stopWords[strings.Map(fold, s)] {
				h.Spend(len(s))
				kept = append(kept, strings.Map(change, s))
			}
		})
		if len(kept) == 0 && len(stopWords) > 0 {
			kept = append(kept, "")
		}
		dims[len(dims)-1] = len(kept)
		h.Strings(0, kept, dims...)
	})[0]
}
