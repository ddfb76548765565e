package importer

import (
	"regexp"
	"slices"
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

func init() { register("com.microsoft", []operator{{"Tokenizer", 1, 1, single(tokenizer)}}) }

// A splitter tells add each part of a string.
type splitter func(s string, add func(part string))

// splitAll returns the parts of each string along a new last axis, padded, and how many each has.
// Unless no string has any, there is a mark before them and one after, if marks are given.
func (im *importer) splitAll(x *ir.Value, split splitter, padding string, marks ...string) []*ir.Value {
	longest := ir.NewSymbol("n")
	results := []ir.Type{{DType: dtype.String, Shape: append(slices.Clip(x.Shape), longest)}, {DType: dtype.I64, Shape: x.Shape}}
	return im.Host("split", []*ir.Value{x}, results, []shape.Size{longest}, func(h ir.HostRun, args []array.Array) {
		var parts []string
		counts, width := elem.As[int64](h.Numbers(1, args[0].Dims...).Data), 0
		add := func(part string) {
			const batch = 1024
			if len(parts)%batch == 0 {
				h.Spend(2 * batch * array.StringBytes) // the list grows by copying
			}
			parts = append(parts, part)
		}
		eachString(h, args[0], func(i int, s string) {
			before := len(parts)
			if split(s, add); len(parts) > before {
				counts[i], width = int64(len(parts)-before), max(width, len(parts)-before+len(marks))
			}
		})
		dims := append(slices.Clip(args[0].Dims), width)
		table := newStrings(h, dims...)
		for i := 0; width > 0 && i < len(counts); i++ {
			row := append(table[i*width:][:0], marks[:len(marks)/2]...)
			row = append(append(row, parts[:counts[i]]...), marks[len(marks)/2:]...)
			for parts = parts[counts[i]:]; len(row) < width; {
				row = append(row, padding)
			}
		}
		h.Strings(0, table, dims...)
	})
}

func stringSplit(n *node) []*ir.Value {
	delimiter, most := n.attrString("delimiter", ""), n.attrInt("maxsplit", -1)
	return n.splitAll(n.text(0), func(s string, add func(string)) {
		for splits := 0; ; splits++ {
			end := strings.Index(s, delimiter)
			if delimiter == "" {
				if s = strings.TrimLeftFunc(s, unicode.IsSpace); s == "" {
					return
				}
				end = strings.IndexFunc(s, unicode.IsSpace)
			}
			if end < 0 || splits == most {
				add(s)
				return
			}
			add(s[:end])
			s = s[end+len(delimiter):]
		}
	}, "")
}

// A finder searches from a position on. It sees the character before that, as \b and ^ must.
type finder struct{ atStart, later *regexp.Regexp }

func newFinder(expression string) finder {
	return finder{pattern(expression), pattern(`(?s:.)(?:` + expression + `)`)}
}

// find returns -1 if there is no match.
func (f finder) find(s string, from int) (start, end int) {
	expression := f.atStart
	if from > 0 {
		_, width := utf8.DecodeLastRuneInString(s[:from])
		expression, from = f.later, from-width
	}
	at := expression.FindStringIndex(s[from:])
	if at == nil {
		return -1, -1
	}
	if start, end = from+at[0], from+at[1]; expression == f.later {
		start = afterCharacter(s, start)
	}
	return start, end
}

func afterCharacter(s string, at int) int {
	_, width := utf8.DecodeRuneInString(s[at:])
	return at + max(width, 1)
}

func tokenizer(n *node) *ir.Value {
	separators, expression, shortest := n.attrStrings("separators"), n.attrString("tokenexp", ""), n.requiredInt("mincharnum")
	if n.text(0).Rank() < 1 || n.text(0).Rank() > 2 || shortest < 1 || (len(separators) == 0) == (expression == "") {
		ir.Failf("it needs an input of rank 1 or 2, a positive mincharnum, and either separators or tokenexp")
	}
	isLongEnough := func(token string) bool { return len(token) >= shortest && utf8.RuneCountInString(token) >= shortest }
	if slices.Equal(separators, []string{""}) {
		expression, separators = "(?s:.)", nil
	}
	split := func(s string, add func(string)) { add(s) }
	if expression != "" {
		split = matchesOf(newFinder(expression), isLongEnough)
	}
	for _, separator := range separators {
		coarse, fine := split, partsBetween(newFinder(separator), isLongEnough)
		split = func(s string, add func(string)) { coarse(s, func(part string) { fine(part, add) }) }
	}
	var marks []string
	if n.requiredInt("mark") != 0 {
		marks = []string{"\x02", "\x03"}
	}
	return n.splitAll(n.text(0), func(s string, add func(string)) {
		checkUTF8(s)
		split(s, add)
	}, n.required("pad_value", onnxpb.StringKind).String, marks...)[0]
}

func matchesOf(f finder, isLongEnough func(string) bool) splitter {
	return func(s string, add func(string)) {
		for from := 0; from < len(s); {
			start, end := f.find(s, from)
			if start < 0 {
				return
			}
			if from = afterCharacter(s, start); isLongEnough(s[start:end]) {
				add(s[start:end])
				from = end
			}
		}
	}
}

func partsBetween(f finder, isLongEnough func(string) bool) splitter {
	return func(s string, add func(string)) {
		for from := 0; from < len(s); {
			start, end := f.find(s, from)
			if start < 0 {
				start, end = len(s), len(s)
			}
			if isLongEnough(s[from:start]) {
				add(s[from:start])
			}
			if from = end; end == start {
				from = afterCharacter(s, start)
			}
		}
	}
}
