package shape

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// Eval returns the value of s for the given values of its symbols.
func (s Size) Eval(symbols map[string]int) (int, error) {
	e := evaluator{symbols: symbols}
	n := e.size(s)
	if e.err != nil {
		return 0, fmt.Errorf("size %v: %w", s, e.err)
	}
	return n, nil
}

var errOverflow = fmt.Errorf("it overflows: %w", strconv.ErrRange)

type evaluator struct {
	symbols map[string]int
	deep    map[atomRef]int // shared operands would otherwise cost time exponential in their depth
	err     error
}

func (e *evaluator) size(s Size) int {
	sum := s.constant
	for list := s.terms; list != (termList{}); list = list.Value().next {
		p := list.Value().coefficient
		for f := list.Value().factors; f != (factorList{}); f = f.Value().next {
			p = mulSaturating(p, e.atom(f.Value().atom))
		}
		sum = addSaturating(sum, p)
	}
	if saturated(sum) && e.err == nil {
		e.err = errOverflow
	}
	return sum
}

func (e *evaluator) atom(ref atomRef) int {
	const shallow = 3
	a := ref.Value()
	if a.depth <= shallow {
		return e.compute(a)
	}
	n, ok := e.deep[ref]
	if !ok {
		n = e.compute(a)
		if e.deep == nil {
			e.deep = map[atomRef]int{}
		}
		e.deep[ref] = n
	}
	return n
}

func (e *evaluator) compute(a atom) int {
	if a.kind == symbol {
		n, ok := e.symbols[a.name]
		switch {
		case !ok:
			e.err = fmt.Errorf("%q has no value", a.name)
		case n < 0 || n > maxSymbol:
			e.err = fmt.Errorf("%q is %d, which is negative or too large", a.name, n)
		}
		return n
	}
	x, y := e.size(a.a), e.size(a.b)
	switch a.kind {
	case minimum:
		return min(x, y)
	case maximum:
		return max(x, y)
	case product:
		return mulSaturating(x, y)
	case addition:
		return addSaturating(x, y)
	case scaled:
		return scaleSaturating(x, factorIn(a.b))
	case broadcast:
		if x == 1 {
			return y
		}
		return x
	}
	if y == 0 {
		if e.err == nil {
			e.err = errors.New("division by zero")
		}
		return 0
	}
	return floorDiv(x, y)
}

// Symbols returns the sorted names of the symbols that s depends on.
func (s Size) Symbols() []string {
	var names []string
	seen := map[atomRef]bool{}
	for work := []Size{s}; len(work) > 0; {
		terms := work[len(work)-1].expand()
		work = work[:len(work)-1]
		for _, t := range terms {
			for _, f := range t.factors {
				if a := f.Value(); !seen[f] && a.kind == symbol {
					names = append(names, a.name)
				} else if !seen[f] {
					work = append(work, a.a, a.b)
				}
				seen[f] = true
			}
		}
	}
	slices.Sort(names)
	return names
}
