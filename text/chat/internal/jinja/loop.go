package jinja

import "slices"

func (p *parser) forTag() statement {
	var names []string
	assign := p.target(&names)
	if slices.Contains(names, "loop") {
		panic(fail("cannot assign to loop"))
	}
	p.expect("in")
	source := p.tuple(p.or)
	var condition expression
	conditionBlock := p.within(func() {
		if p.accept("if") {
			condition = p.expression()
		}
	})
	if p.sees("recursive") {
		panic(lacking("a recursive loop"))
	}
	body := p.block(func() { p.inLoop = true; p.endHead() }, "else", "endfor")
	var otherwise *block
	if p.name() == "else" {
		otherwise = p.block(p.endHead, "endfor")
		p.next()
	}

	return func(r *run, outer *scope) flow {
		l := &loop{items: r.items(r.eval(source, outer))}
		if condition != nil {
			r.keep(outer)
			l.items, l.untested = nil, l.items
			l.passes = func(item value) bool {
				s := &scope{parent: outer, block: conditionBlock}
				defer r.leave(s)
				assign(r, s, item)
				return truth(r.eval(condition, s))
			}
		}
		completed := false // Jinja runs the else unless some pass reaches the end of the body
		for i := 0; l.has(r, i); i++ {
			l.index = i
			end := r.enter(body, outer, func(s *scope) {
				assign(r, s, l.items[i])
				r.assign(s, "loop", l)
			})
			if end == breaking {
				break
			}
			completed = completed || end == onward
		}
		if otherwise != nil && !completed {
			return r.enter(otherwise, outer, nil)
		}
		return onward
	}
}

// A loop is the value of the variable of that name. Items meet the loop's condition only as they are needed, since the
// body may change what the condition reads.
type loop struct {
	items, untested []value
	passes          func(value) bool
	index           int
}

func (l *loop) has(r *run, index int) bool {
	for index >= len(l.items) && len(l.untested) > 0 {
		item := l.untested[0]
		l.untested = l.untested[1:]
		if l.passes(item) {
			r.allocate(1, referenceSize)
			l.items = append(l.items, item)
		}
	}
	return index < len(l.items)
}

func (l *loop) length(r *run) int {
	l.has(r, len(l.items)+len(l.untested))
	return len(l.items)
}

func (l *loop) attribute(r *run, name string) (value, bool) {
	switch name {
	case "index":
		return integer(l.index + 1), true
	case "index0":
		return integer(l.index), true
	case "revindex":
		return integer(l.length(r) - l.index), true
	case "revindex0":
		return integer(l.length(r) - l.index - 1), true
	case "length":
		return integer(l.length(r)), true
	case "first":
		return l.index == 0, true
	case "last":
		return !l.has(r, l.index+1), true
	case "depth":
		return integer(1), true
	case "depth0":
		return integer(0), true
	case "previtem":
		if l.index > 0 {
			return l.items[l.index-1], true
		}
	case "nextitem":
		if l.has(r, l.index+1) {
			return l.items[l.index+1], true
		}
	case "cycle":
		return &function{name, func(c *call) value {
			if len(c.positional) == 0 || len(c.keywords) > 0 {
				panic(fail("loop.cycle takes one or more values"))
			}
			return c.positional[l.index%len(c.positional)]
		}}, true
	case "changed":
		return unimplemented("loop.changed"), true
	}
	return nil, false
}
