package jinja

import "slices"

const (
	maxNesting   = 100 // of brackets and tags
	maxArguments = 100 // of a call or a macro, and names in an assignment: the budget does not count them
)

type parser struct {
	tokens  []token
	line    int
	nesting int
	place
}

// A place is what surrounds the statement that is being parsed.
type place struct {
	current               *block
	inIf, inLoop, inMacro bool
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	t := p.peek()
	if p.line = t.line; t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

// sees tells whether the next tokens are these symbols and names.
func (p *parser) sees(words ...string) bool {
	for i, word := range words {
		if t := p.tokens[i]; t.kind != symbolToken && t.kind != nameToken || t.text != word {
			return false
		}
	}
	return true
}

func (p *parser) seesAny(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return p.sees(word) })
}

func (p *parser) accept(words ...string) bool {
	if !p.sees(words...) {
		return false
	}
	for range words {
		p.next()
	}
	return true
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		panic(p.unexpected(word))
	}
}

func (p *parser) name() string {
	if p.peek().kind != nameToken {
		panic(p.unexpected("a name"))
	}
	return p.next().text
}

func (p *parser) unexpected(wanted string) failure {
	if t := p.next(); t.kind != endToken {
		return fail("expected %s, not %.40q", wanted, t.text)
	}
	return fail("expected %s, but the template ends", wanted)
}

// nest counts a level of recursion, until what it returns is called.
func (p *parser) nest() func() {
	if p.nesting++; p.nesting > maxNesting {
		panic(exceeded("tags or brackets are nested too deeply"))
	}
	return func() { p.nesting-- }
}

// commaList calls item until the closing bracket, which it takes.
func (p *parser) commaList(closing string, item func()) {
	for !p.accept(closing) {
		item()
		if !p.sees(closing) {
			p.expect(",")
		}
	}
}

// mention records a use of a variable in the current block.
func (p *parser) mention(name string, assigns bool) {
	if _, seen := p.current.setFirst[name]; !seen {
		p.current.setFirst[name] = assigns && !p.inIf
	}
}

// within makes a new block the current one while parse runs.
func (p *parser) within(parse func()) *block {
	outer, b := p.place, &block{setFirst: map[string]bool{}}
	p.current, p.inIf = b, false
	parse()
	p.place = outer
	return b
}

// block parses a block up to the name of one of the tags that end it, after whatever head parses.
func (p *parser) block(head func(), ends ...string) *block {
	return p.within(func() {
		if head != nil {
			head()
		}
		p.current.statements = p.statements(ends...)
	})
}
