package tokenizer

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// A charsMap is SentencePiece's table of replacements, which the Precompiled normalizer holds.
type charsMap struct {
	units        []uint32 // a double-array trie, in the format of darts-clone
	replacements string   // each ends in a zero byte
	unchanged    [256]bool
}

// maxGrapheme is the most bytes of a grapheme that the reference looks up whole.
const maxGrapheme = 5

func newCharsMap(data []byte) (*charsMap, error) {
	damaged := errors.New("its precompiled_charsmap is damaged")
	if len(data) < 4 {
		return nil, damaged
	}
	size, data := binary.LittleEndian.Uint32(data), data[4:]
	if size < 4 || size%4 != 0 || int64(size) > int64(len(data)) || !utf8.Valid(data[size:]) {
		return nil, damaged
	}
	m := &charsMap{units: make([]uint32, size/4), replacements: string(data[size:])}
	if _, err := binary.Decode(data, binary.LittleEndian, m.units); err != nil {
		return nil, err
	}
	for r := range rune(utf8.RuneSelf) {
		_, found := m.lookUp(string(r))
		m.unchanged[r] = !found && r != '\r' // which is one grapheme with a line feed
	}
	return m, nil
}

// lookUp returns the replacement for the shortest start of text that has one.
func (m *charsMap) lookUp(text string) (string, bool) {
	const hasLeaf, isLeaf = 1 << 8, 1 << 31
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & (1 << 9) >> 6) }
	size := uint32(len(m.units))
	at := offset(m.units[0])
	for i := 0; i < len(text) && text[i] != 0; i++ {
		if at ^= uint32(text[i]); at >= size || m.units[at]&(isLeaf|0xff) != uint32(text[i]) {
			break
		}
		unit := m.units[at]
		if at ^= offset(unit); unit&hasLeaf != 0 && at < size {
			start := int(m.units[at] &^ isLeaf)
			if start >= len(m.replacements) || !utf8.RuneStart(m.replacements[start]) {
				break
			}
			replacement, _, _ := strings.Cut(m.replacements[start:], "\x00")
			return replacement, true
		}
	}
	return "", false
}

func (m *charsMap) rewrite(w *worker, p piece) piece {
	e, taken := w.edit(p), 0
	w.changes = w.changes[:0]
	for rest := p.text; rest != "" && !e.full(); {
		// The last change waits, since it takes in whatever is deleted next.
		if n := len(w.changes) - 1; n > 0 {
			taken = e.apply(w.changes[:n], taken)
			w.changes = append(w.changes[:0], w.changes[n])
		}
		if m.unchanged[rest[0]] && (len(rest) == 1 || rest[1] < utf8.RuneSelf) {
			w.changes, rest = append(w.changes, change{rune(rest[0]), 1}), rest[1:]
			continue
		}
		var grapheme string
		grapheme, rest, _, _ = uniseg.FirstGraphemeClusterInString(rest, -1)
		if len(grapheme) <= maxGrapheme && m.replace(w, grapheme) {
			continue
		}
		for _, r := range grapheme {
			if len(w.changes)-len(p.text) > w.room {
				break // done will fail
			}
			if !m.replace(w, string(r)) {
				w.changes = append(w.changes, change{r, 1})
			}
		}
	}
	e.apply(w.changes, taken)
	return e.done()
}

// replace adds the changes for old, if it has a replacement.
func (m *charsMap) replace(w *worker, old string) bool {
	replacement, found := m.lookUp(old)
	if !found {
		return false
	}
	left := int32(utf8.RuneCountInString(old))
	for _, r := range replacement {
		takes := min(left, 1)
		w.changes, left = append(w.changes, change{r, takes}), left-takes
	}
	if n := len(w.changes); n > 0 {
		w.changes[n-1].takes += left
	}
	return true
}
