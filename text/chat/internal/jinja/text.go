package jinja

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Text is a string, some of whose bytes may be marked. A template cannot see the marks, and whatever it makes out of
// marked bytes is marked too.
type Text struct {
	s      string
	marks  string   // a byte for each of s, or "" if none is marked
	markup bool     // it came from the filter safe, so + escapes what is joined to it
	source *builder // if not nil, s is the start of what it holds
}

const unmarked, marked = "\x00", "\x01"

// Plain returns s with no marks.
func Plain(s string) Text { return Text{s: s} }

// Marked returns s with every byte marked.
func Marked(s string) Text { return Text{s: s, marks: strings.Repeat(marked, len(s))} }

func (t Text) String() string { return t.s }

// MarkedRuns yields the start and the end of each run of marked bytes, in order.
func (t Text) MarkedRuns() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for rest := t.marks; ; {
			run := strings.TrimLeft(rest, unmarked)
			rest = strings.TrimLeft(run, marked)
			if run == "" || !yield(len(t.marks)-len(run), len(t.marks)-len(rest)) {
				return
			}
		}
	}
}

// cut returns the bytes from start to end.
func (t Text) cut(start, end int) Text {
	if t.marks == "" {
		return Text{s: t.s[start:end]}
	}
	return Text{s: t.s[start:end], marks: t.marks[start:end]}
}

func (t Text) from(start int) Text { return t.cut(start, len(t.s)) }

// characters yields each rune with its own bytes.
func (r *run) characters(t Text) iter.Seq2[rune, Text] {
	return func(yield func(rune, Text) bool) {
		for at := 0; at < len(t.s); {
			r.step(1)
			c, size := utf8.DecodeRuneInString(t.s[at:])
			if !yield(c, t.cut(at, at+size)) {
				return
			}
			at += size
		}
	}
}

// isSpace is Python's, which has four separators more than Unicode's.
func isSpace(c rune) bool { return unicode.IsSpace(c) || 0x1c <= c && c <= 0x1f }

// A builder makes a Text, and pays for it.
type builder struct {
	r        *run
	s, marks strings.Builder // marks is empty until something is marked
}

func (r *run) newBuilder() *builder {
	r.allocate(1, valueSize)
	return &builder{r: r}
}

func (b *builder) add(t Text) {
	b.r.allocate(len(t.s), 2)
	b.s.WriteString(t.s)
	if t.marks != "" || b.marks.Len() > 0 {
		b.marks.WriteString(strings.Repeat(unmarked, b.s.Len()-len(t.marks)-b.marks.Len()))
		b.marks.WriteString(t.marks)
	}
}

func (b *builder) addPlain(s string) { b.add(Plain(s)) }

// addFor adds s in the place of original, and marks it if any of that was marked.
func (b *builder) addFor(original Text, s string) {
	if strings.Contains(original.marks, marked) {
		b.add(Marked(s))
	} else {
		b.addPlain(s)
	}
}

func (b *builder) text() Text { return Text{s: b.s.String(), marks: b.marks.String(), source: b} }

// concatenate appends in place where it can, since many templates gather their whole result in one variable.
func (r *run) concatenate(left, right Text) Text {
	b := left.source
	if b == nil || b.r != r || b.s.Len() != len(left.s) {
		b = r.newBuilder()
		b.add(left)
	}
	b.add(right)
	return b.text()
}

// rewrite replaces each character for which change returns more than "".
func (r *run) rewrite(b *builder, t Text, change func(rune) string) {
	r.step(int64(len(t.s)))
	done := 0
	for at := 0; at < len(t.s); {
		c, size := utf8.DecodeRuneInString(t.s[at:])
		if changed := change(c); changed != "" {
			b.add(t.cut(done, at))
			b.addFor(t.cut(at, at+size), changed)
			done = at + size
		}
		at += size
	}
	b.add(t.from(done))
}
