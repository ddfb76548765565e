package jinja

import "slices"

// statements parses up to the name of one of the tags in ends, the last of which is the one that must come.
func (p *parser) statements(ends ...string) (list []statement) {
	defer p.nest()()
	last := ends[len(ends)-1]
	for {
		var next statement
		t := p.next()
		switch {
		case t.kind == endToken && last == endOfSource:
			return list
		case t.kind == endToken:
			panic(p.unexpected("{% " + last + " %}"))
		case t.kind == dataToken:
			next = output(constant(Plain(t.text)))
		case t.text == "{{":
			next = output(p.tuple(p.expression))
			p.expect("}}")
		case p.seesAny(ends...):
			return list
		default:
			next = p.tag()
			p.expect("%}")
		}
		list = append(list, func(r *run, s *scope) flow {
			r.line = t.line
			return next(r, s)
		})
	}
}

func output(e expression) statement {
	return func(r *run, s *scope) flow {
		text := r.str(r.eval(e, s)) // first, since a macro changes r.out while it runs
		r.out.add(text)
		return onward
	}
}

// tag parses a statement from its name to just before its last %}.
func (p *parser) tag() statement {
	switch name := p.name(); name {
	case "if":
		return p.ifTag()
	case "for":
		return p.forTag()
	case "set":
		return p.setTag()
	case "macro":
		return p.macroTag()
	case "filter":
		return p.captured("endfilter", true, func(r *run, _ *scope, v value) { r.out.add(asText(v)) })
	case "generation": // it only tells training which text is the assistant's
		body := p.block(func() { p.inLoop = false; p.endHead() }, "endgeneration")
		p.next()
		return func(r *run, s *scope) flow { return r.enter(body, s, nil) }
	case "break", "continue":
		if !p.inLoop {
			panic(fail("%s is outside a loop", name))
		}
		end := map[string]flow{"break": breaking, "continue": continuing}[name]
		return func(*run, *scope) flow { return end }
	case "autoescape", "block", "call", "extends", "from", "import", "include", "print", "with":
		panic(lacking("the tag %s", name))
	default:
		panic(fail("unexpected tag %s", name))
	}
}

// endHead takes the end of a tag that has a body.
func (p *parser) endHead() {
	p.accept(":")
	p.expect("%}")
}

func (p *parser) ifTag() statement {
	var conditions []expression
	var bodies [][]statement
	outer := p.inIf
	for word := "if"; word != "endif"; word = p.name() {
		condition, ends := constant(true), []string{"endif"}
		if word != "else" {
			condition, ends = p.tuple(p.or), []string{"elif", "else", "endif"}
		}
		p.endHead()
		p.inIf = true
		conditions, bodies = append(conditions, condition), append(bodies, p.statements(ends...))
	}
	p.inIf = outer
	return func(r *run, s *scope) flow {
		for i, condition := range conditions {
			if truth(r.eval(condition, s)) {
				return r.execute(bodies[i], s)
			}
		}
		return onward
	}
}

// A target assigns a value to a name, or unpacks it.
type target func(*run, *scope, value)

// target parses the left of an assignment, and adds the variables that it sets to names.
func (p *parser) target(names *[]string) target {
	defer p.nest()()
	var parts []target
	unpacks := false
	for {
		if p.accept("(") {
			parts = append(parts, p.target(names))
			p.expect(")")
		} else {
			parts = append(parts, p.namedTarget(names))
		}
		if !p.accept(",") {
			break
		}
		if unpacks = true; p.sees(")") {
			break
		}
	}
	if !unpacks {
		return parts[0]
	}
	return func(r *run, s *scope, v value) {
		items := r.items(v)
		if len(items) != len(parts) {
			panic(fail("cannot unpack %d values into %d names", len(items), len(parts)))
		}
		for i, part := range parts {
			r.step(1)
			part(r, s, items[i])
		}
	}
}

func (p *parser) namedTarget(names *[]string) target {
	name := p.name()
	if _, isConstant := constants[name]; isConstant {
		panic(fail("cannot assign to %s", name))
	}
	if !p.accept(".") {
		*names = append(*names, name)
		return func(r *run, s *scope, v value) { r.assign(s, name, v) }
	}
	p.mention(name, false)
	attribute := Plain(p.name())
	return func(r *run, s *scope, v value) {
		object, ok := r.lookup(s, name).(namespace)
		if !ok {
			panic(fail("cannot assign to %s.%s, since %[1]s is not a namespace", name, attribute))
		}
		r.store(object.dict, attribute, v)
	}
}

func (p *parser) setTag() statement {
	var names []string
	assign := p.target(&names)
	defer func() {
		for _, name := range names {
			p.mention(name, true)
		}
	}()
	if !p.accept("=") {
		return p.captured("endset", false, assign)
	}
	e := p.tuple(p.expression)
	return func(r *run, s *scope) flow {
		assign(r, s, r.eval(e, s))
		return onward
	}
}

// captured parses filters and a body, whose text goes through them to use.
func (p *parser) captured(end string, beginsWithFilter bool, use target) statement {
	const result = "the captured text" // no template can spell this name
	filtered := expression(func(r *run, s *scope) value { return s.variables[result] })
	body := p.block(func() {
		for ; beginsWithFilter || p.accept("|"); beginsWithFilter = false {
			filtered = p.filter(filtered)
		}
		p.endHead()
	}, end)
	p.next()
	return func(r *run, s *scope) flow {
		inner := &scope{parent: s, block: body}
		defer r.leave(inner)
		text, end := r.capture(func() flow { return r.execute(body.statements, inner) })
		if end == onward {
			r.assign(inner, result, text)
			use(r, s, r.eval(filtered, inner))
		}
		return end
	}
}

func (p *parser) macroTag() statement {
	name := p.name()
	var parameters []string
	var defaults []expression
	body := p.block(func() {
		p.inLoop, p.inMacro = false, true
		p.expect("(")
		p.commaList(")", func() {
			parameter := p.name()
			if slices.Contains(parameters, parameter) || len(parameters) == maxArguments {
				panic(fail("the macro %s has too many parameters, or two with one name", name))
			}
			p.mention(parameter, true)
			fallback := constant(undefined{parameter})
			if p.accept("=") {
				fallback = p.expression()
			}
			parameters, defaults = append(parameters, parameter), append(defaults, fallback)
		})
		p.endHead()
	}, "endmacro")
	p.next()
	p.mention(name, true)

	var signature []any
	for _, parameter := range parameters {
		signature = append(signature, parameter, absent{})
	}
	return func(r *run, home *scope) flow {
		r.keep(home)
		r.allocate(1, valueSize)
		r.assign(home, name, &function{name, func(c *call) value {
			given, line := c.bind(signature...), r.line
			text, _ := r.capture(func() flow {
				return r.enter(body, home, func(s *scope) {
					for i, parameter := range parameters {
						r.assign(s, parameter, or(given[i], undefined{parameter}))
					}
					for i, parameter := range parameters { // a default may use the other parameters
						if isAbsent(given[i]) {
							r.assign(s, parameter, r.eval(defaults[i], s))
						}
					}
				})
			})
			r.line = line
			return text
		}})
		return onward
	}
}
