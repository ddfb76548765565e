package pattern

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/kn/kn/text/tokenizer/internal/chars"
)

type opcode uint8

const (
	opRun    opcode = iota // as many of set as there are, up to most, and then fewer, down to least
	opTake                 // the same, but never fewer
	opFork                 // go on, and failing that go to target
	opJump                 // go to target
	opAtomic               // match the program that follows, and go to target from where it ends
	opLook                 // match it from least characters back, and go to target from here
	opAnchor
	opDone
)

type instruction struct {
	op          opcode
	negated     bool
	target      int
	least, most int
	fork        int // numbers the forks
	set         *chars.Set
	starts      *byteSet // for a fork: with any other byte next, going on must fail
	holds       func(text string, at int) bool
}

// A program is a compiled pattern. A plain one has no opRun, so that all its choices are forks.
type program struct {
	code  []instruction
	forks int
	plain bool
	nodes int // compiled so far, with each repetition counted
	err   error
}

func compile(root *node, plain bool) (*program, error) {
	p := &program{plain: plain}
	p.node(root)
	p.add(instruction{op: opDone})
	return p, p.err
}

func (p *program) add(in instruction) int {
	if in.op == opFork {
		in.fork = p.forks
		p.forks++
	}
	p.code = append(p.code, in)
	return len(p.code) - 1
}

// land makes the instructions lead to the one that is added next.
func (p *program) land(from ...int) {
	for _, i := range from {
		p.code[i].target = len(p.code)
	}
}

// forkInto adds a fork whose first way starts with n.
func (p *program) forkInto(n *node) int { return p.add(instruction{op: opFork, starts: startsOf(n)}) }

func (p *program) node(n *node) {
	if p.nodes++; p.nodes > maxInstructions {
		p.err = fmt.Errorf("with its repetitions spelt out, it has more than %d parts", maxInstructions)
	}
	if p.err != nil {
		return
	}
	switch n.kind {
	case character:
		p.add(instruction{op: opTake, set: n.set, least: 1, most: 1})
	case anchor:
		p.add(instruction{op: opAnchor, holds: n.holds})
	case sequence:
		for _, part := range n.parts {
			p.node(part)
		}
	case choice:
		var exits []int
		for _, part := range n.parts[:len(n.parts)-1] {
			if p.err != nil {
				return
			}
			fork := p.forkInto(part)
			p.node(part)
			exits = append(exits, p.add(instruction{op: opJump}))
			p.land(fork)
		}
		p.node(n.parts[len(n.parts)-1])
		p.land(exits...)
	case repeat:
		p.repeat(n)
	case atomic:
		if inner := n.parts[0]; inner.isRun() {
			p.add(instruction{op: opTake, set: inner.parts[0].set, least: inner.least, most: inner.most})
		} else {
			p.enclose(instruction{op: opAtomic}, inner)
		}
	case ahead:
		p.enclose(instruction{op: opLook, negated: n.negated}, n.parts[0])
	case behind:
		p.behind(n)
	}
}

func (n *node) isRun() bool { return n.kind == repeat && !n.lazy && n.parts[0].kind == character }

func (p *program) enclose(in instruction, inner *node) {
	start := p.add(in)
	p.node(inner)
	p.add(instruction{op: opDone})
	p.land(start)
}

func (p *program) behind(n *node) {
	inner := n.parts[0]
	if width := inner.width(); width >= 0 {
		p.enclose(instruction{op: opLook, negated: n.negated, least: width}, inner)
		return
	}
	if inner.kind != choice {
		p.err = errors.New("kn cannot look behind for text whose length varies")
		return
	}
	each := &node{kind: choice}
	if n.negated {
		each.kind = sequence
	}
	for _, part := range inner.parts {
		each.parts = append(each.parts, &node{kind: behind, negated: n.negated, parts: []*node{part}})
	}
	p.node(each)
}

func (p *program) repeat(n *node) {
	body := n.parts[0]
	if n.isRun() && !p.plain {
		p.add(instruction{op: opRun, set: body.set, least: n.least, most: n.most})
		return
	}
	if n.most > 1 && startsOf(body) == nil {
		p.err = errors.New("kn cannot repeat what may be empty")
	}
	for i := 0; i < n.least && p.err == nil; i++ {
		p.node(body)
	}
	var exits []int
	for i := n.least; i < n.most && p.err == nil; i++ {
		top := len(p.code)
		if n.lazy {
			fork := p.add(instruction{op: opFork})
			exits = append(exits, p.add(instruction{op: opJump}))
			p.land(fork)
		} else {
			exits = append(exits, p.forkInto(body))
		}
		p.node(body)
		if n.most == unbounded {
			p.add(instruction{op: opJump, target: top})
			break
		}
	}
	p.land(exits...)
}

// width returns the number of characters that n matches, or -1 if that varies or is past all limits.
func (n *node) width() int {
	switch n.kind {
	case character:
		return 1
	case anchor, ahead, behind:
		return 0
	}
	total := 0
	for i, part := range n.parts {
		width := part.width()
		switch {
		case width < 0 || n.least != n.most || n.kind == choice && i > 0 && width != total:
			return -1
		case n.kind == choice:
			total = width
		case n.kind == repeat:
			total = width * n.least
		default:
			total += width
		}
	}
	if total > maxInstructions {
		return -1
	}
	return total
}

type byteSet [256]bool

// startsOf returns the bytes that a match of n may start with, or nil if the match may be empty.
func startsOf(n *node) *byteSet {
	starts := new(byteSet)
	if starts.add(n) {
		return nil
	}
	return starts
}

func (s *byteSet) add(n *node) (mayBeEmpty bool) {
	switch n.kind {
	case character:
		for r := range rune(utf8.RuneSelf) {
			s[r] = s[r] || n.set.Has(r)
		}
		if ranges := n.set.Ranges(); len(ranges) > 0 && ranges[len(ranges)-1].Last >= utf8.RuneSelf {
			for lead := 0xc0; lead < len(s); lead++ {
				s[lead] = true
			}
		}
		return false
	case choice:
		for _, part := range n.parts {
			mayBeEmpty = s.add(part) || mayBeEmpty
		}
		return mayBeEmpty
	case repeat:
		return s.add(n.parts[0]) || n.least == 0
	case sequence, atomic:
		for _, part := range n.parts {
			if !s.add(part) {
				return false
			}
		}
	}
	return true
}
