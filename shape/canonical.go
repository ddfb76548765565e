package shape

import (
	"cmp"
	"hash/fnv"
	"slices"
	"unique"
)

// A Size is a polynomial whose variables are atoms. Atoms, products and sums are all interned, so that equality
// costs one comparison and an expression that is used twice is stored once.

type atomKind uint8

const (
	symbol atomKind = iota
	quotient
	minimum
	maximum
	broadcast
	product  // a product with too many terms to multiply out
	addition // a sum with too many terms to keep apart
	scaled   // by the float32 whose bits b holds
)

// An atom is a symbol, or an operation that polynomials cannot express.
type atom struct {
	kind atomKind
	name string
	a, b Size

	// The rest follows from the above, and is stored so that nothing walks the operands again.
	hash   uint64
	bounds interval
	depth  int
}

type (
	atomRef    = unique.Handle[atom]
	factorList = unique.Handle[factorCell]
	termList   = unique.Handle[termCell]
)

type factorCell struct {
	atom atomRef
	next unique.Handle[factorCell]
}

type termCell struct {
	coefficient int
	factors     factorList
	next        unique.Handle[termCell]
}

// A term is the working form of one product. The constant term has no factors.
type term struct {
	coefficient int
	factors     []atomRef // ordered by compareAtoms
}

func atomSize(a atom) Size {
	h := fnv.New64a()
	_, _ = h.Write([]byte(a.name)) // a hash never fails
	a.hash = mix(mix(mix(h.Sum64(), uint64(a.kind)), a.a.hash()), a.b.hash())
	a.bounds = a.computeBounds()
	a.depth = 1 + max(a.a.depth(), a.b.depth())
	return sumOf([]term{{1, []atomRef{unique.Make(a)}}})
}

func commutative(kind atomKind, a, b Size) Size {
	if a.hash() > b.hash() {
		a, b = b, a
	}
	return atomSize(atom{kind: kind, a: a, b: b})
}

func mix(h, x uint64) uint64 {
	h = (h ^ x) * 0x9e3779b97f4a7c15
	return h ^ h>>29
}

func (s Size) hash() uint64 {
	h := uint64(1)
	for _, t := range s.expand() {
		h = mix(h, uint64(t.coefficient))
		for _, f := range t.factors {
			h = mix(h, f.Value().hash)
		}
	}
	return h
}

func (s Size) depth() int {
	depth := 0
	for _, t := range s.expand() {
		for _, f := range t.factors {
			depth = max(depth, f.Value().depth)
		}
	}
	return depth
}

// compareAtoms puts symbols first, by name. A hash collision could only make two equal sizes look different.
func compareAtoms(x, y atomRef) int {
	a, b := x.Value(), y.Value()
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name), cmp.Compare(a.hash, b.hash))
}

// compareTerms is the graded lexicographic order, highest first, which polynomial division relies on.
func compareTerms(a, b term) int {
	return cmp.Or(cmp.Compare(len(b.factors), len(a.factors)), slices.CompareFunc(a.factors, b.factors, compareAtoms))
}

// expand returns the terms of s in canonical order.
func (s Size) expand() []term {
	var terms []term
	for list := s.terms; list != (termList{}); list = list.Value().next {
		t := term{coefficient: list.Value().coefficient}
		for f := list.Value().factors; f != (factorList{}); f = f.Value().next {
			t.factors = append(t.factors, f.Value().atom)
		}
		terms = append(terms, t)
	}
	if s.constant != 0 {
		terms = append(terms, term{coefficient: s.constant})
	}
	return terms
}

// sumOf returns the canonical sum of terms, which it reorders.
func sumOf(terms []term) Size {
	slices.SortFunc(terms, compareTerms)
	var s Size
	for i := len(terms) - 1; i >= 0; i-- {
		t := terms[i]
		for ; i > 0 && slices.Equal(terms[i-1].factors, t.factors); i-- {
			t.coefficient = addSaturating(t.coefficient, terms[i-1].coefficient)
		}
		switch {
		case len(t.factors) == 0:
			s.constant = t.coefficient
		case t.coefficient != 0:
			var factors factorList
			for _, f := range slices.Backward(t.factors) {
				factors = unique.Make(factorCell{f, factors})
			}
			s.terms = unique.Make(termCell{t.coefficient, factors, s.terms})
		}
	}
	return s
}

func (t term) times(u term) term {
	factors := slices.Concat(t.factors, u.factors)
	slices.SortFunc(factors, compareAtoms)
	return term{mulSaturating(t.coefficient, u.coefficient), factors}
}

// tooBigToExpand keeps repeated multiplication from growing a size exponentially.
func tooBigToExpand(a, b []term) bool {
	const maxTerms, maxDegree = 256, 64
	if len(a) == 0 || len(b) == 0 || len(a[0].factors) == 0 || len(b[0].factors) == 0 {
		return false
	}
	return len(a)*len(b) > maxTerms || len(a[0].factors)+len(b[0].factors) > maxDegree
}

// tooLongToExtend keeps a sum of many symbols, made one by one, from costing the square of their number.
func (s Size) tooLongToExtend() bool {
	const maxTerms = 32
	list := s.terms
	for i := 0; i < maxTerms && list != (termList{}); i++ {
		list = list.Value().next
	}
	return list != termList{}
}

// loneAtom returns the atom that s is, if it is nothing more.
func (s Size) loneAtom() (atom, bool) {
	if s.constant != 0 || s.terms == (termList{}) {
		return atom{}, false
	}
	t := s.terms.Value()
	if t.coefficient != 1 || t.next != (termList{}) || t.factors.Value().next != (factorList{}) {
		return atom{}, false
	}
	return t.factors.Value().atom.Value(), true
}
