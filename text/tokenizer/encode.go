package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"
)

// A Span is the bytes of a text from Start up to End.
type Span struct{ Start, End int }

// Options says how to encode. The zero value adds the special tokens and never truncates.
type Options struct {
	// NoSpecialTokens leaves out the tokens that the file puts around a text, such as [CLS] and [SEP].
	NoSpecialTokens bool
	// MaxLength truncates the result to so many tokens, special ones included, unless it is 0. Tokens are dropped
	// from the end, and in a pair from the longer text first.
	MaxLength int
	// Offsets asks for [Encoding.Offsets].
	Offsets bool
	// Literal has the parts of the text (of a pair, the first) that must stay text, such as what a user has typed.
	// Nothing that overlaps one becomes a special token, except that what is unknown still gets the token for that.
	Literal []Span
}

// An Encoding is the tokens of a text or a pair.
type Encoding struct {
	IDs []int
	// TypeIDs has a token's segment, for the models that take one.
	TypeIDs []int
	// Offsets has each token's place in its own text, if it was asked for. Tokens that share a character each have
	// all of it, and those that are put around a text have an empty span at 0.
	Offsets []Span
	// Dropped is the number of tokens that truncation has removed.
	Dropped int
}

// Encode returns the tokens of a text, which must be valid UTF-8. The file's padding and truncation are not applied.
func (t *Tokenizer) Encode(text string, o Options) (Encoding, error) { return t.encodeAll(o, text) }

// EncodePair returns the tokens of two texts that a model reads together, such as a query and a document.
func (t *Tokenizer) EncodePair(first, second string, o Options) (Encoding, error) {
	return t.encodeAll(o, first, second)
}

var textNames = [][]string{{"the text"}, {"the first text", "the second text"}}

func (t *Tokenizer) encodeAll(o Options, texts ...string) (Encoding, error) {
	special := t.specialTokens[len(texts)-1]
	if o.NoSpecialTokens {
		special = 0
	}
	if o.MaxLength < 0 {
		return Encoding{}, fmt.Errorf("the maximum length, %d, is negative", o.MaxLength)
	}
	if o.MaxLength > 0 && o.MaxLength < special {
		return Encoding{}, fmt.Errorf("a maximum length of %d has no room for the %d special tokens", o.MaxLength, special)
	}
	literal, err := tidySpans(o.Literal, len(texts[0]))
	if err != nil {
		return Encoding{}, err
	}
	parts := make([]part, len(texts))
	for i, text := range texts {
		if err := checkText(text); err != nil {
			return Encoding{}, fmt.Errorf("%s %w", textNames[len(texts)-1][i], err)
		}
		if parts[i], err = t.encode(text, literal, o.Offsets); err != nil {
			return Encoding{}, err
		}
		parts[i].typeID, literal = i, nil
	}
	dropped := 0
	if o.MaxLength > 0 {
		dropped = truncate(parts, o.MaxLength-special)
	}
	for _, process := range t.processors {
		parts = process(parts, !o.NoSpecialTokens)
	}
	e := join(parts, o.Offsets)
	e.Dropped = dropped
	return e, nil
}

// checkText returns an error whose subject, the text, is left to the caller.
func checkText(text string) error {
	if len(text) > maxTextBytes {
		return fmt.Errorf("has %d bytes, and the limit is %d", len(text), maxTextBytes)
	}
	if utf8.ValidString(text) {
		return nil
	}
	for at := 0; ; {
		r, size := utf8.DecodeRuneInString(text[at:])
		if r == utf8.RuneError && size == 1 {
			return fmt.Errorf("is not valid UTF-8: byte %d is 0x%02X", at, text[at])
		}
		at += size
	}
}

// tidySpans returns the same bytes as spans that are in order, apart, and not empty.
func tidySpans(spans []Span, size int) ([]Span, error) {
	spans = slices.Clone(spans)
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	tidy := spans[:0]
	for _, s := range spans {
		switch last := len(tidy) - 1; {
		case s.Start < 0 || s.End < s.Start || s.End > size:
			return nil, fmt.Errorf("the literal span from %d to %d is not within the text's %d bytes", s.Start, s.End, size)
		case last >= 0 && s.Start <= tidy[last].End:
			tidy[last].End = max(tidy[last].End, s.End)
		case s.Start < s.End:
			tidy = append(tidy, s)
		}
	}
	return tidy, nil
}

// truncate leaves at most room tokens in one text or two, and returns how many it has dropped.
func truncate(parts []part, room int) int {
	if len(parts) == 1 {
		return parts[0].cut(room)
	}
	short, long := &parts[0], &parts[1]
	if len(short.ids) > len(long.ids) {
		short, long = long, short
	}
	dropped := short.cut(room / 2)
	return dropped + long.cut(room-len(short.ids))
}

func join(parts []part, withOffsets bool) Encoding {
	n := 0
	for _, p := range parts {
		n += len(p.ids)
	}
	e := Encoding{IDs: make([]int, 0, n), TypeIDs: make([]int, n)}
	if withOffsets {
		e.Offsets = make([]Span, n)
	}
	for _, p := range parts {
		if withOffsets {
			copy(e.Offsets[len(e.IDs):], p.offsets)
		}
		for i := range p.ids {
			e.TypeIDs[len(e.IDs)+i] = p.typeID
		}
		e.IDs = append(e.IDs, p.ids...)
	}
	return e
}
