package tensorio

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A survey is what one pass over the rows of values shows.
type survey struct {
	rows     int
	evidence notationEvidence
	// Each of these stays false while every row so far fits another reading of the file.
	notCounting, notCountingFromOne, notFloats, notOneNumber, notGrouped bool
	paddedGroup                                                          bool // a cell is like the 050 of 1,050
}

var paddedGroup = regexp.MustCompile(`^0\d\d`)

func (t *table) survey(wantsFloats bool) (s survey, err error) {
	err = t.eachValueRow(func(r row) error {
		for i := t.left; i < len(r.cells); i++ {
			if !isNumber(r.cells[i]) {
				return t.notNumber(r.at(i))
			}
			s.evidence.add(r.at(i))
		}
		s.notCounting = s.notCounting || r.cells[0] != strconv.Itoa(s.rows)
		s.notCountingFromOne = s.notCountingFromOne || r.cells[0] != strconv.Itoa(s.rows+1)
		s.notFloats = s.notFloats || s.rows > 0 && !strings.ContainsAny(r.cells[t.left], ".,e")
		s.notOneNumber = s.notOneNumber || !mayBeOneNumber(r, wantsFloats)
		s.notGrouped = s.notGrouped || !isGrouped(strings.TrimSpace(r.text))
		s.paddedGroup = s.paddedGroup || !s.notGrouped && slices.ContainsFunc(r.cells[1:], paddedGroup.MatchString)
		s.rows++
		return nil
	})
	return s, err
}

// mayBeOneNumber reports whether the comma between two cells could lie within a number, as in 1,234.
func mayBeOneNumber(r row, wantsFloats bool) bool {
	if r.written != 2 || len(r.cells) != 2 || !r.isTight() {
		return false
	}
	joined := r.cells[0] + "," + r.cells[1]
	_, grouped := pointNotation.parse(joined)
	return grouped || wantsFloats && isNumber(joined)
}

// checkDoubts refuses a table that can be read in two ways, unless a hint chooses one.
func (t *table) checkDoubts(s survey) error {
	return cmp.Or(t.checkOneColumn(s), t.checkCountingHeader(s), t.checkIndex(s), t.checkSplitNumbers(s))
}

func (t *table) checkOneColumn(s survey) error {
	if s.notOneNumber || t.declared || len(t.header.cells) == 2 || t.has(DecimalPoint) || t.has(Index) {
		return nil
	}
	return t.first.errorf("may be one number or two: give the CSV hint %q for one, or %q for two",
		DecimalComma, DecimalPoint)
}

// Here and in checkIndex, a space after a comma rules pandas out.
func (t *table) checkCountingHeader(s survey) error {
	values := t.values(t.first)
	if t.header.line > 0 || t.has(NoHeader) || t.first.isSpaced() || s.rows == 1 || !counts(values) ||
		len(values) == 1 && s.notFloats {
		return nil
	}
	return t.first.errorf("may be values, or the header that pandas writes: %s", giveHint(Header, NoHeader))
}

var indexName = regexp.MustCompile(`^(?i:unnamed: 0|#|index|id|row)$`)

func (t *table) checkIndex(s survey) error {
	var indexed bool
	switch counting := !s.notCounting || !s.notCountingFromOne; {
	case len(t.first.cells) == 1 || t.has(Index) || t.has(NoIndex):
	case t.header.line == 0:
		indexed = !s.notCounting && s.rows > 1 && !t.first.isSpaced()
	case len(t.header.cells) < len(t.first.cells):
		indexed = counting
	default:
		indexed = t.header.cells[0] == "" || counting && indexName.MatchString(t.header.cells[0])
	}
	if !indexed {
		return nil
	}
	return t.first.at(0).errorf("%.40q may be a value, or the start of an index column as pandas writes one: %s",
		t.first.cells[0], giveHint(Index, NoIndex))
}

var listWithDecimalCommas = regexp.MustCompile(`^[+-]?\d+,\d+(, [+-]?\d+(,\d+)?)+\n`)

// checkSplitNumbers looks for signs that the separator also stands within numbers.
func (t *table) checkSplitNumbers(s survey) error {
	columns, names := len(t.first.cells), len(t.above.cells)
	fewerNames := t.above.isTight() && names < columns && !t.has(NoIndex)
	thousands := columns > 1 && !s.notGrouped && (s.paddedGroup || names == 1 && !isComment(t.above.text))
	if t.declared || t.has(DecimalPoint) || t.has(Index) ||
		!fewerNames && !thousands && !listWithDecimalCommas.MatchString(t.first.text) {
		return nil
	}
	return t.first.errorf("has %d cells, but some may be parts of one number: put quotes around such numbers, "+
		"or give the CSV hint %q if there are none", columns, DecimalPoint)
}
