package jinja

import (
	"math"
	"slices"
	"strings"
)

func (r *run) operate(operator string, a, b value) value {
	if operator == "~" {
		return r.concatenate(r.str(a), r.str(b))
	}
	if format, ok := a.(Text); ok && operator == "%" {
		return r.percentFormat(format.notMarkup(), b)
	}
	x, isNumber := number(defined(a))
	if y, ok := number(defined(b)); ok && isNumber {
		return arithmetic(operator, x, y, isWhole(a) && isWhole(b))
	}
	if operator == "*" && isWhole(a) {
		a, b = b, a
	}
	switch a := a.(type) {
	case Text:
		if b, ok := b.(Text); ok && operator == "+" {
			return r.addTexts(a, b)
		}
		if operator == "*" && isWhole(b) {
			return r.repeat(a.notMarkup(), asInt(b))
		}
	case *sequence:
		if b, ok := b.(*sequence); ok && operator == "+" && a.isListOrTuple() && a.kind == b.kind {
			r.allocate(len(a.items)+len(b.items), referenceSize)
			return &sequence{kind: a.kind, items: slices.Concat(a.items, b.items)}
		}
		if operator == "*" && isWhole(b) && a.isListOrTuple() {
			count := max(asInt(b), 0)
			r.allocate(count, len(a.items)*referenceSize)
			return &sequence{kind: a.kind, items: slices.Repeat(a.items, count)}
		}
	}
	panic(fail("cannot apply %s to %s and %s", operator, describe(a), describe(b)))
}

func (r *run) addTexts(a, b Text) Text {
	if !a.markup && !b.markup {
		return r.concatenate(a, b)
	}
	sum := r.concatenate(r.escapeHTML(a), r.escapeHTML(b))
	sum.markup = true
	return sum
}

var htmlEscapes = map[rune]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '\'': "&#39;", '"': "&#34;"}

func (r *run) escapeHTML(t Text) Text {
	if !t.markup {
		b := r.newBuilder()
		r.rewrite(b, t, func(c rune) string { return htmlEscapes[c] })
		t = b.text()
		t.markup = true
	}
	return t
}

func (r *run) repeat(t Text, count int) Text {
	count = max(count, 0)
	r.allocate(count, 2*len(t.s))
	return Text{s: strings.Repeat(t.s, count), marks: strings.Repeat(t.marks, count)}
}

func arithmetic(operator string, x, y float64, integers bool) value {
	if y == 0 && (operator == "/" || operator == "//" || operator == "%") {
		panic(fail("division by zero"))
	}
	var result float64
	switch operator {
	case "+":
		result = x + y
	case "-":
		result = x - y
	case "*":
		result = x * y
	case "/":
		return x / y
	case "//":
		result, _ = floorDivide(x, y)
	case "%":
		_, result = floorDivide(x, y)
	case "**":
		if !integers || y < 0 { // the last digit would depend on the C library
			panic(lacking("a power that is not an integer"))
		}
		result = math.Pow(x, y)
	}
	if integers {
		return whole(result)
	}
	return result
}

// floorDivide returns Python's quotient and remainder. The remainder has the sign of y.
func floorDivide(x, y float64) (quotient, remainder float64) {
	remainder = math.Mod(x, y)
	quotient = math.Round((x - remainder) / y)
	if remainder != 0 && (remainder < 0) != (y < 0) {
		quotient, remainder = quotient-1, remainder+y
	}
	return math.Copysign(quotient, x/y), math.Copysign(remainder, y)
}

func signed(sign string, v value) value {
	f, ok := number(defined(v))
	if !ok {
		panic(fail("cannot apply %s to %s", sign, describe(v)))
	}
	if sign == "-" {
		f = -f
	}
	if isWhole(v) {
		return whole(f)
	}
	return f
}

func (r *run) compare(operator string, a, b value) bool {
	switch operator {
	case "==":
		return r.equal(a, b)
	case "!=":
		return !r.equal(a, b)
	case "<":
		return r.order(a, b) < 0
	case "<=":
		return r.order(a, b) <= 0
	case ">":
		return r.order(a, b) > 0
	case ">=":
		return r.order(a, b) >= 0
	}
	return r.contains(b, a) == (operator == "in")
}

func (r *run) equal(a, b value) bool {
	r.descend()
	defer r.ascend()
	if x, ok := number(a); ok {
		y, ok := number(b)
		return ok && x == y
	}
	switch a := a.(type) {
	case undefined:
		return is[undefined](b)
	case Text:
		b, ok := b.(Text)
		r.scan(min(len(a.s), len(b.s)))
		return ok && a.s == b.s
	case *sequence:
		b, ok := b.(*sequence)
		if ok && a.kind == b.kind && !a.isIndexed() {
			panic(lacking("comparing %s", describe(a)))
		}
		return ok && a.kind == b.kind && slices.EqualFunc(a.items, b.items, r.equal)
	case *dict:
		b, ok := b.(*dict)
		if !ok || len(a.keys) != len(b.keys) {
			return false
		}
		for i, key := range a.keys {
			if other, ok := r.load(b, key); !ok || !r.equal(a.values[i], other) {
				return false
			}
		}
		return true
	case *function:
		if is[*function](b) {
			panic(lacking("comparing functions"))
		}
	}
	return a == b
}

// order returns a number with the sign of a - b, or NaN.
func (r *run) order(a, b value) float64 {
	r.descend()
	defer r.ascend()
	x, isNumber := number(defined(a))
	if y, ok := number(defined(b)); ok && isNumber {
		if x == y { // two infinities have no difference
			return 0
		}
		return x - y
	}
	switch a := a.(type) {
	case Text:
		if b, ok := b.(Text); ok {
			r.scan(min(len(a.s), len(b.s)))
			return float64(strings.Compare(a.s, b.s))
		}
	case *sequence:
		if b, ok := b.(*sequence); ok && a.isListOrTuple() && a.kind == b.kind {
			for i := range min(len(a.items), len(b.items)) {
				if !r.equal(a.items[i], b.items[i]) {
					return r.order(a.items[i], b.items[i])
				}
			}
			return float64(len(a.items) - len(b.items))
		}
	}
	panic(fail("cannot order %s and %s", describe(a), describe(b)))
}

func (r *run) contains(container, v value) bool {
	switch container := container.(type) {
	case Text:
		return r.find(container.s, asText(v).s) >= 0
	case *dict:
		_, ok := r.load(container, v)
		return ok
	}
	return slices.ContainsFunc(r.items(container), func(item value) bool { return r.equal(item, v) })
}
