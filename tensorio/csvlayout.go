package tensorio

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// A table is the part of a sheet that holds values.
type table struct {
	sheet
	*settings
	header row // the row that names the columns, if its line is not 0
	above  row // the last row of text before the values, which may be the header
	first  row // the first row of values
	left   int // the first column of values
}

func (t *table) values(r row) []string { return r.cells[min(t.left, len(r.cells)):] }

// findValues passes titles and the header. It skips a row that has anything like a value only on the word of a hint.
func (t *table) findValues() error {
	if t.has(Index) {
		t.left = 1
	}
	var above row
	maySkip := t.has(Header)
	err := t.eachRow(func(r row) error {
		values := t.values(r)
		numeric := len(values) > 0 && allNumbers(slices.Values(values))
		switch {
		case len(r.cells) == 0:
		case isComment(r.text) || t.isText(r, above):
			above = r
		case t.has(Index) && !t.has(NoHeader) && t.header.line == 0 && !names(above, r) && isPandasHeader(r),
			maySkip && (!numeric || !mayBeHeader(above, r)):
			above, t.header, maySkip = r, r, false
		default:
			if t.first, t.above = r, above; names(above, r) {
				t.header = above
			}
			return errStop
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case t.first.line == 0 && above.line > 0:
		return fmt.Errorf("the file holds no row of numbers: line %d has %.40q", above.line, above.cells[0])
	case t.first.line == 0:
		return errors.New("the file holds no row of numbers")
	case t.has(Header) || t.has(NoHeader):
		return nil
	}
	return t.checkFirstRow()
}

var (
	sentence     = regexp.MustCompile(`\s\pL{3}`)
	endsInNumber = regexp.MustCompile(`\s[+-]?\d+([.,]\d+)?$`)
)

// isText reports whether a row is a title or holds only names.
func (t *table) isText(r, above row) bool {
	// In a single column no other cell shows that "about 0.5", or "about 5" right below a header, is a value.
	if m := endsInNumber.FindStringSubmatch(r.cells[0]); m != nil && t.separator == noSeparator &&
		(m[1] != "" || above.line > 0 && above.line == r.line-1) {
		return false
	}
	if len(r.cells) == 1 && t.separator != noSeparator && sentence.MatchString(r.cells[0]) {
		return true // such as "2024 results"
	}
	return !slices.ContainsFunc(t.values(r), looksLikeValue) && (len(r.cells) > t.left || !looksLikeValue(r.cells[0]))
}

// names reports whether a row of text has a name for each column of r. R gives the column of row names none.
func names(text, r row) bool {
	n, columns := len(text.cells), len(r.cells)
	return n == columns || n > 1 && (n == columns-1 || n == r.written || n > columns && n < r.written)
}

// mayBeHeader reports whether the text above a row of numbers can be the header that a hint speaks of.
// In doubt it is, since the numbers would otherwise be dropped.
func mayBeHeader(text, r row) bool {
	return names(text, r) || (isComment(text.text) || len(text.cells) > 1) && !counts(r.cells)
}

// counts reports whether cells are 0, 1, 2 and so on, which is how pandas names columns that have no names.
func counts(cells []string) bool {
	for i, cell := range cells {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return len(cells) > 0
}

func isPandasHeader(r row) bool { return r.cells[0] == "" && counts(r.cells[1:]) }

// checkFirstRow refuses a first row that may as well be a header as values with a mistake in them.
func (t *table) checkFirstRow() error {
	values := t.values(t.first)
	bad := slices.IndexFunc(values, func(cell string) bool { return !isNumber(cell) })
	if bad < 0 || t.header.line > 0 && slices.ContainsFunc(values, isNumber) {
		return nil
	}
	p := t.first.at(t.left + bad)
	if isPandasHeader(t.first) {
		return p.errorf("an empty cell before 0, 1... is how pandas heads its index column: give the CSV hint %q", Index)
	}
	return fmt.Errorf("%w; if the row is a header or a title, give the CSV hint %q", t.notNumber(p), Header)
}

func (t *table) notNumber(p place) error {
	problem := fmt.Sprintf("%.40q is not a number: write a plain one, or NaN", p.cell)
	if p.cell == "" {
		problem = "the cell is empty: write a number, or NaN"
	}
	if p.column == 1 && len(t.first.cells) > 1 {
		return p.errorf("%s; if the column names the rows, give the CSV hint %q", problem, Index)
	}
	return p.errorf("%s", problem)
}

// eachValueRow visits the rows of values, and refuses any that is not as wide as the first.
func (t *table) eachValueRow(visit func(row) error) error {
	// Spreadsheets pad their end with rows of empty cells. Elsewhere such a row may be one of missing values.
	emptyLine := 0
	return t.eachRow(func(r row) error {
		switch {
		case isComment(r.text) || r.line < t.first.line && (t.header.line == 0 || r.line <= t.header.line):
			return nil
		case len(r.cells) == 0:
			emptyLine = r.line
			return nil
		case r.line < t.first.line:
			return nil
		case emptyLine > 0:
			return fmt.Errorf("line %d: every cell is empty, as in a gap or a row of missing values: "+
				"delete the line, or write NaN in its cells", emptyLine)
		}
		if err := t.checkWidth(r); err != nil {
			return err
		}
		return visit(r)
	})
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
	fix := "give every row the same number"
	if t.separator == ',' && max(have, want) == 2 {
		fix += fmt.Sprintf(", or the CSV hint %q if this is one column", DecimalComma)
	}
	return r.errorf("has %d cells, but line %d has %d: %s", have, t.first.line, want, fix)
}
