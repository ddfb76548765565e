// Package pattern matches the regular expressions of tokenizer.json, which are in Oniguruma's dialect.
//
// Go's regexp cannot look ahead, as most of them do, and libraries that can have no bound on their work. This matcher
// backtracks. If that proves slow on a text, it goes on with a record of what has failed, which makes it linear.
// Only looking around and atomic groups can defeat the record, and a budget of steps stops those.
package pattern

import (
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/kn/kn/text/tokenizer/internal/chars"
)

const (
	maxDepth        = 64
	maxInstructions = 1 << 13

	hastySteps = 32      // for each byte, before failures are recorded
	maxRecord  = 1 << 31 // bits
)

// ErrTooSlow says that a search has used up its budget.
var ErrTooSlow = errors.New("a pattern of the tokenizer takes too many steps on this text")

// A Pattern is a compiled regular expression. It is safe for concurrent use.
type Pattern struct {
	quick, plain *program
	starts       *byteSet // nil if a match may be empty
}

// Compile parses a pattern. What it cannot match exactly as Oniguruma does is an error.
func Compile(source string) (*Pattern, error) {
	parser := parser{rest: source, properties: map[string]*chars.Set{}}
	root := parser.choice()
	if parser.rest != "" {
		parser.fail("a ) closes nothing")
	}
	if parser.err != nil {
		return nil, parser.err
	}
	plain, err := compile(root, true)
	if err != nil {
		return nil, err
	}
	quick, err := compile(root, false)
	return &Pattern{quick: quick, plain: plain, starts: startsOf(root)}, err
}

// StepsPerByte returns a bound on the work of a search, if the pattern has one.
func (p *Pattern) StepsPerByte() (int, bool) {
	return len(p.plain.code), !slices.ContainsFunc(p.plain.code, func(in instruction) bool {
		return in.op == opLook || in.op == opAtomic || in.op == opTake && in.most > 1
	})
}

// MayBeEmpty reports whether a match may have no characters.
func (p *Pattern) MayBeEmpty() bool { return p.starts == nil }

// A Match is a range of bytes.
type Match struct{ Start, End int }

// A Searcher holds the budget and the memory of one goroutine's searches.
type Searcher struct {
	// Steps is what is left of the budget.
	Steps int64
	// Unlimited lifts the limits on steps and memory. It is for patterns that have StepsPerByte.
	Unlimited bool

	text    string
	program *program
	floor   int64 // the search stops when Steps falls below this
	stack   []frame
	failed  []uint64 // a bit for each fork at each place, while the plain program runs
}

// AppendAll appends the matches of p in text, which is valid UTF-8. An empty match right after another does not count.
func (s *Searcher) AppendAll(matches []Match, p *Pattern, text string) ([]Match, error) {
	s.text, s.program, s.floor = text, p.quick, s.Steps-hastySteps*int64(len(text)+len(p.quick.code))
	defer func() { s.text, s.failed = "", nil }()
	lastEnd := -1
	for at := 0; at <= len(text); {
		if p.starts != nil {
			for at < len(text) && !p.starts[text[at]] {
				at++
			}
			if at == len(text) {
				break
			}
		}
		end := s.match(0, at)
		if s.Steps < 0 && !s.Unlimited {
			return matches, ErrTooSlow
		}
		if end == stopped {
			if !s.startRecord(p) {
				return matches, ErrTooSlow
			}
			continue
		}
		if end > lastEnd {
			matches, lastEnd = append(matches, Match{at, end}), end
		}
		if end > at {
			at = end
		} else {
			_, size := utf8.DecodeRuneInString(text[at:])
			at += max(size, 1)
		}
	}
	return matches, nil
}

// startRecord changes to the plain program, unless that is what has just stopped or its record would be too large.
func (s *Searcher) startRecord(p *Pattern) bool {
	bits := int64(p.plain.forks) * int64(len(s.text)+1)
	if s.program == p.plain || bits > maxRecord && !s.Unlimited {
		return false
	}
	s.program, s.floor, s.failed = p.plain, 0, make([]uint64, bits/64+1)
	s.Steps -= int64(len(s.failed))
	if s.Unlimited {
		s.floor = -1 << 62
	}
	return true
}
