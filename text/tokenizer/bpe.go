package tokenizer

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// bpe starts from a token for each character, and merges neighbours in the order of a list.
type bpe struct {
	vocabulary     *vocabulary
	merges         map[uint64]merge // by pairOf
	letters        []int32          // the id of each character, or none
	joints         *joints          // nil if words must be merged whole
	prefix, suffix string
	bytes          *byteTokens
	unknown        int32
	dropUnknown    bool
	fuseUnknown    bool
	ignoreMerges   bool
}

type merge struct{ rank, id int32 }

func pairOf(left, right int32) uint64 { return uint64(left)<<32 | uint64(right) }

// joints has a bit for the two characters on either side of each merge. Pairs share bits, so it errs towards yes.
type joints [1 << (jointBits - 6)]uint64

const jointBits = 22

func (j *joints) at(left, right rune) (word *uint64, bit uint64) {
	hash := pairOf(left, right) * 0x9e3779b97f4a7c15 >> (64 - jointBits)
	return &j[hash/64], 1 << (hash % 64)
}

func newBPE(f *modelFile) (model, error) {
	if f.Merges == nil {
		return nil, errors.New("BPE needs merges")
	}
	if f.Dropout != 0 {
		return nil, errors.New("it has dropout, which is for training and makes the tokens random")
	}
	m := &bpe{vocabulary: &f.Vocabulary, prefix: f.Prefix, suffix: f.Suffix, unknown: f.unknownID(),
		dropUnknown: f.Unknown == nil, fuseUnknown: f.FuseUnknown, ignoreMerges: f.IgnoreMerges}
	if f.ByteFallback {
		m.bytes = m.vocabulary.byteTokens()
	}
	if m.prefix == "" && m.suffix == "" && !m.vocabulary.shared {
		m.joints = new(joints)
	}
	for token, id := range m.vocabulary.ids {
		if r, size := utf8.DecodeRuneInString(token); size > 0 && size == len(token) {
			for len(m.letters) <= int(r) {
				m.letters = append(m.letters, none)
			}
			m.letters[r] = id
		}
	}
	return m, m.addMerges(f.Merges)
}

func (m *bpe) addMerges(list *mergeList) error {
	m.merges = make(map[uint64]merge, len(list.ends)/2)
	ids, all, start := m.vocabulary.ids, string(list.bytes), 0
	for rank := range len(list.ends) / 2 {
		middle, end := list.ends[2*rank], list.ends[2*rank+1]
		left, right, both := all[start:middle], all[middle:end], all[start:end]
		if m.prefix != "" {
			both = left + right[min(len(m.prefix), len(right)):]
		}
		a, hasLeft := ids[left]
		b, hasRight := ids[right]
		id, hasBoth := ids[both]
		if !hasLeft || !hasRight || !hasBoth {
			return fmt.Errorf("the merge of %.40q and %.40q needs a token that is not in the vocabulary", left, right)
		}
		m.merges[pairOf(a, b)], start = merge{int32(rank), id}, end
		if m.joints != nil {
			last, _ := utf8.DecodeLastRuneInString(left)
			first, _ := utf8.DecodeRuneInString(right)
			word, bit := m.joints.at(last, first)
			*word |= bit
		}
	}
	return nil
}

func (m *bpe) letter(r rune, banned idSet) int32 {
	if int(r) >= len(m.letters) || m.letters[r] == none || banned.has(m.letters[r]) {
		return none
	}
	return m.letters[r]
}

// shortWord is the most bytes that are not worth cutting up.
const shortWord = 16

func (m *bpe) appendTokens(tokens []token, w *worker, word string, banned idSet) []token {
	if m.ignoreMerges {
		if id := m.vocabulary.allowed(word, banned); id != none {
			return append(tokens, token{id, int32(len(word))})
		}
	}
	if m.joints == nil || len(word) <= shortWord || banned != nil {
		return m.appendMerged(tokens, w, word, banned)
	}
	// Without a pre-tokenizer a whole document is one word. It can be cut wherever no merge joins the characters on
	// either side, and the parts are short and often seen before.
	start, before := 0, rune(none)
	for at, r := range word {
		if m.letter(r, nil) == none {
			before = none
			continue
		}
		if before != none {
			if joint, bit := m.joints.at(before, r); *joint&bit == 0 {
				tokens, start = m.appendPart(tokens, w, word[start:at]), at
			}
		}
		before = r
	}
	return m.appendPart(tokens, w, word[start:])
}

func (m *bpe) appendPart(tokens []token, w *worker, part string) []token {
	if known, ok := w.parts.get(part); ok {
		return append(tokens, known...)
	}
	before := len(tokens)
	if tokens = m.appendMerged(tokens, w, part, nil); w.err == nil {
		w.parts.put(part, tokens[before:])
	}
	return tokens
}

func (m *bpe) appendMerged(tokens []token, w *worker, word string, banned idSet) []token {
	before := len(tokens)
	tokens = m.appendLetters(tokens, w, word, banned)
	return tokens[:before+w.merger.merge(tokens[before:], m.merges, banned)]
}

// appendLetters appends the tokens that merging starts from.
func (m *bpe) appendLetters(tokens []token, w *worker, word string, banned idSet) []token {
	var unknown token // waits for a known character, even past some that are spelt in bytes, as in the reference
	for at, r := range word {
		end := at + utf8.RuneLen(r)
		text, id := word[at:end], m.letter(r, banned)
		if at > 0 && m.prefix != "" {
			text = m.prefix + text
		}
		if end == len(word) && m.suffix != "" {
			text += m.suffix
		}
		if len(text) != end-at {
			id = m.vocabulary.allowed(text, banned)
		}
		switch {
		case id != none:
			if unknown.size > 0 {
				tokens, unknown = append(tokens, unknown), token{}
			}
			tokens = append(tokens, token{id, int32(end - at)})
		case m.bytes.spell(text, banned):
			if !w.grow(len(text) - (end - at)) {
				return tokens
			}
			for i := range len(text) {
				tokens = append(tokens, token{m.bytes[text[i]], 1})
			}
		case m.dropUnknown:
		case unknown.size > 0 && m.fuseUnknown:
			unknown.size += int32(end - at)
		default:
			if unknown.size > 0 {
				tokens = append(tokens, unknown)
			}
			unknown = w.unknown(m.unknown, word[at:end])
		}
	}
	if unknown.size > 0 {
		tokens = append(tokens, unknown)
	}
	return tokens
}
