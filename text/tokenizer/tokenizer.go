// Package tokenizer turns text into the ids of a model's tokens, and back, as a tokenizer.json describes.
//
// The ids and the text are exactly those of Hugging Face's tokenizers package. A file that asks for something that
// this package lacks is refused.
package tokenizer

import (
	"fmt"
	"os"
	"sync"
)

// A Tokenizer is safe for concurrent use.
type Tokenizer struct {
	vocabulary  *vocabulary // the model's own tokens
	added       addedTokens
	normalizers []rewrite
	steps       []step // of the pre-tokenizer
	model       model
	processors  []processor
	decoders    []func() stage

	hasTemplate   bool
	trimsOffsets  bool
	needsOrigins  bool   // even without offsets, to tell which piece starts the text
	specialTokens [2]int // how many the processors add to one text, and to a pair
	truncation    int

	workers sync.Pool
}

// Open reads a tokenizer.json.
func Open(path string) (*Tokenizer, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// ID returns the id of a token, as the vocabulary spells it.
func (t *Tokenizer) ID(token string) (int, bool) {
	if id, ok := t.added.ids[token]; ok {
		return int(id), true
	}
	id, ok := t.vocabulary.ids[token]
	return int(id), ok
}

// Token returns the vocabulary's spelling of a token, such as "Ġthe". [Tokenizer.Decode] gives its text.
func (t *Tokenizer) Token(id int) (string, bool) {
	if id < 0 || id >= t.Size() {
		return "", false
	}
	if token, ok := t.added.byID[int32(id)]; ok {
		return token.spelling, true
	}
	return t.vocabulary.token(int32(id))
}

// Size returns one more than the largest id. That is the number of tokens, unless the file leaves some ids out.
func (t *Tokenizer) Size() int { return max(len(t.vocabulary.tokens), t.added.size) }

// IsSpecial reports whether the file marks a token as special, as it does the ends of texts and of turns.
func (t *Tokenizer) IsSpecial(id int) bool {
	return id >= 0 && id < t.Size() && t.added.special.has(int32(id))
}

// TruncationLength returns the length that the file says to truncate to, or 0 if it names none.
// It has no effect unless it is given as [Options.MaxLength].
func (t *Tokenizer) TruncationLength() int { return t.truncation }
