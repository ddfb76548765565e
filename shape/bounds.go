package shape

import (
	"math"
	"math/bits"
	"slices"
)

// maxSymbol is the largest value of a symbol: 2^48 on 64-bit machines. It is far beyond any memory, and leaves room
// to prove that a size is below the huge numbers with which files say "to the end".
const maxSymbol = 1 << min(48, bits.UintSize-2)

// An interval holds every value that an expression can take. A saturated end is unbounded.
type interval struct{ lo, hi int }

var unbounded = interval{-math.MaxInt, math.MaxInt}

// AtLeast reports whether s >= t can be proved for all values of the symbols. False means "not known".
func (s Size) AtLeast(t Size) bool {
	if s == t || s.bounds().lo >= t.bounds().hi && !saturated(t.bounds().hi) {
		return true
	}
	if s == Fixed(math.MaxInt) || t == Fixed(-math.MaxInt) {
		return true
	}
	const maxCaseSplits = 3
	return s.Sub(t).nonNegative(maxCaseSplits)
}

// nonNegative tries to prove s >= 0, replacing up to splits atoms by what bounds them.
func (s Size) nonNegative(splits int) bool {
	if s.bounds().lo >= 0 {
		return true
	}
	terms := s.expand()
	// Splits where both cases must hold go first: the choice in the others may then differ between those cases.
	i := slices.IndexFunc(terms, func(t term) bool { return t.splittable() && t.needsBothCases() })
	if i < 0 {
		i = slices.IndexFunc(terms, term.splittable)
	}
	if splits == 0 || i < 0 {
		return false
	}
	a, c := terms[i].factors[0].Value(), Fixed(terms[i].coefficient)
	positive, both := terms[i].coefficient > 0, terms[i].needsBothCases()
	rest := sumOf(slices.Delete(terms, i, i+1))
	holds := func(rest, x Size) bool { return rest.Add(x.Mul(c)).nonNegative(splits - 1) }
	switch {
	case a.kind == quotient:
		// d*(x/d) lies in [x-d+1, x], and an integer above -1 is not negative.
		slack := a.b.Sub(Fixed(1))
		if positive {
			return holds(rest.Mul(a.b).Add(slack), a.a.Sub(slack))
		}
		return holds(rest.Mul(a.b).Add(slack), a.a)
	case both:
		return holds(rest, a.a) && holds(rest, a.b)
	default:
		return holds(rest, a.a) || holds(rest, a.b)
	}
}

func (t term) needsBothCases() bool {
	kind := t.factors[0].Value().kind
	return kind == minimum && t.coefficient > 0 || kind == maximum && t.coefficient < 0
}

func (t term) splittable() bool {
	if len(t.factors) != 1 {
		return false
	}
	a := t.factors[0].Value()
	d, _ := a.b.Int()
	return a.kind == minimum || a.kind == maximum || a.kind == quotient && d > 0
}

func (s Size) bounds() interval {
	sum := interval{s.constant, s.constant}
	for list := s.terms; list != (termList{}); list = list.Value().next {
		t := list.Value()
		p := interval{t.coefficient, t.coefficient}
		for f := t.factors; f != (factorList{}); f = f.Value().next {
			p = p.times(f.Value().atom.Value().bounds)
		}
		sum = sum.plus(p)
	}
	return sum
}

func (a atom) computeBounds() interval {
	x, y := a.a.bounds(), a.b.bounds()
	switch a.kind {
	case symbol:
		return interval{0, maxSymbol}
	case minimum:
		return interval{min(x.lo, y.lo), min(x.hi, y.hi)}
	case maximum:
		return interval{max(x.lo, y.lo), max(x.hi, y.hi)}
	case broadcast:
		return interval{min(x.lo, y.lo), max(x.hi, y.hi)}
	case product:
		return x.times(y)
	case addition:
		return x.plus(y)
	case scaled:
		lo, hi := scaleSaturating(x.lo, factorIn(a.b)), scaleSaturating(x.hi, factorIn(a.b))
		return interval{min(lo, hi), max(lo, hi)}
	}
	switch {
	case y.lo == y.hi && y.lo > 0:
		return interval{divSaturated(x.lo, y.lo), divSaturated(x.hi, y.lo)}
	case y.lo >= 0:
		return interval{min(x.lo, 0), max(x.hi, 0)}
	}
	return unbounded
}

func (x interval) plus(y interval) interval {
	sum := interval{addSaturating(x.lo, y.lo), addSaturating(x.hi, y.hi)}
	if min(x.lo, y.lo) == unbounded.lo {
		sum.lo = unbounded.lo
	}
	if max(x.hi, y.hi) == unbounded.hi {
		sum.hi = unbounded.hi
	}
	return sum
}

func (x interval) times(y interval) interval {
	a, b := mulSaturating(x.lo, y.lo), mulSaturating(x.lo, y.hi)
	c, d := mulSaturating(x.hi, y.lo), mulSaturating(x.hi, y.hi)
	return interval{min(a, b, c, d), max(a, b, c, d)}
}

// The ends of the int range stand for overflow, and arithmetic does not leave them.
func saturated(n int) bool { return n == math.MaxInt || n <= -math.MaxInt }

func addSaturating(a, b int) int {
	switch {
	case saturated(a):
		return a
	case saturated(b):
		return b
	case b > 0 && a > math.MaxInt-b:
		return math.MaxInt
	case b < 0 && a < -math.MaxInt-b:
		return -math.MaxInt
	}
	return a + b
}

func mulSaturating(a, b int) int {
	hi, lo := bits.Mul(uint(max(a, -a)), uint(max(b, -b)))
	p := math.MaxInt
	if hi == 0 && lo < math.MaxInt {
		p = int(lo)
	}
	if (a < 0) != (b < 0) {
		return -p
	}
	return p
}

func divSaturated(a, d int) int {
	if saturated(a) {
		return a
	}
	return floorDiv(a, d)
}
