package jinja

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// applyFilter is "v|name(arguments)". The filters for lists and dicts are in collections.go.
func applyFilter(v value, c *call) value {
	c.descend() // map leads back here
	defer c.ascend()
	switch c.name {
	case "default", "d":
		a := c.bind("default_value", Text{}, "boolean", false)
		if is[undefined](v) || truth(a[1]) && !truth(v) {
			return a[0]
		}
		return v
	case "tojson":
		return toJSON(c, v)
	case "trim":
		t := c.str(v)
		chars := c.bind("chars", nil)[0]
		trimmed := c.strip(t, chars, true, true)
		trimmed.markup = t.markup
		return trimmed
	case "replace":
		a := c.bind("old", required{}, "new", required{}, "count", nil)
		if a[2] == nil {
			a[2] = integer(-1)
		}
		return c.join(c.str(a[1]), c.split(c.str(v), c.str(a[0]).s, asInt(a[2])))
	case "indent":
		return c.indent(asText(v).notMarkup())
	case "format":
		if len(c.keywords) > 0 {
			panic(lacking("format with named values"))
		}
		return c.percentFormat(c.str(v).notMarkup(), &sequence{kind: tupleKind, items: c.positional})
	case "int":
		fallback := c.bind("default", integer(0))[0]
		if f, ok := c.toNumber(v); ok && !math.IsNaN(f) {
			return whole(math.Trunc(f))
		}
		return fallback
	case "float":
		fallback := c.bind("default", 0.0)[0]
		if f, ok := c.toNumber(v); ok {
			return f
		}
		return fallback
	}
	if filter, ok := simpleFilters[c.name]; ok {
		c.bind()
		return filter(c.run, v)
	}
	return applyCollectionFilter(v, c)
}

// simpleFilters take no arguments.
var simpleFilters map[string]func(*run, value) value

func init() {
	recase := func(choose casing) func(*run, value) value {
		return func(r *run, v value) value { return r.recase(r.str(v).notMarkup(), choose) }
	}
	length := func(r *run, v value) value { return integer(r.length(v)) }
	escape := func(r *run, v value) value { return r.escapeHTML(r.str(v)) }
	simpleFilters = map[string]func(*run, value) value{
		"upper": recase(allUpper), "lower": recase(allLower), "capitalize": recase(titleFirst),
		"title": recase(upperAfterBreak), "length": length, "count": length, "escape": escape, "e": escape,
		"string": func(r *run, v value) value { return r.str(v) },
		"safe": func(r *run, v value) value {
			t := r.str(v)
			t.markup = true
			return t
		},
		"abs": func(_ *run, v value) value {
			if f, _ := number(v); math.Signbit(f) {
				return signed("-", v)
			}
			return signed("+", v)
		},
		"list":    func(r *run, v value) value { return List(r.items(v)) },
		"first":   func(r *run, v value) value { return firstOf(r.items(v)) },
		"last":    (*run).last,
		"reverse": (*run).reverse,
		"items": func(r *run, v value) value {
			if is[undefined](v) {
				return iterator(nil)
			}
			return iterator(r.pairs(asDict(v)))
		},
	}
}

var decimal = regexp.MustCompile(`^[-+]?(?i:(?:` + digits + `\.?(?:` + digits + `)?|\.` + digits + `)(?:e[-+]?` + digits +
	`)?|inf|infinity)$`)

// toNumber is Python's float, with false where that fails.
func (r *run) toNumber(v value) (float64, bool) {
	t, ok := defined(v).(Text)
	if !ok {
		return number(v)
	}
	r.step(4 * int64(len(t.s)))
	s := strings.TrimFunc(t.s, isSpace)
	if utf8.RuneCountInString(s) != len(s) || strings.EqualFold(strings.TrimLeft(s, "+-"), "nan") {
		panic(lacking("reading %.20q as a number", s)) // Python knows the digits of every script
	}
	f, _ := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64) // one out of range is infinite, in Python too
	return f, decimal.MatchString(s)
}

func (c *call) indent(t Text) Text {
	a := c.bind("width", integer(4), "first", false, "blank", false)
	indentation, b := c.indentation(a[0]), c.newBuilder()
	for i, line := range c.lines(c.concatenate(t, Plain("\n")), false) {
		if i > 0 {
			b.addPlain("\n")
		}
		if i == 0 && truth(a[1]) || i > 0 && (truth(line) || truth(a[2])) {
			b.add(indentation)
		}
		b.add(asText(line))
	}
	return b.text()
}
