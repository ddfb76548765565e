package tokenizer

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/kn/kn/text/tokenizer/internal/chars"
	"github.com/kn/kn/text/tokenizer/internal/pattern"
)

// A finder appends to w.matches what it finds in a text, in order.
type finder func(w *worker, text string)

func (w *worker) found(start, end int) {
	w.matches = append(w.matches, pattern.Match{Start: start, End: end})
}

// pattern reads the setting of that name, which is either a text that is not empty or a regular expression.
func (c *component) pattern() (string, *pattern.Pattern) {
	setting := required[struct{ String, Regex *string }](c, "pattern")
	source := ""
	switch {
	case (setting.String == nil) == (setting.Regex == nil):
		c.fail(errors.New("its pattern must be either a String or a Regex"))
	case setting.Regex != nil:
		source = *setting.Regex
	case *setting.String != "":
		return *setting.String, nil
	}
	p, err := pattern.Compile(source)
	if err != nil {
		c.fail(fmt.Errorf("its pattern %.80q: %w", source, err))
	}
	return "", p
}

func (c *component) finder() finder {
	text, p := c.pattern()
	if p == nil {
		return findText(text)
	}
	return findPattern(p)
}

func findPattern(p *pattern.Pattern) finder {
	return func(w *worker, text string) {
		var err error
		if w.matches, err = w.searcher.AppendAll(w.matches, p, text); err != nil {
			w.fail(err)
		}
	}
}

func findText(wanted string) finder {
	return func(w *worker, text string) {
		for at := 0; ; {
			i := strings.Index(text[at:], wanted)
			if i < 0 {
				return
			}
			w.found(at+i, at+i+len(wanted))
			at += i + len(wanted)
		}
	}
}

// findEach finds the characters of a set, one by one.
func findEach(set *chars.Set) finder {
	return func(w *worker, text string) {
		for at, r := range text {
			if set.Has(r) {
				w.found(at, at+utf8.RuneLen(r))
			}
		}
	}
}

// findRuns finds the longest runs of each of the sets, which have no character in common.
func findRuns(sets ...*chars.Set) finder {
	return func(w *worker, text string) {
		for at := 0; at < len(text); {
			start := at
			for _, set := range sets {
				if end, count := set.Skip(text, at, math.MaxInt); count > 0 {
					w.found(at, end)
					at = end
				}
			}
			if at == start {
				_, size := utf8.DecodeRuneInString(text[at:])
				at += size
			}
		}
	}
}

// findChunks finds length characters at a time.
func findChunks(length int) finder {
	all := chars.NewSet().Not()
	return func(w *worker, text string) {
		for at := 0; at < len(text); {
			end, _ := all.Skip(text, at, length)
			w.found(at, end)
			at = end
		}
	}
}

// findScripts finds the runs of one script. Characters that go with any script are in the run before them, if any.
func findScripts(w *worker, text string) {
	start, current := 0, none
	for at, r := range text {
		if script, ok := chars.Script(r); ok && script != current {
			if current != none {
				w.found(start, at)
			}
			start, current = at, script
		}
	}
	if current != none {
		w.found(start, len(text))
	}
}
