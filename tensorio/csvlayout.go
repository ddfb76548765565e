package tensorio

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/kn/kn/internal/tabletext"
)

// A table is the part of a sheet that holds values.
type table struct {
	sheet
	*source
	signs
	notation tabletext.Notation
	header   row // the row that names the columns, if its line is not 0
	above    row // the last row of text before the values, which may be the header
	first    row // the first row of values, or a header of numbers
	left     int // the first column of values
}

// newTable finds the values in a sheet and checks them. With an error, the table holds what was found before it.
func (s *source) newTable(cells sheet, indexed bool) (*table, error) {
	t := &table{sheet: cells, source: s}
	t.signs = signs{fromZero: true, fromOne: true, named: true, oneNumber: true, grouped: true}
	if indexed {
		t.left = 1
	}
	if err := s.quota.CheckMemory("the longest row", t.rowBytes()); err != nil {
		return t, err
	}
	switch t.findValues(); {
	case t.first.line > 0:
		return t, t.survey()
	case t.malformed != nil:
		return t, t.malformed
	case t.above.line > 0:
		return t, fmt.Errorf("the file holds no row of numbers: line %d has %.40q", t.above.line, t.above.cells[0])
	}
	return t, errors.New("the file holds no row of numbers")
}

func (t *table) values(r row) []string { return r.cells[min(t.left, len(r.cells)):] }

func (t *table) columns() int { return len(t.values(t.first)) }

func (t *table) holdsValues(r row) bool {
	return r.line >= t.first.line && r.line != t.header.line && len(r.cells) > 0 && !isComment(r.text)
}

// findValues passes titles and the header. It skips a row that has anything like a value only on the word of a hint.
func (t *table) findValues() {
	maySkip := t.has(Header)
	for r := range t.eachRow {
		numeric := len(t.values(r)) > 0 && allNumbers(slices.Values(t.values(r)))
		switch {
		case len(r.cells) == 0:
		case isComment(r.text) || t.isText(r):
			t.above = r
		case t.left > 0 && !t.has(NoHeader) && t.header.line == 0 && !names(t.above, r) && isPandasHeader(r),
			maySkip && (!numeric || !mayBeHeader(t.above, r)):
			t.above, t.header, maySkip = r, r, false
		default:
			if t.first = r; names(t.above, r) {
				t.header = t.above
			}
			return
		}
	}
}

var (
	sentence     = regexp.MustCompile(`\s\pL{3}`)
	endsInNumber = regexp.MustCompile(`\s[+-]?\d+([.,]\d+)?$`)
)

// isText reports whether a row is a title or holds only names.
func (t *table) isText(r row) bool {
	// In a single column no other cell shows that "about 0.5", or "about 5" right below a header, is a value.
	if m := endsInNumber.FindStringSubmatch(r.cells[0]); m != nil && t.separator == noSeparator &&
		(m[1] != "" || t.above.line > 0 && t.above.line == r.line-1) {
		return false
	}
	if len(r.cells) == 1 && t.separator != noSeparator && sentence.MatchString(r.cells[0]) {
		return true // such as "2024 results"
	}
	return !slices.ContainsFunc(t.values(r), tabletext.LooksLikeValue) && (len(r.cells) > t.left || !tabletext.LooksLikeValue(r.cells[0]))
}

// names reports whether a row of text has a name for each column of r. R gives the column of row names none.
func names(text, r row) bool {
	n, columns := len(text.cells), len(r.cells)
	return n == columns || n > 1 && (n == columns-1 || n == r.written || n > columns && n < r.written)
}

// mayBeHeader reports whether the text above a row of numbers can be the header that a hint speaks of.
// In doubt it is, since the numbers would otherwise be dropped.
func mayBeHeader(text, r row) bool {
	return names(text, r) || (isComment(text.text) || len(text.cells) > 1) && !tabletext.Counts(r.cells)
}

func isPandasHeader(r row) bool { return r.cells[0] == "" && tabletext.Counts(r.cells[1:]) }

// survey checks each row of values, and then refuses a table that can be read in two ways.
func (t *table) survey() error {
	var seen tabletext.Marks
	gap := 0 // spreadsheets pad their end with rows of empty cells, but elsewhere one may be of missing values
	for r := range t.eachRow {
		if len(r.cells) == 0 && r.line > cmp.Or(t.header.line, t.first.line) {
			gap = r.line
		}
		if !t.holdsValues(r) {
			continue
		} else if gap > 0 {
			return fmt.Errorf("line %d: every cell is empty, as in a gap or a row of missing values: "+
				"delete the line, or write NaN in its cells", gap)
		} else if err := t.checkWidth(r); err != nil {
			return err
		}
		for i := t.left; i < len(r.cells); i++ {
			if !seen.Add(r.at(i), t.separator) {
				return t.notNumber(r.at(i))
			}
		}
		t.noteSigns(r)
	}
	return cmp.Or(t.malformed, t.checkSplitNumbers(), t.settleCountingRow(), t.checkIndex(), t.settleNotation(seen))
}

func (t *table) settleNotation(seen tabletext.Marks) (err error) {
	t.notation, err = seen.Settle(t.has(DecimalPoint), t.has(DecimalComma))
	return err
}

func (t *table) notNumber(p tabletext.Place) error {
	err := p.Errorf("%.40q is not a number: write a plain one, or NaN", p.Cell)
	if p.Cell == "" {
		err = p.Errorf("the cell is empty: write a number, or NaN")
	}
	if p.Column == 1 && len(t.first.cells) > 1 {
		err = fmt.Errorf("%w; if the column names the rows, %w %q", err, ErrNeedsHint, Index)
	}
	if p.Line == t.first.line && !t.has(Header) && !t.has(NoHeader) &&
		(t.header.line == 0 || !slices.ContainsFunc(t.values(t.first), tabletext.IsNumber)) {
		err = fmt.Errorf("%w; if the row is a header or a title, %w %q", err, ErrNeedsHint, Header)
	}
	return err
}

func (t *table) checkWidth(r row) error {
	have, want := len(r.cells), len(t.first.cells)
	switch {
	case have < r.written && have < max(want, len(t.header.cells)), have <= t.left:
		return t.notNumber(r.at(have))
	case have == want:
		return nil
	case want < have && want < t.first.written:
		return t.notNumber(t.first.at(want))
	}
	err := r.errorf("has %d cells, but line %d has %d: give every row the same number", have, t.first.line, want)
	if t.separator == ',' && max(have, want) == 2 {
		return fmt.Errorf("%w; if this is one column, %w %q", err, ErrNeedsHint, DecimalComma)
	}
	return err
}
