package jinja

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// str is Python's str, which is what {{ v }} writes.
func (r *run) str(v value) Text {
	switch v := v.(type) {
	case Text:
		return v
	case undefined:
		return Text{}
	}
	b := r.newBuilder()
	r.repr(b, v)
	return b.text()
}

// repr writes v as Python's repr does.
func (r *run) repr(b *builder, v value) {
	r.descend()
	defer r.ascend()
	switch v := v.(type) {
	case nil:
		b.addPlain("None")
	case undefined:
		b.addPlain("Undefined")
	case bool:
		b.addPlain(map[bool]string{true: "True", false: "False"}[v])
	case integer:
		b.addPlain(strconv.FormatInt(int64(v), 10))
	case float64:
		b.addPlain(formatFloat(v, "inf", "nan"))
	case Text:
		r.quote(b, v.notMarkup())
	case *sequence:
		if !v.isListOrTuple() {
			panic(lacking("printing %s", describe(v)))
		}
		opening, closing := "[", "]"
		if v.kind == tupleKind {
			if opening, closing = "(", ")"; len(v.items) == 1 {
				closing = ",)"
			}
		}
		b.addList(opening, Plain(", "), closing, len(v.items), func(i int) { r.repr(b, v.items[i]) })
	case *dict:
		b.addList("{", Plain(", "), "}", len(v.keys), func(i int) {
			r.repr(b, v.keys[i])
			b.addPlain(": ")
			r.repr(b, v.values[i])
		})
	default:
		panic(lacking("printing %s", describe(v)))
	}
}

func (b *builder) addList(opening string, separator Text, closing string, n int, addItem func(int)) {
	b.addPlain(opening)
	for i := range n {
		if i > 0 {
			b.add(separator)
		}
		addItem(i)
	}
	b.addPlain(closing)
}

func formatFloat(f float64, infinity, notANumber string) string {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return notANumber
	case math.IsInf(f, 1):
		return infinity
	case math.IsInf(f, -1):
		return "-" + infinity
	case size >= 1e16 || size < 1e-4 && size != 0:
		return strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.FormatFloat(f, 'f', 1, 64)
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}

func (r *run) quote(b *builder, t Text) {
	quote := '\''
	if strings.Contains(t.s, "'") && !strings.Contains(t.s, `"`) {
		quote = '"'
	}
	b.addPlain(string(quote))
	r.rewrite(b, t, func(c rune) string {
		switch {
		case c == quote || c == '\\':
			return `\` + string(c)
		case c == '\n' || c == '\r' || c == '\t':
			return jsonEscapes[c]
		case !unicode.IsPrint(c):
			return pythonEscape(c)
		}
		return ""
	})
	b.addPlain(string(quote))
}

func pythonEscape(c rune) string {
	switch {
	case c <= 0xff:
		return fmt.Sprintf(`\x%02x`, c)
	case c <= 0xffff:
		return fmt.Sprintf(`\u%04x`, c)
	}
	return fmt.Sprintf(`\U%08x`, c)
}
