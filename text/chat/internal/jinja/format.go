package jinja

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// percentFormat is Python's format % values, for %s, %d and %%.
func (r *run) percentFormat(format Text, v value) Text {
	values := []value{v}
	if tuple, ok := v.(*sequence); ok && tuple.kind == tupleKind {
		values = tuple.items
	}
	b := r.newBuilder()
	r.expand(b, format, func(directive Text) {
		if directive.s == "%%" {
			b.add(directive.from(1))
			return
		}
		if len(values) == 0 {
			panic(fail("a format has too few values"))
		}
		if f, isNumber := number(values[0]); directive.s == "%d" && isNumber {
			r.repr(b, whole(math.Trunc(f)))
		} else if directive.s == "%s" {
			b.add(r.str(values[0]))
		} else {
			panic(lacking("the format %s for %s", directive.s, describe(values[0])))
		}
		values = values[1:]
	})
	s, isSequence := v.(*sequence)
	mayBeUnused := is[*dict](v) || is[undefined](v) || isSequence && (s.kind == listKind || s.kind == rangeKind)
	if len(values) > 0 && !mayBeUnused { // Python takes whatever has items for a table of named values
		panic(fail("a format has too many values"))
	}
	return b.text()
}

// expand copies format to b, but for each % with the character after it, or the two if the first is -.
func (r *run) expand(b *builder, format Text, directive func(Text)) {
	for {
		at := r.find(format.s, "%")
		if at < 0 {
			b.add(format)
			return
		}
		end := at + 2
		if strings.HasPrefix(format.s[at:], "%-") {
			end++
		}
		end = min(end, len(format.s))
		b.add(format.cut(0, at))
		directive(format.cut(at, end))
		format = format.from(end)
	}
}

// braceFormat is Python's str.format, for {}, {0} and {name}.
func (c *call) braceFormat(format Text) value {
	c.scan(len(format.s))
	b, next, numbered := c.newBuilder(), 0, false
	for {
		at := strings.IndexAny(format.s, "{}")
		if at < 0 {
			b.add(format)
			return b.text()
		}
		b.add(format.cut(0, at))
		if format = format.from(at); strings.HasPrefix(format.s, "{{") || strings.HasPrefix(format.s, "}}") {
			b.add(format.cut(0, 1))
			format = format.from(2)
			continue
		}
		end := strings.IndexByte(format.s, '}')
		if end <= 0 {
			panic(fail("a format has a brace with no partner"))
		}
		field := format.s[1:end]
		index, err := strconv.ParseUint(field, 10, 16)
		numbered = numbered || err == nil
		if field == "" {
			index, err, next = uint64(next), nil, next+1
		}
		c.step(int64(len(c.keywords)))
		named := slices.IndexFunc(c.keywords, func(k keyword) bool { return k.name == field })
		switch {
		case err == nil && int(index) < len(c.positional) && (!numbered || next == 0):
			b.add(c.str(c.positional[index]))
		case named >= 0:
			b.add(c.str(c.keywords[named].value))
		default:
			panic(lacking("the format {%.20s} with these values", field))
		}
		format = format.from(end + 1)
	}
}

// timeLayouts has Go's layout for each directive of strftime. Python's datetime.now has no zone.
var timeLayouts = map[string]string{
	"%a": "Mon", "%A": "Monday", "%b": "Jan", "%h": "Jan", "%B": "January", "%d": "02", "%e": "_2", "%j": "002",
	"%m": "01", "%y": "06", "%Y": "2006", "%H": "15", "%I": "03", "%M": "04", "%S": "05", "%p": "PM",
	"%-d": "2", "%-m": "1", "%-I": "3", "%-M": "4", "%-S": "5",
	"%F": "2006-01-02", "%D": "01/02/06", "%x": "01/02/06", "%T": "15:04:05", "%X": "15:04:05", "%R": "15:04",
	"%c": "Mon Jan _2 15:04:05 2006", "%z": "", "%Z": "", "%%": "%",
}

func strftimeNow(c *call) value {
	b := c.newBuilder()
	c.expand(b, asText(c.only("format")), func(directive Text) {
		layout, ok := timeLayouts[directive.s]
		if !ok {
			panic(lacking("%s in strftime_now", directive.s))
		}
		b.addFor(directive, c.input.Now.Format(layout))
	})
	return b.text()
}
