package jinja

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// search pays for having looked for n bytes at so many places. A long needle may nearly match at each.
func (r *run) search(places, n int) { r.scan(places + n); r.step(int64(places) * int64(n) / 512) }

// find is strings.Index. It goes a window at a time, so that it pays first and yet not for what it never reads.
func (r *run) find(s, needle string) int {
	for start, places := 0, 64; start+len(needle) <= len(s); start, places = start+places, min(2*places, 1<<16) {
		window := s[start:min(len(s), start+places+len(needle)-1)]
		r.search(len(window)-len(needle)+1, len(needle))
		if at := strings.Index(window, needle); at >= 0 {
			return start + at
		}
	}
	return -1
}

func (r *run) findLast(s, needle string) int {
	r.search(max(len(s)-len(needle), 0), len(needle))
	return strings.LastIndex(s, needle)
}

// position turns a place in bytes, or -1, into one in characters.
func (r *run) position(t Text, at int) integer {
	if at < 0 {
		return -1
	}
	return integer(r.length(t.cut(0, at)))
}

func (c *call) hasAffix(t Text, has func(s, affix string) bool) bool {
	affixes := []value{c.only("affix")}
	if several, ok := affixes[0].(*sequence); ok && several.kind == tupleKind {
		affixes = several.items
	}
	return slices.ContainsFunc(affixes, func(affix value) bool {
		c.scan(len(asText(affix).s))
		return has(t.s, asText(affix).s)
	})
}

// strip removes the characters of chars, or white space if that is none.
func (r *run) strip(t Text, chars value, left, right bool) Text {
	unwanted := func(c rune) bool { r.step(1); return isSpace(c) }
	if chars != nil {
		set := asText(chars).s
		unwanted = func(c rune) bool { r.scan(len(set)); return strings.ContainsRune(set, c) }
	}
	if left {
		t = t.from(len(t.s) - len(strings.TrimLeftFunc(t.s, unwanted)))
	}
	if right {
		t = t.cut(0, len(strings.TrimRightFunc(t.s, unwanted)))
	}
	return t
}

func (r *run) appendText(list []value, t Text) []value {
	r.allocate(1, valueSize)
	return append(list, t)
}

// split cuts t at the first limit separators, or all if that is negative. An empty separator is found at both ends, and
// between any two characters.
func (r *run) split(t Text, separator string, limit int) (parts []value) {
	for ; limit != 0; limit-- {
		at := 0
		if separator != "" {
			at = r.find(t.s, separator)
		} else if len(parts) > 0 {
			if _, at = utf8.DecodeRuneInString(t.s); at == 0 {
				break
			}
		}
		if at < 0 {
			break
		}
		parts, t = r.appendText(parts, t.cut(0, at)), t.from(at+len(separator))
	}
	return r.appendText(parts, t)
}

func (r *run) splitAtSpaces(t Text, limit int) (parts []value) {
	for ; ; limit-- {
		if t = r.strip(t, nil, true, false); t.s == "" {
			return parts
		}
		end := strings.IndexFunc(t.s, func(c rune) bool { r.step(1); return isSpace(c) })
		if end < 0 || limit == 0 {
			return r.appendText(parts, t)
		}
		parts, t = r.appendText(parts, t.cut(0, end)), t.from(end)
	}
}

func (c *call) splitMethod(t Text, fromRight bool) value {
	a := c.bind("sep", nil, "maxsplit", integer(-1))
	limit := asInt(a[1])
	if a[0] == nil {
		if fromRight && limit >= 0 {
			panic(lacking("rsplit at white space with a limit"))
		}
		return List(c.splitAtSpaces(t, limit))
	}
	separator := asText(a[0]).s
	if separator == "" {
		panic(fail("%s is given an empty separator", c.name))
	}
	if !fromRight {
		return List(c.split(t, separator, limit))
	}
	var parts []value
	for ; limit != 0; limit-- {
		at := c.findLast(t.s, separator)
		if at < 0 {
			break
		}
		parts, t = c.appendText(parts, t.from(at+len(separator))), t.cut(0, at)
	}
	parts = c.appendText(parts, t)
	slices.Reverse(parts)
	return List(parts)
}

func (r *run) lines(t Text, keepEnds bool) (lines []value) {
	r.step(int64(len(t.s)))
	for t.s != "" {
		end := strings.IndexAny(t.s, "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029")
		if end < 0 {
			return r.appendText(lines, t)
		}
		_, size := utf8.DecodeRuneInString(t.s[end:])
		if strings.HasPrefix(t.s[end:], "\r\n") {
			size = 2
		}
		next := end + size
		if keepEnds {
			end = next
		}
		lines, t = r.appendText(lines, t.cut(0, end)), t.from(next)
	}
	return lines
}

func (r *run) join(separator Text, items []value) Text {
	b := r.newBuilder()
	for i, item := range items {
		if i > 0 {
			b.add(separator)
		}
		b.add(r.str(item))
	}
	return b.text()
}
