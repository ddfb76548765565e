package tokenizer

import (
	"fmt"
	"slices"
	"sort"

	"github.com/kn/kn/text/tokenizer/internal/pattern"
)

// Limits on the work for one text. Each has an allowance besides, for short texts.
const (
	maxTextBytes = 1 << 28
	maxGrowth    = 64  // times the text's size, through all rewrites
	stepsPerByte = 256 // for all patterns

	spareBytes = 1 << 12
	spareSteps = 1 << 22

	// A worker that has had a longer text gives up its scratch memory.
	maxKeptBytes = 1 << 16
)

// A worker encodes one text at a time. It keeps its caches and scratch memory from one to the next.
type worker struct {
	t            *Tokenizer
	words, parts cache // parts is for what BPE cuts words into

	err     error // the first; all steps end early once there is one
	room    int   // how many more bytes the rewrites may add
	literal []Span
	banned  idSet // for the piece at hand
	offsets bool
	out     part

	searcher pattern.Searcher
	merger   merger
	matches  []pattern.Match
	changes  []change
	paths    []path
	tokens   []token
	scratch  []byte
}

// begin sets the budgets for a text of so many bytes.
func (w *worker) begin(bytes int) {
	size := int64(bytes)
	w.err, w.room = nil, int(min(maxGrowth*size+spareBytes, 4*maxTextBytes))
	w.searcher.Steps = stepsPerByte*size + spareSteps
}

func (w *worker) fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// grow accounts for bytes that are added to the text, and reports whether there was room.
func (w *worker) grow(bytes int) bool {
	if bytes > w.room {
		w.fail(fmt.Errorf("the tokenizer would make this text more than %d times as long, or over 1 GiB", maxGrowth))
		return false
	}
	w.room -= max(bytes, 0)
	return true
}

// encode returns the tokens of a valid text. The literal spans are in order, apart, and not empty.
func (t *Tokenizer) encode(text string, literal []Span, offsets bool) (part, error) {
	w, ok := t.workers.Get().(*worker)
	if !ok {
		w = &worker{t: t}
	}
	w.begin(len(text))
	w.literal, w.offsets, w.out = literal, offsets, part{text: text, ids: make([]int, 0, len(text)/4+1)}
	withOrigins := offsets || t.needsOrigins || len(literal) > 0 && t.added.normalizedSpecial
	w.extract(newPiece(text, withOrigins), t.added.raw, (*worker).addRaw)
	out, err := w.out, w.err
	if w.out, w.literal = (part{}), nil; len(text) > maxKeptBytes {
		*w = worker{t: t, words: w.words, parts: w.parts}
	}
	t.workers.Put(w)
	return out, err
}

// addRaw encodes a piece that lies between added tokens and is not yet normalized.
func (w *worker) addRaw(p piece) {
	if w.banned = nil; w.isLiteral(p.span(0, len(p.text))) {
		w.banned = w.t.added.special
	}
	if w.err == nil {
		w.extract(w.t.normalize(w, p), w.t.added.normalized, func(w *worker, p piece) { w.preTokenize(p, w.t.steps) })
	}
}

// isLiteral reports whether s overlaps a literal span.
func (w *worker) isLiteral(s Span) bool {
	i := sort.Search(len(w.literal), func(i int) bool { return w.literal[i].End > s.Start })
	return i < len(w.literal) && w.literal[i].Start < s.End
}

func (w *worker) tokensOf(word string) []token {
	tokens, ok := w.words.get(word)
	if !ok {
		w.tokens = w.t.model.appendTokens(w.tokens[:0], w, word, nil)
		if tokens = w.tokens; w.err == nil {
			w.words.put(word, tokens)
		}
	}
	// A model's own vocabulary may have the special tokens, and then it can make them from text.
	if w.banned != nil && slices.ContainsFunc(tokens, func(t token) bool { return w.banned.has(t.id) }) {
		w.tokens = w.t.model.appendTokens(w.tokens[:0], w, word, w.banned)
		return w.tokens
	}
	return tokens
}

func (w *worker) addWord(p piece) {
	tokens := w.tokensOf(p.text)
	if !w.offsets {
		for _, t := range tokens {
			w.out.ids = append(w.out.ids, int(t.id))
		}
		return
	}
	start, end := 0, 0
	for _, t := range tokens {
		if t.size > 0 {
			start, end = end, end+int(t.size)
		}
		spelling, _ := w.t.vocabulary.token(t.id)
		if m, ok := w.t.model.(*unigram); ok && t.id == m.unknown {
			spelling = p.text[start:end]
		}
		w.add(t.id, p, start, end, spelling)
	}
}

// add adds the token for some bytes of p. Its spelling says how its offsets are trimmed.
func (w *worker) add(id int32, p piece, start, end int, spelling string) {
	w.out.ids = append(w.out.ids, int(id))
	if w.offsets {
		w.out.offsets = append(w.out.offsets, p.span(start, end))
		if w.t.trimsOffsets {
			w.out.margins = append(w.out.margins, marginsOf(spelling))
		}
	}
}
