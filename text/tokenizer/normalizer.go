package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/kn/kn/text/tokenizer/internal/chars"
)

func (t *Tokenizer) addNormalizer(c *component) {
	add := func(r rewrite) { t.normalizers = append(t.normalizers, r) }
	switch c.Type {
	case "NFC":
		add(normalForm(norm.NFC))
	case "NFD":
		add(normalForm(norm.NFD))
	case "NFKC":
		add(normalForm(norm.NFKC))
	case "NFKD":
		add(normalForm(norm.NFKD))
	case "Lowercase":
		add(mapEach(chars.AppendLower))
	case "StripAccents":
		add(drop(chars.Mark()))
	case "Nmt":
		add(mapEach(appendNMT))
	case "ByteLevel":
		add(toByteLevel)
	case "Strip":
		add(strip(required[bool](c, "strip_left"), required[bool](c, "strip_right")))
	case "Prepend":
		prefix := required[string](c, "prepend")
		add(func(w *worker, p piece) piece { return prepend(w, p, prefix) })
	case "Replace":
		add(replace(c.finder(), required[string](c, "content")))
	case "Precompiled":
		m, err := newCharsMap(required[[]byte](c, "precompiled_charsmap"))
		c.fail(err)
		add(m.rewrite)
	case "BertNormalizer":
		lowercase := required[bool](c, "lowercase")
		if required[bool](c, "clean_text") {
			add(mapEach(appendClean))
		}
		if required[bool](c, "handle_chinese_chars") {
			add(mapEach(appendChineseApart))
		}
		if optional(c, "strip_accents", lowercase) {
			add(normalForm(norm.NFD))
			add(drop(chars.Nonspacing()))
		}
		if lowercase {
			add(mapEach(chars.AppendLower))
		}
	default:
		c.fail(errLacking)
	}
}

func (t *Tokenizer) normalize(w *worker, p piece) piece {
	for _, rewrite := range t.normalizers {
		if p.text != "" {
			p = rewrite(w, p)
		}
	}
	return p
}

// mapEach returns the rewrite that puts in each character's place what f appends for it.
func mapEach(f func(out []byte, r rune) []byte) rewrite {
	var unchanged [256]bool
	for r := range rune(utf8.RuneSelf) {
		unchanged[r] = string(f(nil, r)) == string(r)
	}
	return func(w *worker, p piece) piece {
		e := w.edit(p)
		for at := 0; at < len(p.text); {
			start := at
			for at < len(p.text) && unchanged[p.text[at]] {
				at++
			}
			if at-start == len(p.text) {
				return p
			}
			if e.keep(start, at); at < len(p.text) {
				r, size := utf8.DecodeRuneInString(p.text[at:])
				e.text = f(e.text, r)
				e.credit(at)
				at += size
			}
		}
		return e.done()
	}
}

func drop(set *chars.Set) rewrite {
	return mapEach(func(out []byte, r rune) []byte {
		if set.Has(r) {
			return out
		}
		return utf8.AppendRune(out, r)
	})
}

func appendClean(out []byte, r rune) []byte {
	switch {
	case chars.Unclean().Has(r):
		return out
	case chars.Space.Has(r):
		return append(out, ' ')
	}
	return utf8.AppendRune(out, r)
}

var chinese = chars.Between(0x3400, 0x4dbf, 0x4e00, 0x9fff, 0xf900, 0xfaff, 0x20000, 0x2a6df, 0x2a700, 0x2b81f,
	0x2b920, 0x2ceaf, 0x2f800, 0x2fa1f)

func appendChineseApart(out []byte, r rune) []byte {
	if chinese.Has(r) {
		return append(utf8.AppendRune(append(out, ' '), r), ' ')
	}
	return utf8.AppendRune(out, r)
}

var (
	nmtControls = chars.Between(1, 8, 0xb, 0xb, 0xe, 0x1f, 0x7f, 0x7f, 0x8f, 0x8f, 0x9f, 0x9f)
	nmtSpaces   = chars.Between(9, 0xa, 0xc, 0xd, 0x1680, 0x1680, 0x200b, 0x200f, 0x2028, 0x2029, '▁', '▁',
		0xfeff, 0xfeff, 0xfffd, 0xfffd)
)

func appendNMT(out []byte, r rune) []byte {
	switch {
	case nmtControls.Has(r):
		return out
	case nmtSpaces.Has(r):
		return append(out, ' ')
	}
	return utf8.AppendRune(out, r)
}

func strip(left, right bool) rewrite {
	return func(w *worker, p piece) piece {
		start, end := 0, len(p.text)
		if right {
			end = len(strings.TrimRightFunc(p.text, unicode.IsSpace))
		}
		if left {
			start = end - len(strings.TrimLeftFunc(p.text[:end], unicode.IsSpace))
		}
		e := w.edit(p)
		e.keep(start, end)
		return e.done()
	}
}

func prepend(w *worker, p piece, prefix string) piece {
	e := w.edit(p)
	e.text = append(e.text, prefix...)
	e.credit(0)
	e.keep(0, len(p.text))
	return e.done()
}

func replace(find finder, content string) rewrite {
	return func(w *worker, p piece) piece {
		before := len(w.matches)
		if find(w, p.text); len(w.matches) == before {
			return p
		}
		e, at := w.edit(p), 0
		for _, m := range w.matches[before:] {
			e.keep(at, m.Start)
			e.text = append(e.text, content...)
			e.credit(m.End - 1)
			if at = m.End; e.full() {
				break
			}
		}
		w.matches = w.matches[:before]
		e.keep(at, len(p.text))
		return e.done()
	}
}
