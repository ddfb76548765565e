package tensorio

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// A notation is one of the two ways to mark decimals and to group thousands.
type notation struct {
	mark    string
	grouped *regexp.Regexp
}

var (
	pointNotation = notation{".", regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([,'’\p{Zs}]\d{3})+(\.\d*)?$`)}
	commaNotation = notation{",", regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([.'’\p{Zs}]\d{3})+(,\d*)?$`)}
)

func (n notation) parse(cell string) (number, bool) {
	if n.mark == "." || !strings.Contains(cell, ".") {
		if value, ok := parseNumber(strings.Replace(cell, n.mark, ".", 1)); ok {
			return value, true
		}
	}
	if !n.grouped.MatchString(cell) {
		return number{}, false
	}
	return parseNumber(strings.Map(func(r rune) rune {
		switch {
		case string(r) == n.mark:
			return '.'
		case r == '-' || unicode.IsDigit(r):
			return r
		}
		return -1
	}, cell))
}

// isNumber reports whether a cell is a number in some notation.
func isNumber(cell string) bool {
	_, ok := pointNotation.parse(cell)
	if !ok {
		_, ok = commaNotation.parse(cell)
	}
	return ok
}

func isGrouped(text string) bool {
	return pointNotation.grouped.MatchString(text) || commaNotation.grouped.MatchString(text)
}

// failedValue matches a number with something around it, a mark for a missing one, and a spreadsheet's errors.
var failedValue = regexp.MustCompile(
	`^(?:[^\pL\pN]*\pN.*|(?i:n/?a|<na>|null|none|nil|missing)|[-–?.]|#N/A|#NV|#[A-Z/0]+[!?]|Err:\d+)$`)

// looksLikeValue reports whether a cell is a number, or was meant as one, like 5%, $3 and N/A. It is then no name.
func looksLikeValue(cell string) bool { return isNumber(cell) || failedValue.MatchString(cell) }

// isComment wants a space after the #, because #N/A and #1 start rows of values.
func isComment(line string) bool {
	return strings.HasPrefix(line, "# ") || strings.HasPrefix(line, "#\n")
}

// A place is a cell and where it is.
type place struct {
	line, column int
	cell         string
}

func (p place) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d, column %d: %w", p.line, p.column, fmt.Errorf(format, args...))
}

// marks keeps the first cell of each sort that bears on the notation of a file.
type marks struct {
	point, comma place // numbers in only that notation
	doubtful     place // a number in both, with two values
}

// add reports whether the cell is a number. It takes 1.234 at face value unless semicolons separate the cells, as they
// do where a point groups thousands.
func (m *marks) add(p place, separator rune) bool {
	_, asPoint := pointNotation.parse(p.cell)
	hasComma := strings.Contains(p.cell, ",")
	if asPoint && !hasComma && (m.point.line > 0 || !strings.Contains(p.cell, ".")) {
		return true
	}
	switch _, asComma := commaNotation.parse(p.cell); {
	case !asPoint && !asComma:
		return false
	case !asComma:
		m.point = cmp.Or(m.point, p)
	case !asPoint:
		m.comma = cmp.Or(m.comma, p)
	case hasComma || separator == ';':
		m.doubtful = cmp.Or(m.doubtful, p)
	}
	return true
}

func (t *table) settleNotation(m marks) error {
	t.notation = pointNotation
	switch {
	case t.has(DecimalPoint):
	case t.has(DecimalComma) || m.comma.line > 0 && m.point.line == 0:
		t.notation = commaNotation
	case m.comma.line > 0:
		return m.comma.errorf("%.40q and %.40q on line %d differ in their decimal mark: keep to one",
			m.comma.cell, m.point.cell, m.point.line)
	case m.doubtful.line > 0 && m.point.line == 0:
		return m.doubtful.errorf("%q may have decimals or thousands: %w %q or %q",
			m.doubtful.cell, ErrNeedsHint, DecimalComma, DecimalPoint)
	}
	return nil
}
