package tokenizer

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kn/kn/text/tokenizer/internal/chars"
)

// An addedToken is found in the text before the model sees it.
type addedToken struct {
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	StripLeft  bool   `json:"lstrip"`
	StripRight bool   `json:"rstrip"`
	Normalized bool   `json:"normalized"`
	Special    bool   `json:"special"`

	spelling string // Content, normalized if it is to be
}

type addedTokens struct {
	ids     map[string]int32 // by Content
	byID    map[int32]*addedToken
	size    int // one more than the largest id
	special idSet
	// skipped is what decoding leaves out. The reference goes by the spelling, so it keeps a special token that the
	// normalizer changes.
	skipped map[string]bool

	raw, normalized   *trie // nil if there are none
	normalizedSpecial bool
}

// addTokens numbers the tokens as the reference does, which ignores their ids in the file: one that the model has
// keeps its id, and the others follow the model's.
func (t *Tokenizer) addTokens(tokens []*addedToken) error {
	a := &t.added
	a.ids, a.byID, a.skipped = map[string]int32{}, map[int32]*addedToken{}, map[string]bool{}
	next := max(len(t.vocabulary.ids), len(t.vocabulary.scores))
	w, bytes := &worker{t: t}, 0
	for _, token := range tokens {
		if token == nil {
			return errors.New("one of them is null")
		}
		bytes += len(token.Content)
	}
	w.begin(bytes)
	for _, token := range tokens {
		if token.Content == "" {
			continue
		}
		id, known := t.ID(token.Content)
		if !known {
			id, next = next, next+1
		}
		if token.spelling = token.Content; token.Normalized {
			if token.spelling = t.normalize(w, piece{text: token.Content}).text; w.err != nil {
				return fmt.Errorf("%.40q: %w", token.Content, w.err)
			}
		}
		a.ids[token.Content], a.byID[int32(id)], a.size = int32(id), token, max(a.size, id+1)
		if token.Special {
			a.special.add(int32(id))
			a.skipped[token.Content] = true
		}
		a.normalizedSpecial = a.normalizedSpecial || token.Normalized && a.special.has(int32(id))
	}
	var err error
	if a.raw, err = a.trieOf(false); err == nil {
		a.normalized, err = a.trieOf(true)
	}
	return err
}

func (a *addedTokens) trieOf(normalized bool) (*trie, error) {
	ids := map[string]int32{}
	for id, token := range a.byID {
		// The reference takes any one of those that normalize alike. This takes the first.
		if other, taken := ids[token.spelling]; token.Normalized == normalized && (!taken || id < other) {
			ids[token.spelling] = id
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	return newTrie(ids)
}

// extract adds the tokens of the trie that are in p, and calls rest for what lies around them.
func (w *worker) extract(p piece, tokens *trie, rest func(*worker, piece)) {
	text, done := p.text, 0
	for at := 0; tokens != nil && at < len(text); {
		if tokens.first[text[at]] == 0 {
			at++
			continue
		}
		id, start, end := int32(none), at, at+1
		for size, candidate := range tokens.prefixes(text[at:]) {
			if !w.t.added.special.has(candidate) || !w.isLiteral(p.span(at, at+size)) {
				id, end = candidate, at+size
			}
		}
		if at = end; id == none {
			continue
		}
		if w.err != nil {
			return
		}
		token := w.t.added.byID[id]
		if token.SingleWord && touchesWord(text, start, end) {
			continue
		}
		if token.StripLeft {
			start = done + len(strings.TrimRightFunc(text[done:max(start, done)], unicode.IsSpace))
		}
		if token.StripRight {
			end = len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
			// As in the reference, the search goes on within that white space, and may pass over it again and again.
			if w.searcher.Steps -= int64(end - at); w.searcher.Steps < 0 {
				w.fail(fmt.Errorf("the added token %.40q takes too many steps on this text", token.Content))
			}
		}
		if done < start {
			rest(w, p.slice(done, start))
		}
		if start < end {
			w.add(id, p, start, end, text[start:end])
		}
		done = end
	}
	if done < len(text) {
		rest(w, p.slice(done, len(text)))
	}
}

func touchesWord(text string, start, end int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:start])
	after, _ := utf8.DecodeRuneInString(text[end:])
	return chars.Word().Has(before) || chars.Word().Has(after)
}
