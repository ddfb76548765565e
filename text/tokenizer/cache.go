package tokenizer

import "strings"

const (
	maxCachedBytes  = 64 // of a word
	maxCachedWords  = 1 << 15
	maxCachedTokens = 1 << 18
)

// A cache remembers the tokens of short words. When it is full it starts again, so that it follows the texts.
type cache struct {
	places map[string]struct{ start, end int32 }
	tokens []token
}

func (c *cache) get(word string) ([]token, bool) {
	if len(word) > maxCachedBytes {
		return nil, false
	}
	place, ok := c.places[word]
	return c.tokens[place.start:place.end], ok
}

func (c *cache) put(word string, tokens []token) {
	if len(word) > maxCachedBytes || len(tokens) > maxCachedBytes {
		return
	}
	if c.places == nil || len(c.places) == maxCachedWords || len(c.tokens)+len(tokens) > maxCachedTokens {
		c.places, c.tokens = map[string]struct{ start, end int32 }{}, c.tokens[:0]
	}
	start := len(c.tokens)
	c.tokens = append(c.tokens, tokens...)
	// The copy lets go of the text that the word is part of.
	c.places[strings.Clone(word)] = struct{ start, end int32 }{int32(start), int32(len(c.tokens))}
}
