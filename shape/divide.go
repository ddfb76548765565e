package shape

import "slices"

// divFixed returns s / d rounded down, for d other than 0.
func (s Size) divFixed(d int) Size {
	if d < 0 {
		return s.Mul(Fixed(-1)).divFixed(-d)
	}
	// Multiples of d leave the division, so that (n+2)/2 and n/2+1 have one form.
	var whole, rest []term
	common := d
	for _, t := range s.expand() {
		switch {
		case saturated(t.coefficient):
			return s
		case len(t.factors) == 0:
			q := floorDiv(t.coefficient, d)
			whole, rest = append(whole, term{coefficient: q}), append(rest, term{coefficient: t.coefficient - q*d})
		case t.coefficient%d == 0:
			whole = append(whole, term{t.coefficient / d, t.factors})
		default:
			rest, common = append(rest, t), gcd(common, t.coefficient)
		}
	}
	for i := range rest {
		rest[i].coefficient = floorDiv(rest[i].coefficient, common)
	}
	return sumOf(whole).Add(remainderQuotient(sumOf(rest), d/common))
}

// remainderQuotient divides a sum that has no multiples of d left in it.
func remainderQuotient(s Size, d int) Size {
	if b := s.bounds(); b.lo >= 0 && b.hi < d {
		return Size{}
	}
	// (a/b + c)/d is (a + c*b)/(b*d), which keeps the sizes of a stack of strided layers flat.
	if inner, ok := (Size{terms: s.terms}).loneAtom(); ok && inner.kind == quotient {
		if b, fixed := inner.b.Int(); fixed && b > 0 && !saturated(mulSaturating(b, d)) {
			return inner.a.Add(Fixed(s.constant * b)).divFixed(b * d)
		}
	}
	return atomSize(atom{kind: quotient, a: s, b: Fixed(d)})
}

// exactQuotient divides polynomials, and reports whether nothing remained.
func exactQuotient(s, t Size) (Size, bool) {
	const maxSteps = 256
	divisor := t.expand()
	if len(divisor) == 0 {
		return Size{}, false
	}
	var q Size
	for range maxSteps {
		if s == (Size{}) {
			return q, true
		}
		lead := s.expand()[0]
		factors, ok := withoutFactors(lead.factors, divisor[0].factors)
		if !ok || saturated(lead.coefficient) || lead.coefficient%divisor[0].coefficient != 0 {
			break
		}
		step := sumOf([]term{{lead.coefficient / divisor[0].coefficient, factors}})
		q, s = q.Add(step), s.Sub(step.Mul(t))
	}
	return Size{}, false
}

// cancelFactors removes one atom that every term of s and t has.
func cancelFactors(s, t Size) (a, b Size, reduced bool) {
	top, bottom := s.expand(), t.expand()
	if len(bottom) == 0 {
		return s, t, false
	}
	all := slices.Concat(top, bottom)
	for _, f := range bottom[0].factors {
		if slices.ContainsFunc(all, func(t term) bool { return !slices.Contains(t.factors, f) }) {
			continue
		}
		for i := range all {
			all[i].factors, _ = withoutFactors(all[i].factors, []atomRef{f})
		}
		return sumOf(all[:len(top)]), sumOf(all[len(top):]), true
	}
	return s, t, false
}

func withoutFactors(factors, remove []atomRef) ([]atomRef, bool) {
	factors = slices.Clone(factors)
	for _, f := range remove {
		i := slices.Index(factors, f)
		if i < 0 {
			return nil, false
		}
		factors = slices.Delete(factors, i, i+1)
	}
	return factors, true
}

func floorDiv(a, b int) int {
	q := a / b
	if a%b != 0 && (a < 0) != (b < 0) {
		q--
	}
	return q
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}
