package tokenizer

import (
	"sync"
	"unicode/utf8"

	"github.com/kn/kn/text/tokenizer/internal/pattern"
)

// A byte-level vocabulary spells each byte as a visible character: as itself if it is one in Latin-1, and otherwise
// as the next from U+0100 on.
var letterOfByte, byteOfLetter = func() (letters [256]rune, bytes map[rune]byte) {
	bytes = map[rune]byte{}
	spare := rune(0x100)
	for b := range rune(256) {
		if letters[b] = b; b <= ' ' || b >= 0x7f && b <= 0xa0 || b == 0xad {
			letters[b] = spare
			spare++
		}
		bytes[letters[b]] = byte(b)
	}
	return letters, bytes
}()

// byteLevelWords is the pattern that the ByteLevel pre-tokenizer is defined to split by.
var byteLevelWords = sync.OnceValues(func() (*pattern.Pattern, error) {
	return pattern.Compile(`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`)
})

func toByteLevel(w *worker, p piece) piece {
	e := w.edit(p)
	for at := range len(p.text) {
		e.text = utf8.AppendRune(e.text, letterOfByte[p.text[at]])
		if e.origins != nil {
			e.credit(at)
		}
	}
	return e.done()
}

// appendBytesOf appends the bytes that a token spells. One with other characters, as an added one may have, is itself.
func appendBytesOf(out []byte, token string) []byte {
	before := len(out)
	for _, r := range token {
		b, ok := byteOfLetter[r]
		if !ok {
			return append(out[:before], token...)
		}
		out = append(out, b)
	}
	return out
}
