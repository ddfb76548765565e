package jinja

import "slices"

type argument struct {
	keyword string
	value   expression
}

type arguments []argument

// arguments parses a list in round brackets, if one comes next.
func (p *parser) arguments() (list arguments) {
	if !p.accept("(") {
		return nil
	}
	p.commaList(")", func() {
		var a argument
		switch {
		case p.seesAny("*", "**"):
			panic(lacking("unpacking arguments"))
		case len(list) == maxArguments:
			panic(fail("a call has more than %d arguments", maxArguments))
		case p.peek().kind == nameToken && p.sees(p.peek().text, "="):
			a.keyword = p.name()
			p.next()
		case len(list) > 0 && list[len(list)-1].keyword != "":
			panic(fail("an argument with no name follows one with a name"))
		}
		a.value = p.expression()
		list = append(list, a)
	})
	return list
}

func (p *parser) call(callee expression) expression {
	arguments := p.arguments()
	return func(r *run, s *scope) value {
		v := defined(r.eval(callee, s))
		f, ok := v.(*function)
		if !ok {
			panic(fail("cannot call %s", describe(v)))
		}
		return f.body(arguments.eval(r, s, f.name))
	}
}

// A call is the arguments that a function, a filter or a test is given.
type call struct {
	*run
	name       string
	positional []value
	keywords   []keyword
}

type keyword struct {
	name  string
	value value
}

func (list arguments) eval(r *run, s *scope, name string) *call {
	c := &call{run: r, name: name}
	for _, a := range list {
		if v := r.eval(a.value, s); a.keyword == "" {
			c.positional = append(c.positional, v)
		} else {
			c.keywords = append(c.keywords, keyword{a.keyword, v})
		}
	}
	return c
}

// Two defaults for bind, which no template can make.
type (
	required struct{}
	absent   struct{}
)

func isAbsent(v value) bool { return is[absent](v) }

func or(v, fallback value) value {
	if isAbsent(v) {
		return fallback
	}
	return v
}

// bind returns a value for each parameter. The signature has the name of each, followed by its default.
func (c *call) bind(signature ...any) []value {
	values := make([]value, len(signature)/2)
	if len(c.positional) > len(values) {
		panic(fail("%.100s takes at most %d arguments, not %d", c.name, len(values), len(c.positional)))
	}
	c.step(int64(len(values) * (1 + len(c.keywords))))
	used := 0
	for i := copy(values, c.positional); i < len(values); i++ {
		values[i] = signature[2*i+1]
		if at := slices.IndexFunc(c.keywords, func(k keyword) bool { return k.name == signature[2*i] }); at >= 0 {
			values[i] = c.keywords[at].value
			used++
		} else if is[required](values[i]) {
			panic(fail("%s needs the argument %s", c.name, signature[2*i]))
		}
	}
	if used < len(c.keywords) {
		panic(fail("%.100s is given an argument that it does not take, or one twice", c.name))
	}
	return values
}

// only returns the argument of something that takes just one.
func (c *call) only(name string) value { return c.bind(name, required{})[0] }

// shift takes the first argument as the name of a filter or a test, and returns the call to that.
func (c *call) shift() *call {
	if len(c.positional) == 0 {
		panic(fail("%s needs another argument", c.name))
	}
	name := asText(c.positional[0]).s
	c.scan(len(name))
	return &call{c.run, name, c.positional[1:], c.keywords}
}

// A function is a macro, a global or a bound method.
type function struct {
	name string
	body func(*call) value
}

func unimplemented(name string) *function {
	return &function{name, func(*call) value { panic(lacking("calling %s", name)) }}
}
