package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// A Span is rows of an input, from 0, up to but not including End.
type Span struct{ Start, End int64 }

func sorted(spans []Span) []Span {
	return slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
}

func checkSpans(spans []Span, rows int64) error {
	next := int64(0)
	for _, span := range sorted(spans) {
		if span.Start < next || span.End < span.Start || span.End > rows {
			return errors.New("overlap, or have rows that it lacks")
		}
		next = span.End
	}
	return nil
}

// A part is what the name of one says.
type part struct {
	input int // its position among the inputs, by which the names sort
	Span
	id, extension string
}

const mostInputs = 1_000_000

var partName = regexp.MustCompile(`^part-(\d{6})-(\d{12})-(\d{12})-([0-9a-f]{16})\.([a-z]+)$`)

func (p part) name() string {
	return fmt.Sprintf("part-%06d-%012d-%012d-%s.%s", p.input, p.Start, p.End, p.id, p.extension)
}

// rejectsName does without the position, so that it stays when the inputs are put in another order.
func (p part) rejectsName() string {
	return fmt.Sprintf("%s%s-%012d-%012d", rejectsPrefix, p.id, p.Start, p.End)
}

func parsePart(name string) (p part, ok bool) {
	m := partName.FindStringSubmatch(name)
	if m == nil {
		return p, false
	}
	p.input, _ = strconv.Atoi(m[1]) // these are digits, and few
	p.Start, _ = strconv.ParseInt(m[2], 10, 64)
	p.End, _ = strconv.ParseInt(m[3], 10, 64)
	p.id, p.extension = m[4], m[5]
	return p, true
}
