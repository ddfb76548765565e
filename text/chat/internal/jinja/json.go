package jinja

import (
	"fmt"
	"strconv"
	"unicode/utf16"
)

// toJSON is the filter that transformers puts in the place of Jinja's: Python's json.dumps, which leaves HTML alone.
func toJSON(c *call, v value) value {
	a := c.bind("ensure_ascii", false, "indent", nil, "separators", nil, "sort_keys", false)
	w := jsonWriter{run: c.run, b: c.newBuilder(), ascii: truth(a[0]), sorted: truth(a[3]), indents: a[1] != nil}
	w.comma, w.colon = Plain(", "), Plain(": ")
	if w.indents && !is[Text](v) { // for a string, Python does not look at the indent
		w.comma, w.indent = Plain(","), c.indentation(a[1])
	}
	if a[2] != nil {
		separators := c.items(a[2])
		if len(separators) != 2 {
			panic(fail("tojson takes two separators, not %d", len(separators)))
		}
		w.comma, w.colon = asText(separators[0]), asText(separators[1])
	}
	w.write(v, 0)
	return w.b.text()
}

// indentation is a string as it is, or that number of spaces.
func (r *run) indentation(width value) Text {
	if t, ok := width.(Text); ok {
		return t.notMarkup()
	}
	return r.repeat(Plain(" "), asInt(width))
}

type jsonWriter struct {
	*run
	b                      *builder
	ascii, sorted, indents bool
	comma, colon, indent   Text
}

func (w *jsonWriter) write(v value, level int) {
	w.descend()
	defer w.ascend()
	switch v := v.(type) {
	case Text:
		w.quote(v)
	case *sequence:
		if !v.isListOrTuple() {
			panic(fail("%s has no JSON form", describe(v)))
		}
		w.container("[", "]", len(v.items), level, func(i int) { w.write(v.items[i], level+1) })
	case *dict:
		pairs := w.pairs(v)
		if w.sorted {
			pairs = w.sort(pairs, false, func(pair value) value { return pair })
		}
		w.container("{", "}", len(pairs), level, func(i int) {
			pair := pairs[i].(*sequence).items
			key, ok := pair[0].(Text)
			if !ok {
				key = Plain(jsonScalar(pair[0]))
			}
			w.quote(key)
			w.b.add(w.colon)
			w.write(pair[1], level+1)
		})
	default:
		w.b.addPlain(jsonScalar(v))
	}
}

func (w *jsonWriter) container(opening, closing string, n, level int, writeItem func(int)) {
	w.b.addList(opening, w.comma, closing, n, func(i int) {
		w.newLine(level + 1)
		if writeItem(i); i == n-1 {
			w.newLine(level)
		}
	})
}

func (w *jsonWriter) newLine(level int) {
	if w.indents {
		w.b.addPlain("\n")
		w.b.add(w.repeat(w.indent, level))
	}
}

func jsonScalar(v value) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case bool:
		return strconv.FormatBool(v)
	case integer:
		return strconv.FormatInt(int64(v), 10)
	case float64:
		return formatFloat(v, "Infinity", "NaN")
	}
	panic(fail("%s has no JSON form", describe(v)))
}

var jsonEscapes = map[rune]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`, '\b': `\b`, '\f': `\f`}

func (w *jsonWriter) quote(t Text) {
	w.b.addPlain(`"`)
	w.rewrite(w.b, t, func(c rune) string {
		escape := jsonEscapes[c]
		if escape == "" && (c < ' ' || w.ascii && c > '~') {
			for _, unit := range utf16.AppendRune(nil, c) {
				escape += fmt.Sprintf(`\u%04x`, unit)
			}
		}
		return escape
	})
	w.b.addPlain(`"`)
}
