package tokenizer

import "unicode/utf8"

// An origin is the part of the caller's text that a byte has come from.
type origin struct{ start, end int32 }

// A piece is part of a text on its way to the model.
type piece struct {
	text    string
	origins []origin // for each byte, or nil if nothing needs them
	start   int      // in the caller's text. Without origins, it is right only until the text is rewritten.
}

func newPiece(text string, withOrigins bool) piece {
	p := piece{text: text}
	if withOrigins {
		p.origins = make([]origin, 0, len(text))
		for at, r := range text {
			for range utf8.RuneLen(r) {
				p.origins = append(p.origins, origin{int32(at), int32(at + utf8.RuneLen(r))})
			}
		}
	}
	return p
}

// slice returns a part of p, which is not empty.
func (p piece) slice(start, end int) piece {
	if p.origins == nil {
		return piece{text: p.text[start:end], start: p.start + start}
	}
	return piece{p.text[start:end], p.origins[start:end], int(p.origins[start].start)}
}

// span returns where some bytes of p have come from.
func (p piece) span(start, end int) Span {
	if p.origins == nil {
		return Span{p.start + start, p.start + end}
	}
	// BPE counts an affix that it spells in bytes as part of the word.
	last := len(p.origins) - 1
	return Span{int(p.origins[min(start, last)].start), int(p.origins[min(end-1, last)].end)}
}

// A rewrite changes the text of a piece, which is not empty.
type rewrite func(w *worker, p piece) piece

// An editor writes the new text of a piece.
type editor struct {
	w       *worker
	old     piece
	text    []byte
	origins []origin
}

func (w *worker) edit(p piece) editor {
	e := editor{w: w, old: p, text: w.scratch[:0]}
	if p.origins != nil {
		e.origins = make([]origin, 0, len(p.text)+utf8.UTFMax)
	}
	return e
}

// keep appends bytes of the old text.
func (e *editor) keep(start, end int) {
	e.text = append(e.text, e.old.text[start:end]...)
	if e.origins != nil {
		e.origins = append(e.origins, e.old.origins[start:end]...)
	}
}

// credit gives what was just appended to text the origin of an old byte. Before the first, that is an empty one.
func (e *editor) credit(at int) {
	if e.origins == nil {
		return
	}
	from := origin{int32(e.old.start), int32(e.old.start)}
	if at >= 0 {
		from = e.old.origins[min(at, len(e.old.origins)-1)]
	}
	for len(e.origins) < len(e.text) {
		e.origins = append(e.origins, from)
	}
}

// full reports whether the text has grown too much already, so that done will fail.
func (e *editor) full() bool { return len(e.text)-len(e.old.text) > e.w.room }

// done returns the new piece, which is empty if it has grown too much.
func (e *editor) done() piece {
	if e.w.scratch = e.text; !e.w.grow(len(e.text) - len(e.old.text)) {
		return piece{}
	}
	return piece{string(e.text), e.origins, e.old.start}
}

// A change is a new character, and the number of old ones whose place it takes.
//
// The reference derives origins from such counts alone: a character has the origin of the first old one that it
// takes, or else of the last that was taken. So origins stay in order even where characters do not.
type change struct {
	r     rune
	takes int32
}

// apply appends the changes, which start at the old byte at, and returns the first byte that they have not taken.
func (e *editor) apply(changes []change, at int) int {
	for _, c := range changes {
		e.text = utf8.AppendRune(e.text, c.r)
		if c.takes == 0 {
			e.credit(at - 1)
			continue
		}
		e.credit(at)
		for range c.takes {
			_, size := utf8.DecodeRuneInString(e.old.text[at:])
			at += size
		}
	}
	return at
}
