package chat

import (
	"math/rand/v2"
	"strings"
)

// A generator writes random templates.
type generator struct{ *rand.Rand }

func (g generator) pick(choices []string) string { return choices[g.IntN(len(choices))] }

var (
	atoms = strings.Split(`0;1;2;(-1);(-7);2.5;(-0.5);true;false;none;missing;'';'a';'b a';' Ab-cD é\n';'12';'%s';'{}';`+
		`[];[3, 1, 2];['b', 'A', 'a'];[[1, 2], [0, 5]];(1, 2);{};{'b': 1, 'a': 'x'};range(3);messages;messages[0];`+
		`messages[2].content;'role';('<'|safe)`, ";")
	// Each _ stands for an operand.
	forms = strings.Split(`_ + _;_ - _;_ * _;_ / _;_ // _;_ % _;_ ** 2;_ ~ _;-_;not _;_ and _;_ or _;_ if _;_ == _;`+
		`_ != _;_ < _;_ >= _;_ in _;_ not in _;_[_];_[_:];_[:_];_[::_];_[_:_:-1];_.role;_.a;_.0;(_, _);{_: _};`+
		`_|length;_|string;_|trim;_|trim(_);_|upper;_|title;_|capitalize;_|list;_|first;_|last;_|reverse|list;_|join;`+
		`_|join(_);_|default(_);_|default(_, true);_|int;_|float;_|abs;_|tojson;_|tojson(indent=_);_|items|list;_|sort;`+
		`_|dictsort;_|unique|list;_|min;_|max;_|sum;_|e;_|indent;_|indent(_);_|replace(_, _);_|format(_);_|select|list;`+
		`_|reject('eq', _)|list;_|map('string')|list;_|map(attribute=_)|list;_|selectattr('role')|list;`+
		`_ is defined;_ is none;_ is string;_ is number;_ is integer;_ is mapping;_ is iterable;_ is sequence;_ is true;`+
		`_ is callable;_ is odd;_ is divisibleby(_);_ is sameas(_);_.split(_);_.rsplit(_, 1);_.strip(_);_.title();`+
		`_.startswith(_);_.replace(_, _);_.join(_);_.find(_);_.count(_);_.format(_);_.get(_);_.items()|list;_.index(_);`+
		`dict(_);range(_)|list;namespace(a=_).a`, ";")
)

func (g generator) expression(depth int) string {
	if depth == 0 {
		return "(" + g.pick(atoms) + ")"
	}
	parts := strings.Split(g.pick(forms), "_")
	text := "(" + parts[0]
	for _, part := range parts[1:] {
		// By way of a variable, so that Jinja does not fold the constants: it then forgives some errors.
		text += "(" + g.expression(g.IntN(depth)) + " if messages)" + part
	}
	return text + ")"
}

// layout mixes statements with every kind of white space and its controls.
func (g generator) layout(depth int) string {
	space := func() string {
		return g.pick([]string{"", "", " ", "\n", "\n  ", " \n\n\t", "\r\n", "\u00a0", "x ", "\ny\n"})
	}
	sign := func() string { return g.pick([]string{"", "", "-", "+"}) }
	tag := func(text string) string { return space() + "{%" + sign() + " " + text + " " + sign() + "%}" + space() }
	name := func() string { return g.pick([]string{"a", "b", "bos_token"}) }
	var text string
	for range 1 + g.IntN(3) {
		switch g.IntN(4 + 4*min(depth, 1)) {
		case 0, 1:
			text += space() + "{{" + sign() + " " + name() + g.pick([]string{" }}", " -}}"}) + space()
		case 2:
			text += space() + "{#" + sign() + " c " + sign() + "#}" + space()
		case 3:
			text += tag("set " + name() + " = " + g.pick([]string{"'v'", name() + " ~ 1"}))
		case 4:
			text += tag("if "+name()) + g.layout(depth-1) + tag("else") + g.layout(depth-1) + tag("endif")
		case 5:
			text += tag("for "+name()+" in [1, 2]") + g.layout(depth-1) + tag("endfor")
		case 6:
			text += tag("set "+name()) + g.layout(depth-1) + tag("endset")
		case 7:
			text += tag("macro m("+name()+"=3)") + g.layout(depth-1) + tag("endmacro") + "{{ m() }}"
		}
	}
	return text
}
