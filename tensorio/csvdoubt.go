package tensorio

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kn/kn/internal/tabletext"
)

// signs are what the rows of values show of other ways to read a table.
type signs struct {
	rows, fractionalRows int
	// Each of these holds for every row so far.
	fromZero, fromOne, named bool // of the first column
	oneNumber, grouped       bool // like 1,5 and like 1,234,567
	paddedGroup              bool // some cell is like the 050 of 1,050
}

var (
	paddedGroup           = regexp.MustCompile(`^0\d\d`)
	listWithDecimalCommas = regexp.MustCompile(`^[+-]?\d+,\d+(, [+-]?\d+(,\d+)?)+\n`)
	indexName             = regexp.MustCompile(`^(?i:unnamed: 0|#|index|id|row)$`)
)

func (t *table) noteSigns(r row) {
	t.fromZero = t.fromZero && r.cells[0] == strconv.Itoa(t.rows)
	t.fromOne = t.fromOne && r.cells[0] == strconv.Itoa(t.rows+1)
	t.named = t.named && !tabletext.IsNumber(r.cells[0])
	t.oneNumber = t.oneNumber && r.written == 2 && r.isTight() && t.mayJoin(r.cells[0]+","+r.cells[1])
	t.grouped = t.grouped && tabletext.IsGrouped(strings.TrimSpace(r.text))
	t.paddedGroup = t.grouped && (t.paddedGroup || slices.ContainsFunc(r.cells[1:], paddedGroup.MatchString))
	if slices.ContainsFunc(t.values(r), func(cell string) bool { return strings.ContainsAny(cell, ".,e") }) {
		t.fractionalRows++
	}
	t.rows++
}

// mayJoin reports whether two cells and the comma between them are a number. Integers have no decimal comma.
func (t *table) mayJoin(cells string) bool {
	_, grouped := tabletext.Point.Parse(cells)
	wanted := t.typeFor("")
	return grouped || (wanted == 0 || wanted.IsFloat()) && tabletext.IsNumber(cells)
}

// checkSplitNumbers refuses a table whose separator may also stand within numbers.
func (t *table) checkSplitNumbers() error {
	columns, names := t.columns(), len(t.above.cells)
	fewerNames := t.above.isTight() && names < columns && !t.has(NoIndex)
	thousands := columns > 1 && t.grouped && (t.paddedGroup || names == 1 && !isComment(t.above.text))
	switch {
	case t.declared || t.has(DecimalPoint) || t.left > 0 || columns == t.wantedColumns:
	case t.oneNumber && len(t.header.cells) != 2:
		return t.first.errorf("may be one number or two: %w %q for one, or %q for two",
			ErrNeedsHint, DecimalComma, DecimalPoint)
	case fewerNames || thousands || listWithDecimalCommas.MatchString(t.first.text):
		return t.first.errorf("has %d cells, but some may be parts of one number: put quotes around such numbers, "+
			"or %w %q if there are none", columns, ErrNeedsHint, DecimalPoint)
	}
	return nil
}

// index reports whether the first column looks like an index, and whether the header also leaves it without a name,
// as pandas and R do. Here and in settleCountingRow, a space after a comma rules pandas out.
func (t *table) index() (likely, nameless bool) {
	switch counting := t.fromZero || t.fromOne; {
	case len(t.first.cells) == 1:
		return false, false
	case t.header.line == 0:
		return t.fromZero && t.rows > 1 && !t.first.isSpaced(), false
	case len(t.header.cells) < len(t.first.cells):
		return counting, counting
	default:
		nameless = t.header.cells[0] == ""
		return nameless || counting && indexName.MatchString(t.header.cells[0]), nameless
	}
}

// checkIndex does not let a nameless index make up for a column that the file lacks.
func (t *table) checkIndex() error {
	likely, nameless := t.index()
	if !likely || t.left > 0 || t.has(NoIndex) || !nameless && t.columns() == t.wantedColumns {
		return nil
	}
	return t.first.at(0).Errorf("%.40q may be a value, or the start of an index column as pandas writes one: %w %q or %q",
		t.first.cells[0], ErrNeedsHint, Index, NoIndex)
}

// settleCountingRow decides whether a first row such as 0,1,2 is the header that pandas writes, which gives every
// float a point or an exponent. A 0 that stands alone, or that starts a count down the column, is too weak a sign.
func (t *table) settleCountingRow() error {
	allFractional := t.fractionalRows == t.rows-1
	switch {
	case t.header.line > 0 || t.has(NoHeader) || t.first.isSpaced() || !tabletext.Counts(t.values(t.first)):
	case t.fractionalRows == 0 || t.columns() == 1 && !allFractional:
	case allFractional && t.columns() > 1 && t.left == 0 && !t.fromZero:
		t.header, t.rows = t.first, t.rows-1
	default:
		return t.first.errorf("may be values, or the header that pandas writes: %w %q or %q", ErrNeedsHint, Header, NoHeader)
	}
	return nil
}
