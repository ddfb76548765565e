package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kn/kn/text/tokenizer/internal/chars"
)

// A behavior says what becomes of the delimiters in a split.
type behavior int

const (
	removed behavior = iota
	isolated
	mergedWithPrevious
	mergedWithNext
	contiguous
)

var behaviors = []string{"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"}

func (c *component) behavior(name string) behavior {
	i := slices.Index(behaviors, name)
	if i < 0 {
		c.fail(fmt.Errorf("kn lacks the behavior %.40q", name))
	}
	return behavior(i)
}

// A step of the pre-tokenizer either rewrites a piece or splits it.
type step struct {
	rewrite  rewrite
	find     finder
	behavior behavior
	invert   bool // the delimiters are what is not found
}

func (t *Tokenizer) addPreTokenizer(c *component) {
	add := func(s step) { t.steps = append(t.steps, s) }
	betweenSpaces := step{find: findRuns(chars.Space.Not()), behavior: removed, invert: true}
	switch c.Type {
	case "WhitespaceSplit":
		add(betweenSpaces)
	case "Whitespace":
		add(step{find: findRuns(chars.Word(), chars.Word().Or(chars.Space).Not()), behavior: removed, invert: true})
	case "BertPreTokenizer":
		add(betweenSpaces)
		add(step{find: findEach(chars.Punctuation()), behavior: isolated})
	case "Punctuation":
		add(step{find: findEach(chars.Punctuation()), behavior: c.behavior(optional(c, "behavior", "Isolated"))})
	case "CharDelimiterSplit":
		add(step{find: findText(c.character("delimiter")), behavior: removed})
	case "Digits":
		if required[bool](c, "individual_digits") {
			add(step{find: findEach(chars.Numeric()), behavior: isolated})
		} else {
			add(step{find: findRuns(chars.Numeric()), behavior: isolated})
		}
	case "UnicodeScripts":
		add(step{find: findScripts, behavior: removed, invert: true})
	case "FixedLength":
		length := optional(c, "length", 5)
		if length < 1 {
			c.fail(errors.New("its length must be at least 1"))
		}
		add(step{find: findChunks(length), behavior: isolated})
	case "Split":
		add(step{find: c.finder(), behavior: c.behavior(required[string](c, "behavior")), invert: required[bool](c, "invert")})
	case "ByteLevel":
		if required[bool](c, "add_prefix_space") {
			add(step{rewrite: startWith(" ", false)})
		}
		if optional(c, "use_regex", true) {
			words, err := byteLevelWords()
			c.fail(err)
			add(step{find: findPattern(words), behavior: isolated})
		}
		add(step{rewrite: toByteLevel})
	case "Metaspace":
		space, scheme := c.metaspace()
		if scheme == "first" {
			t.needsOrigins = t.needsOrigins || len(t.normalizers) > 0 ||
				slices.ContainsFunc(t.steps, func(s step) bool { return s.rewrite != nil })
		}
		add(step{rewrite: replace(findText(" "), space)})
		if scheme != "never" {
			add(step{rewrite: startWith(space, scheme == "first")})
		}
		if optional(c, "split", true) {
			add(step{find: findText(space), behavior: mergedWithNext})
		}
	default:
		c.fail(errLacking)
	}
}

// metaspace returns the character that stands for a space, and which pieces are made to start with it.
func (c *component) metaspace() (space, scheme string) {
	scheme = optional(c, "prepend_scheme", "always")
	if !slices.Contains([]string{"always", "first", "never"}, scheme) {
		c.fail(fmt.Errorf("kn lacks the prepend_scheme %.40q", scheme))
	}
	if !optional(c, "add_prefix_space", true) && scheme != "never" {
		c.fail(errors.New(`its add_prefix_space is false, but its prepend_scheme is not "never"`))
	}
	return c.character("replacement"), scheme
}

func startWith(prefix string, onlyFirst bool) rewrite {
	return func(w *worker, p piece) piece {
		if strings.HasPrefix(p.text, prefix) || onlyFirst && p.start != 0 {
			return p
		}
		return prepend(w, p, prefix)
	}
}

// preTokenize takes a piece through the steps, and hands its words to the model.
func (w *worker) preTokenize(p piece, steps []step) {
	for ; p.text != "" && w.err == nil; steps = steps[1:] {
		if len(steps) == 0 {
			w.addWord(p)
			return
		}
		if steps[0].rewrite == nil {
			w.split(p, &steps[0], steps[1:])
			return
		}
		p = steps[0].rewrite(w, p)
	}
}

// split cuts a piece into what s finds and what lies between, joins neighbours as s says, and passes the results on.
func (w *worker) split(p piece, s *step, later []step) {
	before := len(w.matches)
	s.find(w, p.text)
	start, at, wasDelimiter := 0, 0, false
	passOn := func() {
		if start < at && (s.behavior != removed || !wasDelimiter) {
			w.preTokenize(p.slice(start, at), later)
		}
		start = at
	}
	reach := func(end int, isDelimiter bool) {
		if !s.behavior.joins(wasDelimiter, isDelimiter) {
			passOn()
		}
		at, wasDelimiter = end, isDelimiter
	}
	// Later steps put their matches after these.
	for _, m := range w.matches[before:] {
		if at < m.Start {
			reach(m.Start, s.invert)
		}
		reach(m.End, !s.invert)
	}
	if at < len(p.text) {
		reach(len(p.text), s.invert)
	}
	passOn()
	w.matches = w.matches[:before]
}

// joins reports whether two neighbours stay together, given which of them are delimiters.
func (b behavior) joins(left, right bool) bool {
	return b == mergedWithPrevious && !left && right || b == mergedWithNext && left && !right ||
		b == contiguous && left == right
}
