package chars

import (
	"cmp"
	"slices"
	"unicode/utf8"
)

// A Range is the characters from First to Last, both included.
type Range struct{ First, Last rune }

func (g Range) compare(r rune) int {
	switch {
	case g.Last < r:
		return -1
	case g.First > r:
		return 1
	}
	return 0
}

// A Set is a set of characters. It never changes.
type Set struct {
	ascii  [utf8.RuneSelf]bool
	ranges []Range // in order, and apart
}

// NewSet returns the union of the ranges.
func NewSet(ranges ...Range) *Set {
	ranges = slices.Clone(ranges)
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	s := &Set{}
	for _, g := range ranges {
		if n := len(s.ranges); n > 0 && g.First <= s.ranges[n-1].Last+1 {
			s.ranges[n-1].Last = max(s.ranges[n-1].Last, g.Last)
		} else {
			s.ranges = append(s.ranges, g)
		}
	}
	for _, g := range s.ranges {
		for r := g.First; r <= g.Last && r < utf8.RuneSelf; r++ {
			s.ascii[r] = true
		}
	}
	return s
}

// Between returns the characters from the first of ends to the second, from the third to the fourth, and so on.
func Between(ends ...rune) *Set {
	var ranges []Range
	for pair := range slices.Chunk(ends, 2) {
		ranges = append(ranges, Range{pair[0], pair[1]})
	}
	return NewSet(ranges...)
}

// One returns the set of r alone.
func One(r rune) *Set { return NewSet(Range{r, r}) }

// Ranges returns the set's ranges in order. The caller must not change them.
func (s *Set) Ranges() []Range { return s.ranges }

// Has reports whether r, which is not negative, is in the set.
func (s *Set) Has(r rune) bool {
	if r < utf8.RuneSelf {
		return s.ascii[r]
	}
	return s.search(r)
}

func (s *Set) search(r rune) bool {
	low, high := 0, len(s.ranges)
	for low < high {
		if middle := (low + high) / 2; s.ranges[middle].Last < r {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low < len(s.ranges) && s.ranges[low].First <= r
}

// Skip passes over at most limit characters of the set from text[at:], and returns where they end and their number.
func (s *Set) Skip(text string, at, limit int) (end, count int) {
	for ; count < limit && at < len(text); count++ {
		if b := text[at]; b < utf8.RuneSelf {
			if !s.ascii[b] {
				break
			}
			at++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[at:])
		if !s.search(r) {
			break
		}
		at += size
	}
	return at, count
}

// Not returns all the other characters.
func (s *Set) Not() *Set {
	var gaps []Range
	next := rune(0)
	for _, g := range s.ranges {
		if next < g.First {
			gaps = append(gaps, Range{next, g.First - 1})
		}
		next = g.Last + 1
	}
	if next <= utf8.MaxRune {
		gaps = append(gaps, Range{next, utf8.MaxRune})
	}
	return NewSet(gaps...)
}

// Or returns the union of two sets.
func (s *Set) Or(other *Set) *Set { return NewSet(slices.Concat(s.ranges, other.ranges)...) }

// And returns the characters that are in both sets.
func (s *Set) And(other *Set) *Set { return s.Not().Or(other.Not()).Not() }
