package tensorio

import (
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

// notationEvidence keeps the first cell of each sort that bears on the notation of a file.
type notationEvidence struct {
	point, comma                 place // numbers in only that notation
	doubtfulPoint, doubtfulComma place // like 1.234, and like 1,234
}

func (e *notationEvidence) add(p place) {
	hasComma := strings.Contains(p.cell, ",")
	if !hasComma && (e.point.line > 0 || !strings.Contains(p.cell, ".")) {
		return
	}
	_, asPoint := pointNotation.parse(p.cell)
	_, asComma := commaNotation.parse(p.cell)
	var first *place
	switch {
	case asPoint && !asComma:
		first = &e.point
	case asComma && !asPoint:
		first = &e.comma
	case asPoint && hasComma:
		first = &e.doubtfulComma
	case asPoint:
		first = &e.doubtfulPoint
	default:
		return
	}
	if first.line == 0 {
		*first = p
	}
}

// verdict takes 1.234 at face value unless semicolons separate the cells, as they do where a point groups thousands.
func (e *notationEvidence) verdict(separator rune) (notation, error) {
	doubt := e.doubtfulComma
	if doubt.line == 0 && separator == ';' {
		doubt = e.doubtfulPoint
	}
	switch {
	case e.point.line > 0 && e.comma.line > 0:
		return notation{}, e.comma.errorf("%.40q and %.40q on line %d differ in their decimal mark: keep to one",
			e.comma.cell, e.point.cell, e.point.line)
	case e.comma.line > 0:
		return commaNotation, nil
	case e.point.line == 0 && doubt.line > 0:
		return notation{}, doubt.errorf("%q may have decimals or thousands: %s",
			doubt.cell, giveHint(DecimalComma, DecimalPoint))
	}
	return pointNotation, nil
}

func giveHint(one, other Hint) string { return fmt.Sprintf("give the CSV hint %q or %q", one, other) }
