// Package shape describes the sizes of tensors in a graph. A size may depend on named symbols, such as "batch",
// whose values are known only when the graph runs.
package shape

import "math"

// Size is an integer expression over named symbols, each of which stands for a number that is 0 or more.
//
// Sizes are immutable and kept in a canonical form, so a == b proves that two sizes are always equal. Sizes that
// differ may still be equal for some or all values. The zero Size is the number 0.
//
// Arithmetic that overflows an int gives a size that fails to evaluate.
type Size struct {
	constant int
	terms    termList
}

// Fixed returns the size n.
func Fixed(n int) Size { return Size{constant: max(n, -math.MaxInt)} }

// Symbol returns the size with the given name. Symbols with the same name are the same size.
func Symbol(name string) Size { return atomSize(atom{kind: symbol, name: name}) }

// Int returns the value of s if it depends on no symbol.
func (s Size) Int() (n int, fixed bool) {
	if s.terms != (termList{}) {
		return 0, false
	}
	return s.constant, true
}

// Name returns the name of s if it is a lone symbol.
func (s Size) Name() (name string, isSymbol bool) {
	a, ok := s.loneAtom()
	return a.name, ok && a.kind == symbol
}

// Add returns s + t.
func (s Size) Add(t Size) Size {
	switch {
	case t.terms == termList{}:
		return Size{addSaturating(s.constant, t.constant), s.terms}
	case s.terms == termList{}:
		return t.Add(s)
	}
	sum := sumOf(append(s.expand(), t.expand()...))
	if sum.tooLongToExtend() {
		return commutative(addition, s, t)
	}
	return sum
}

// Sub returns s - t.
func (s Size) Sub(t Size) Size { return s.Add(t.Mul(Fixed(-1))) }

// Mul returns s * t.
func (s Size) Mul(t Size) Size {
	switch {
	case s.terms == termList{} && t.terms == termList{}:
		return Fixed(mulSaturating(s.constant, t.constant))
	case s == Fixed(1):
		return t
	case t == Fixed(1):
		return s
	}
	left, right := s.expand(), t.expand()
	if tooBigToExpand(left, right) {
		return commutative(product, s, t)
	}
	var terms []term
	for _, a := range left {
		for _, b := range right {
			terms = append(terms, a.times(b))
		}
	}
	return sumOf(terms)
}

// Div returns s / t, rounded down. A factor that s and t share is cancelled, as if it were not 0.
// Any other division by 0 fails to evaluate.
func (s Size) Div(t Size) Size {
	if d, fixed := t.Int(); fixed && d != 0 {
		return s.divFixed(d)
	}
	if q, exact := exactQuotient(s, t); exact {
		return q
	}
	if a, b, reduced := cancelFactors(s, t); reduced {
		return a.Div(b)
	}
	return atomSize(atom{kind: quotient, a: s, b: t})
}

// Mod returns the remainder of [Size.Div], which has the sign of t.
func (s Size) Mod(t Size) Size { return s.Sub(s.Div(t).Mul(t)) }

// Min returns the smaller of s and t.
func (s Size) Min(t Size) Size {
	switch {
	case s.AtLeast(t):
		return t
	case t.AtLeast(s):
		return s
	}
	return commutative(minimum, s, t)
}

// Max returns the larger of s and t.
func (s Size) Max(t Size) Size {
	switch {
	case s.AtLeast(t):
		return s
	case t.AtLeast(s):
		return t
	}
	return commutative(maximum, s, t)
}

// Broadcast returns whichever of s and t is not 1. It does not check that they agree when neither is.
func (s Size) Broadcast(t Size) Size {
	_, sFixed := s.Int()
	_, tFixed := t.Int()
	switch {
	case s == t, t == Fixed(1):
		return s
	case s == Fixed(1):
		return t
	case sFixed, s.AtLeast(Fixed(2)) && !tFixed, s.absorbs(t):
		return s
	case tFixed, t.AtLeast(Fixed(2)), t.absorbs(s):
		return t
	}
	return commutative(broadcast, s, t)
}

// absorbs reports whether t is sure to be 1 whenever s is, so that s is their broadcast.
func (s Size) absorbs(t Size) bool {
	if a, ok := s.loneAtom(); ok && a.kind == broadcast && (a.a == t || a.b == t) {
		return true
	}
	return s.AtLeast(t) && t.AtLeast(s.Min(Fixed(1)))
}

// Substitute returns s with symbols replaced, all at once. Symbols that are not in the map stay.
func (s Size) Substitute(symbols map[string]Size) Size {
	return s.substitute(symbols, map[atomRef]Size{})
}

func (s Size) substitute(symbols map[string]Size, done map[atomRef]Size) Size {
	var sum Size
	for _, t := range s.expand() {
		p := Fixed(t.coefficient)
		for _, f := range t.factors {
			if _, ok := done[f]; !ok {
				done[f] = f.Value().substitute(symbols, done)
			}
			p = p.Mul(done[f])
		}
		sum = sum.Add(p)
	}
	return sum
}

func (a atom) substitute(symbols map[string]Size, done map[atomRef]Size) Size {
	if a.kind != symbol {
		apply := [...]func(Size, Size) Size{
			quotient: Size.Div, minimum: Size.Min, maximum: Size.Max, broadcast: Size.Broadcast, product: Size.Mul,
			addition: Size.Add, scaled: func(s, bits Size) Size { return s.Scale(factorIn(bits)) },
		}
		return apply[a.kind](a.a.substitute(symbols, done), a.b.substitute(symbols, done))
	}
	if replacement, ok := symbols[a.name]; ok {
		return replacement
	}
	return Symbol(a.name)
}
