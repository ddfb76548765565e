package tabletext

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/kn/kn/internal/core/array"
)

// A Notation is one of the two ways to mark decimals and to group thousands.
type Notation struct {
	mark    string
	grouped *regexp.Regexp
}

var (
	Point = Notation{".", regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([,'’\p{Zs}]\d{3})+(\.\d*)?$`)}
	Comma = Notation{",", regexp.MustCompile(`^[+-]?[1-9]\d{0,2}([.'’\p{Zs}]\d{3})+(,\d*)?$`)}
)

func (n Notation) Parse(cell string) (Number, bool) {
	if n.mark == "." || !strings.Contains(cell, ".") {
		if value, ok := Parse(strings.Replace(cell, n.mark, ".", 1)); ok {
			return value, true
		}
	}
	if !n.grouped.MatchString(cell) {
		return Number{}, false
	}
	return Parse(strings.Map(func(r rune) rune {
		switch {
		case string(r) == n.mark:
			return '.'
		case r == '-' || unicode.IsDigit(r):
			return r
		}
		return -1
	}, cell))
}

// IsNumber reports whether a cell is a number in some notation.
func IsNumber(cell string) bool {
	_, ok := Point.Parse(cell)
	if !ok {
		_, ok = Comma.Parse(cell)
	}
	return ok
}

func IsGrouped(text string) bool {
	return Point.grouped.MatchString(text) || Comma.grouped.MatchString(text)
}

// failedValue matches a number with something around it, a mark for a missing one, and a spreadsheet's errors.
var failedValue = regexp.MustCompile(
	`^(?:[^\pL\pN]*\pN.*|(?i:n/?a|<na>|null|none|nil|missing)|[-–?.]|#N/A|#NV|#[A-Z/0]+[!?]|Err:\d+)$`)

// LooksLikeValue reports whether a cell is a number, or was meant as one, like 5%, $3 and N/A. It is then no name.
func LooksLikeValue(cell string) bool { return IsNumber(cell) || failedValue.MatchString(cell) }

// A Place is a cell and where it is.
type Place struct {
	Line, Column int
	Cell         string
}

func (p Place) Errorf(format string, args ...any) error {
	return fmt.Errorf("line %d, column %d: %w", p.Line, p.Column, fmt.Errorf(format, args...))
}

// Marks keeps the first cell of each sort that bears on the notation of a file.
type Marks struct {
	point, comma Place // numbers in only that notation
	doubtful     Place // a number in both, with two values
}

// Add reports whether the cell is a number. It takes 1.234 at face value unless semicolons separate the cells, as they
// do where a point groups thousands.
func (m *Marks) Add(p Place, separator rune) bool {
	_, asPoint := Point.Parse(p.Cell)
	hasComma := strings.Contains(p.Cell, ",")
	if asPoint && !hasComma && (m.point.Line > 0 || !strings.Contains(p.Cell, ".")) {
		return true
	}
	switch _, asComma := Comma.Parse(p.Cell); {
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

// Store sets element i of a new array to the number in a cell.
func (n Notation) Store(p Place, a array.Array, i int) error {
	return n.Visit(p, func(value Number) error { return value.Store(a, i) })
}

func (n Notation) Visit(p Place, use func(Number) error) error {
	value, ok := n.Parse(p.Cell)
	if !ok {
		return p.Errorf("%.40q is not a number with the decimal mark %q", p.Cell, n.mark)
	}
	if err := use(value); err != nil {
		return p.Errorf("%w", err)
	}
	return nil
}

// ErrNeedsHint is in the error for a table that a hint may make readable.
var ErrNeedsHint = errors.New("give the CSV hint")

// The hints that settle the decimal mark.
const (
	DecimalComma = "decimal-comma"
	DecimalPoint = "decimal-point"
)

// Settle returns the notation that the hints name, or else the one that the cells have shown.
func (m *Marks) Settle(hintsPoint, hintsComma bool) (Notation, error) {
	switch {
	case hintsPoint:
	case hintsComma || m.comma.Line > 0 && m.point.Line == 0:
		return Comma, nil
	case m.comma.Line > 0:
		return Point, m.comma.Errorf("%.40q and %.40q on line %d differ in their decimal mark: keep to one",
			m.comma.Cell, m.point.Cell, m.point.Line)
	case m.doubtful.Line > 0 && m.point.Line == 0:
		return Point, m.doubtful.Errorf("%q may have decimals or thousands: %w %q or %q",
			m.doubtful.Cell, ErrNeedsHint, DecimalComma, DecimalPoint)
	}
	return Point, nil
}

// Tidy returns a cell that is to be a number without spaces, and with a plain minus sign for that of typeset tables.
func Tidy(cell string) string { return strings.ReplaceAll(strings.TrimSpace(cell), "\u2212", "-") }
