package pattern

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kn/kn/text/tokenizer/internal/chars"
)

type kind uint8

const (
	character kind = iota // one of set
	sequence
	choice
	repeat // parts[0], from least to most times
	atomic // parts[0], never tried in another way
	ahead  // parts[0] comes next
	behind // parts[0] has just ended
	anchor // holds is true here
)

const unbounded = math.MaxInt32

// A node is a part of a parsed pattern.
type node struct {
	kind        kind
	set         *chars.Set
	parts       []*node
	least, most int
	lazy        bool
	negated     bool // for ahead and behind
	holds       func(text string, at int) bool
}

type parser struct {
	rest       string
	err        error
	depth      int
	ignoreCase bool
	dotAll     bool
	previous   rune // the literal just before, or 0
	properties map[string]*chars.Set
}

// fail keeps the first error, and ends the input so that every loop stops.
func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.rest = ""
}

func (p *parser) eat(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) next() rune {
	r, size := utf8.DecodeRuneInString(p.rest)
	if p.rest = p.rest[size:]; size == 0 {
		p.fail("it ends too soon")
	}
	return r
}

func (p *parser) descend() {
	if p.depth++; p.depth > maxDepth {
		p.fail("it is nested more than %d deep", maxDepth)
	}
}

func (p *parser) choice() *node {
	n := &node{kind: choice, parts: []*node{p.sequence()}}
	for p.eat("|") {
		n.parts = append(n.parts, p.sequence())
	}
	if len(n.parts) == 1 {
		return n.parts[0]
	}
	return n
}

func (p *parser) sequence() *node {
	n := &node{kind: sequence}
	p.previous = 0
	for p.rest != "" && p.rest[0] != '|' && p.rest[0] != ')' {
		n.parts = append(n.parts, p.repeats(p.atom()))
	}
	if len(n.parts) == 1 {
		return n.parts[0]
	}
	return n
}

var interval = regexp.MustCompile(`^\{(?:(\d+)|(\d+),(\d*)|,(\d+))\}`)

// repeats applies to n the repetitions that follow it.
func (p *parser) repeats(n *node) *node {
	defer func(depth int) { p.depth = depth }(p.depth)
	for {
		r := &node{kind: repeat, parts: []*node{n}, most: unbounded}
		mayBeLazy, mayBePossessive := true, true
		switch {
		case p.eat("*"):
		case p.eat("+"):
			r.least = 1
		case p.eat("?"):
			r.most = 1
		default:
			m := interval.FindStringSubmatch(p.rest)
			if m == nil {
				return n
			}
			p.eat(m[0])
			r.least, r.most = p.count(m[1]+m[2], 0), p.count(m[1]+m[3]+m[4], unbounded)
			if r.least > r.most {
				p.fail("%s counts backwards", m[0])
			}
			// In this dialect a{2}? and a{1,2}+ are each two repetitions.
			mayBeLazy, mayBePossessive = m[1] == "", false
		}
		p.descend()
		n = r
		if r.lazy = mayBeLazy && p.eat("?"); !r.lazy && mayBePossessive && p.eat("+") {
			n = &node{kind: atomic, parts: []*node{r}}
		}
	}
}

func (p *parser) count(digits string, otherwise int) int {
	if digits == "" {
		return otherwise
	}
	n, err := strconv.Atoi(digits)
	if err != nil || n > maxInstructions {
		p.fail("it repeats more than %d times", maxInstructions)
		return 0
	}
	return n
}

func (p *parser) atom() *node {
	if holds := p.anchor(); holds != nil {
		return &node{kind: anchor, holds: holds}
	}
	if set := p.namedSet(false); set != nil {
		p.previous = 0
		return &node{set: set}
	}
	switch {
	case p.eat("("):
		return p.group()
	case p.eat("["):
		p.previous = 0
		return &node{set: p.class(true)}
	case p.eat("."):
		if p.dotAll {
			return &node{set: chars.NewSet().Not()}
		}
		return &node{set: chars.One('\n').Not()}
	case strings.ContainsRune("*+?", rune(p.rest[0])) || interval.MatchString(p.rest):
		p.fail("%c has nothing to repeat", p.rest[0])
	}
	r := p.literal()
	set := chars.One(r)
	if p.ignoreCase {
		p.refuseLigatures(set, strings.ToLower(string([]rune{p.previous, r})))
		set = fold(set)
	}
	p.previous = r
	return &node{set: set}
}

func (p *parser) anchor() func(text string, at int) bool {
	switch {
	case p.eat("^"):
		return func(text string, at int) bool { return at == 0 || at < len(text) && text[at-1] == '\n' }
	case p.eat("$"):
		return func(text string, at int) bool { return at == len(text) || text[at] == '\n' }
	case p.eat(`\A`):
		return func(_ string, at int) bool { return at == 0 }
	case p.eat(`\z`):
		return func(text string, at int) bool { return at == len(text) }
	case p.eat(`\Z`):
		return func(text string, at int) bool { return at == len(text) || text[at:] == "\n" }
	case p.eat(`\b`):
		return atWordEdge
	case p.eat(`\B`):
		return func(text string, at int) bool { return !atWordEdge(text, at) }
	}
	return nil
}

func atWordEdge(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	return bareWord().Has(before) != bareWord().Has(after)
}

var (
	groupName = regexp.MustCompile(`^\?<[A-Za-z_]\w*>`)
	switches  = regexp.MustCompile(`^\?([im]*)(?:-([im]*))?([:)])`)
)

// group reads what follows an opening parenthesis. Nothing is captured.
func (p *parser) group() *node {
	defer func(outer parser) { p.depth, p.ignoreCase, p.dotAll = outer.depth, outer.ignoreCase, outer.dotAll }(*p)
	p.descend()
	n := &node{kind: sequence}
	switch {
	case p.eat("?="):
		n.kind = ahead
	case p.eat("?!"):
		n.kind, n.negated = ahead, true
	case p.eat("?<="):
		n.kind = behind
	case p.eat("?<!"):
		n.kind, n.negated = behind, true
	case p.eat("?>"):
		n.kind = atomic
	case groupName.MatchString(p.rest):
		p.eat(groupName.FindString(p.rest))
	case strings.HasPrefix(p.rest, "?"):
		m := switches.FindStringSubmatch(p.rest)
		if m == nil {
			p.fail("kn lacks the group that starts with %.4q", "("+p.rest)
			return n
		}
		p.eat(m[0])
		p.ignoreCase = (p.ignoreCase || strings.Contains(m[1], "i")) && !strings.Contains(m[2], "i")
		p.dotAll = (p.dotAll || strings.Contains(m[1], "m")) && !strings.Contains(m[2], "m")
		if m[3] == ")" {
			return p.choice() // a(?i)b|c means a(?i:b|c)
		}
	}
	n.parts = []*node{p.choice()}
	if !p.eat(")") {
		p.fail("a ( is not closed")
	}
	if n.kind == sequence {
		return n.parts[0]
	}
	return n
}
