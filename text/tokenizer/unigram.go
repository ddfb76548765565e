package tokenizer

import (
	"fmt"
	"slices"
	"unicode/utf8"
)

// unknownPenalty is how much less an unknown character scores than the worst token.
const unknownPenalty = 10

// unigram finds the tokens whose scores have the largest sum.
type unigram struct {
	vocabulary   *vocabulary
	trie         *trie
	bytes        *byteTokens
	unknown      int32
	unknownScore float64
}

func newUnigram(f *modelFile) (model, error) {
	m := &unigram{vocabulary: &f.Vocabulary, unknown: none}
	scores := f.Vocabulary.scores
	if f.UnknownID != nil {
		if m.unknown = *f.UnknownID; m.unknown < 0 || int(m.unknown) >= len(scores) {
			return nil, fmt.Errorf("its unk_id, %d, is not in the vocabulary", m.unknown)
		}
	}
	if len(scores) > 0 {
		m.unknownScore = slices.Min(scores) - unknownPenalty
	}
	if f.ByteFallback {
		m.bytes = f.Vocabulary.byteTokens()
	}
	var err error
	m.trie, err = newTrie(f.Vocabulary.ids)
	return m, err
}

// A path is the best way to reach a place in a word.
type path struct {
	score float64
	last  token
}

func (p *path) offer(score float64, last token) bool {
	better := p.last.size == 0 || score > p.score
	if better {
		*p = path{score, last}
	}
	return better
}

func (m *unigram) bestPaths(w *worker, word string, banned idSet) []path {
	w.paths = append(w.paths[:0], make([]path, len(word)+1)...)
	paths := w.paths
	for at, r := range word {
		score, width, known := paths[at].score, utf8.RuneLen(r), false
		for size, id := range m.trie.prefixes(word[at:]) {
			if !banned.has(id) {
				paths[at+size].offer(score+m.vocabulary.scores[id], token{id, int32(size)})
				known = known || size == width
			}
		}
		if end := &paths[at+width]; !known && end.offer(score+m.unknownScore, token{}) {
			end.last = w.unknown(m.unknown, word[at:at+width])
		}
	}
	return paths
}

func (m *unigram) appendTokens(tokens []token, w *worker, word string, banned idSet) []token {
	paths, before := m.bestPaths(w, word, banned), len(tokens)
	for end := len(word); end > 0; {
		last := paths[end].last
		start := end - int(last.size)
		if last.id != m.unknown {
			tokens, end = append(tokens, last), start
			continue
		}
		for start > 0 && paths[start].last.id == m.unknown {
			start -= int(paths[start].last.size)
		}
		tokens, end = m.appendUnknown(tokens, word[start:end], banned), start
	}
	slices.Reverse(tokens[before:])
	return tokens
}

// appendUnknown appends, last first, the tokens for a run of unknown characters. The run as a whole may be a token.
func (m *unigram) appendUnknown(tokens []token, run string, banned idSet) []token {
	id := m.vocabulary.allowed(run, banned)
	if id == none && m.bytes.spell(run, banned) {
		for i := len(run) - 1; i > 0; i-- {
			tokens = append(tokens, token{id: m.bytes[run[i]]})
		}
		id = m.bytes[run[0]]
	} else if id == none {
		id = m.unknown
	}
	return append(tokens, token{id, int32(len(run))})
}
