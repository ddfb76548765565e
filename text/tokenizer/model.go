package tokenizer

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const none = -1 // in place of an id

// A token is a model's result: an id, and the number of the word's bytes that it stands for.
// A size of 0 means the same bytes as the token before.
type token struct{ id, size int32 }

// A model splits a word into tokens.
type model interface {
	// appendTokens appends the tokens of a word, which is not empty. It treats the banned ids as if the vocabulary
	// lacked them, though the token for what is unknown still stands for that.
	appendTokens(tokens []token, w *worker, word string, banned idSet) []token
}

type modelFile struct {
	Type         string     `json:"type"`
	Vocabulary   vocabulary `json:"vocab"`
	Merges       *mergeList `json:"merges"`
	Unknown      *string    `json:"unk_token"`
	UnknownID    *int32     `json:"unk_id"`
	Prefix       string     `json:"continuing_subword_prefix"`
	Suffix       string     `json:"end_of_word_suffix"`
	MaxWord      *int64     `json:"max_input_chars_per_word"`
	Dropout      float64    `json:"dropout"`
	FuseUnknown  bool       `json:"fuse_unk"`
	ByteFallback bool       `json:"byte_fallback"`
	IgnoreMerges bool       `json:"ignore_merges"`
}

// kind returns the model's type. Older files name none, and the reference goes by their fields.
func (f *modelFile) kind() string {
	switch {
	case f.Type != "":
		return f.Type
	case f.Merges != nil:
		return "BPE"
	case f.MaxWord != nil:
		return "WordPiece"
	case f.Vocabulary.scores != nil:
		return "Unigram"
	}
	return "WordLevel"
}

func newModel(f *modelFile) (model, error) {
	build := map[string]func(*modelFile) (model, error){
		"BPE": newBPE, "Unigram": newUnigram, "WordPiece": newWordPiece, "WordLevel": newWordLevel,
	}[f.kind()]
	switch v := f.Vocabulary; {
	case build == nil:
		return nil, fmt.Errorf("%.40q: %w", f.Type, errLacking)
	case max(len(f.Prefix), len(f.Suffix)) > maxTokenBytes || f.Unknown != nil && len(*f.Unknown) > maxTokenBytes:
		return nil, fmt.Errorf("an affix or its unk_token is longer than %d bytes", maxTokenBytes)
	case v.ids == nil:
		return nil, errors.New("it has no vocab")
	case len(v.ids) > 0 && (v.scores != nil) != (f.kind() == "Unigram"):
		return nil, errors.New("its vocab must be a list for Unigram, and an object for the others")
	}
	return build(f)
}

// unknownID returns the id of unk_token, or none. Like the reference, kn fails only on a text that needs it.
func (f *modelFile) unknownID() int32 {
	if f.Unknown == nil {
		return none
	}
	return f.Vocabulary.allowed(*f.Unknown, nil)
}

// unknown returns the token for text that the vocabulary lacks.
func (w *worker) unknown(id int32, text string) token {
	if id == none {
		w.fail(fmt.Errorf("the tokenizer has no token for %.20q, and none for what is unknown", text))
	}
	return token{max(id, 0), int32(len(text))}
}

// wordLevel looks up whole words.
type wordLevel struct {
	vocabulary *vocabulary
	unknown    int32
}

func newWordLevel(f *modelFile) (model, error) {
	if f.Unknown == nil {
		return nil, errors.New("WordLevel needs unk_token")
	}
	return &wordLevel{&f.Vocabulary, f.unknownID()}, nil
}

func (m *wordLevel) appendTokens(tokens []token, w *worker, word string, banned idSet) []token {
	if id := m.vocabulary.allowed(word, banned); id != none {
		return append(tokens, token{id, int32(len(word))})
	}
	return append(tokens, w.unknown(m.unknown, word))
}

// wordPiece takes the longest token each time.
type wordPiece struct {
	first, later *trie
	unknown      int32
	maxWord      int64 // characters
}

func newWordPiece(f *modelFile) (model, error) {
	if f.Unknown == nil || f.MaxWord == nil {
		return nil, errors.New("WordPiece needs unk_token and max_input_chars_per_word")
	}
	later := map[string]int32{}
	for token, id := range f.Vocabulary.ids {
		if rest, ok := strings.CutPrefix(token, f.Prefix); ok {
			later[rest] = id
		}
	}
	m := &wordPiece{unknown: f.unknownID(), maxWord: *f.MaxWord}
	var err error
	if m.first, err = newTrie(f.Vocabulary.ids); err != nil {
		return nil, err
	}
	m.later, err = newTrie(later)
	return m, err
}

func (m *wordPiece) appendTokens(tokens []token, w *worker, word string, banned idSet) []token {
	if int64(utf8.RuneCountInString(word)) > m.maxWord {
		return append(tokens, w.unknown(m.unknown, word))
	}
	before := len(tokens)
	for rest, choices := word, m.first; rest != ""; choices = m.later {
		var longest token
		for size, id := range choices.prefixes(rest) {
			if !banned.has(id) {
				longest = token{id, int32(size)}
			}
		}
		if longest.size == 0 {
			return append(tokens[:before], w.unknown(m.unknown, word))
		}
		tokens, rest = append(tokens, longest), rest[longest.size:]
	}
	return tokens
}
