package jinja

import (
	"strconv"
	"strings"
)

// The functions here go from the operators that bind least to those that bind most.

// tuple parses one item, or several with commas and no brackets.
func (p *parser) tuple(item func() expression) expression {
	items := []expression{item()}
	if !p.sees(",") {
		return items[0]
	}
	for p.accept(",") && !p.seesAny(")", "}}", "%}") {
		items = append(items, item())
	}
	return sequenceOf(tupleKind, items)
}

func sequenceOf(kind sequenceKind, items []expression) expression {
	return func(r *run, s *scope) value {
		r.allocate(1+len(items), valueSize)
		values := make([]value, len(items))
		for i, item := range items {
			values[i] = r.eval(item, s)
		}
		return &sequence{kind: kind, items: values}
	}
}

func (p *parser) expression() expression {
	defer p.nest()()
	e := p.or()
	for p.accept("if") {
		then, condition, otherwise := e, p.or(), constant(undefined{"the else of an inline if"})
		if p.accept("else") {
			otherwise = p.expression()
		}
		e = func(r *run, s *scope) value {
			if truth(r.eval(condition, s)) {
				return r.eval(then, s)
			}
			return r.eval(otherwise, s)
		}
	}
	return e
}

func (p *parser) or() expression  { return p.shortCircuit("or", true, p.and) }
func (p *parser) and() expression { return p.shortCircuit("and", false, p.not) }

func (p *parser) shortCircuit(word string, stopsAt bool, operand func() expression) expression {
	e := operand()
	for p.accept(word) {
		left, right := e, operand()
		e = func(r *run, s *scope) value {
			if v := r.eval(left, s); truth(v) == stopsAt {
				return v
			}
			return r.eval(right, s)
		}
	}
	return e
}

func (p *parser) not() expression {
	if !p.accept("not") {
		return p.comparison()
	}
	defer p.nest()()
	return negated(p.not())
}

func negated(e expression) expression {
	return func(r *run, s *scope) value { return !truth(r.eval(e, s)) }
}

func (p *parser) comparison() expression {
	first := p.binary(0)
	var operators []string
	var operands []expression
	for {
		if p.accept("not", "in") {
			operators = append(operators, "not in")
		} else if p.seesAny("==", "!=", "<", "<=", ">", ">=", "in") {
			operators = append(operators, p.next().text)
		} else {
			break
		}
		operands = append(operands, p.binary(0))
	}
	if operators == nil {
		return first
	}
	return func(r *run, s *scope) value {
		left := r.eval(first, s)
		for i, operator := range operators {
			right := r.eval(operands[i], s)
			if !r.compare(operator, left, right) {
				return false
			}
			left = right
		}
		return true
	}
}

var binaryLevels = [][]string{{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}

func (p *parser) binary(level int) expression {
	if level == len(binaryLevels) {
		return p.filtered(p.unary())
	}
	e := p.binary(level + 1)
	for p.seesAny(binaryLevels[level]...) {
		left, operator, right := e, p.next().text, p.binary(level+1)
		e = func(r *run, s *scope) value { return r.operate(operator, r.eval(left, s), r.eval(right, s)) }
	}
	return e
}

func (p *parser) filtered(e expression) expression {
	for {
		switch {
		case p.accept("|"):
			e = p.filter(e)
		case p.accept("is", "not"):
			e = negated(p.test(e))
		case p.accept("is"):
			e = p.test(e)
		case p.sees("("):
			e = p.call(e)
		default:
			return e
		}
	}
}

// filter and test look their names up only when they run, so that one which kn lacks does no harm in a branch that is
// not taken.
func (p *parser) filter(operand expression) expression {
	name, arguments := p.name(), p.arguments()
	return func(r *run, s *scope) value { return applyFilter(r.eval(operand, s), arguments.eval(r, s, name)) }
}

func (p *parser) test(operand expression) expression {
	name := p.name()
	var arguments arguments
	if kind := p.peek().kind; p.sees("is") {
		panic(fail("tests cannot be chained"))
	} else if p.seesAny("[", "{") || kind != symbolToken && !p.seesAny("else", "or", "and") {
		defer p.nest()()
		arguments = append(arguments, argument{value: p.postfix(p.primary())})
	} else {
		arguments = p.arguments()
	}
	return func(r *run, s *scope) value { return applyTest(r.eval(operand, s), arguments.eval(r, s, name)) }
}

func (p *parser) unary() expression {
	if !p.seesAny("-", "+") {
		return p.postfix(p.primary())
	}
	defer p.nest()()
	sign, operand := p.next().text, p.unary()
	return func(r *run, s *scope) value { return signed(sign, r.eval(operand, s)) }
}

func (p *parser) postfix(e expression) expression {
	for {
		object := e
		switch {
		case p.accept("."):
			if p.peek().kind == numberToken {
				index := p.number()
				e = func(r *run, s *scope) value { return r.item(r.eval(object, s), index) }
				break
			}
			name := p.name()
			e = func(r *run, s *scope) value { return r.attribute(r.eval(object, s), name) }
		case p.accept("["):
			e = p.subscript(object)
			p.expect("]")
		case p.sees("("):
			e = p.call(object)
		default:
			return e
		}
	}
}

func (p *parser) subscript(object expression) expression {
	bounds := [3]expression{constant(nil), constant(nil), constant(nil)}
	if !p.sees(":") {
		if bounds[0] = p.expression(); !p.sees(":") {
			return func(r *run, s *scope) value { return r.item(r.eval(object, s), r.eval(bounds[0], s)) }
		}
	}
	for i := 1; i < len(bounds) && p.accept(":"); i++ {
		if !p.seesAny(":", "]") {
			bounds[i] = p.expression()
		}
	}
	return func(r *run, s *scope) value {
		return r.slice(r.eval(object, s), r.eval(bounds[0], s), r.eval(bounds[1], s), r.eval(bounds[2], s))
	}
}

var constants = map[string]value{"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil}

func (p *parser) primary() expression {
	var items []expression
	switch kind := p.peek().kind; {
	case kind == nameToken:
		return p.variable(p.name())
	case kind == numberToken:
		return constant(p.number())
	case kind == stringToken:
		var joined strings.Builder
		for p.peek().kind == stringToken {
			joined.WriteString(p.next().text)
		}
		return constant(Plain(joined.String()))
	case p.accept("(", ")"):
		return sequenceOf(tupleKind, nil)
	case p.accept("("):
		e := p.tuple(p.expression)
		p.expect(")")
		return e
	case p.accept("["):
		p.commaList("]", func() { items = append(items, p.expression()) })
		return sequenceOf(listKind, items)
	case p.accept("{"):
		p.commaList("}", func() {
			key := p.expression()
			p.expect(":")
			items = append(items, key, p.expression())
		})
		return func(r *run, s *scope) value {
			d := r.newDict()
			for i := 0; i < len(items); i += 2 {
				r.store(d, r.eval(items[i], s), r.eval(items[i+1], s))
			}
			return d
		}
	}
	panic(p.unexpected("an expression"))
}

func (p *parser) variable(name string) expression {
	if v, ok := constants[name]; ok {
		return constant(v)
	}
	_, isOwn := p.current.setFirst[name]
	if !isOwn && (name == "self" || p.inMacro && (name == "varargs" || name == "kwargs" || name == "caller")) {
		panic(lacking("the variable %s", name))
	}
	p.mention(name, false)
	return func(r *run, s *scope) value { return r.lookup(s, name) }
}

func (p *parser) number() value {
	text := strings.ReplaceAll(p.next().text, "_", "")
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return whole(float64(n))
	}
	if !floatStart.MatchString(text) {
		panic(lacking("the number %.30s", text))
	}
	f, _ := strconv.ParseFloat(text, 64) // one out of range is infinite, in Python too
	return f
}
