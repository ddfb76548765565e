package tensorio

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/tabletext"
	"github.com/kn/kn/limits"
)

// An Option changes how tensors are read. A nil Option is ignored.
type Option func(*settings)

type settings struct {
	limits        limits.Set
	defaultType   dtype.Type
	types         map[string]dtype.Type
	hints         []Hint
	wantedColumns int
	named         []Column
}

// WithLimits bounds the size of the file, the memory that its tensors take together, and their rank.
func WithLimits(set limits.Set) Option { return func(s *settings) { s.limits = set } }

// WithType sets the element type that JSON and CSV are read as; the other formats store their own. A number is
// rounded to the nearest value of a float type. Any other value that the type cannot hold exactly is an error.
// Strings are read only if their type is asked for: from JSON, or from CSV with [WithNamedColumns].
// By default a tensor is bool, i64, u64 or f64: the first that suits the way in which all its values are written.
func WithType(t dtype.Type) Option { return func(s *settings) { s.defaultType = t } }

// WithTypes is like [WithType] for the tensors with the given names, and takes precedence over it.
func WithTypes(types map[string]dtype.Type) Option {
	types = maps.Clone(types)
	return func(s *settings) { s.types = types }
}

// A Hint settles something that a CSV file can leave in doubt.
type Hint string

// ErrNeedsHint is in the error for a CSV file that a [Hint] may make readable. The message names the hints that help.
var ErrNeedsHint = tabletext.ErrNeedsHint

// The hints, in pairs of opposites.
const (
	Header       Hint = "header"        // the table has a header, even if that holds numbers
	NoHeader     Hint = "no-header"     // the first row with a number in it holds values
	Index        Hint = "index"         // the first column names the rows
	NoIndex      Hint = "no-index"      // every column holds values
	DecimalComma Hint = "decimal-comma" // 1,234 is between 1 and 2, and 1.234 is over a thousand
	DecimalPoint Hint = "decimal-point" // 1.234 is between 1 and 2, and a comma is never a decimal mark
)

var hintPairs = [][]Hint{{Header, NoHeader}, {Index, NoIndex}, {DecimalComma, DecimalPoint}}

// WithCSV adds hints on how to read CSV.
func WithCSV(hints ...Hint) Option {
	hints = slices.Clone(hints)
	return func(s *settings) { s.hints = append(s.hints, hints...) }
}

// WithColumns says how many columns of values a CSV file is expected to have, or 0 if that is not known. This settles
// whether 1,5 is one number or two, and whether the first column is an index. It changes nothing for a file that
// leaves no doubt, even if that has another number of columns.
func WithColumns(n int) Option { return func(s *settings) { s.wantedColumns = n } }

func newSettings(options []Option) (*settings, error) {
	s := &settings{}
	for _, option := range options {
		if option != nil {
			option(s)
		}
	}
	for _, t := range append(slices.Collect(maps.Values(s.types)), s.defaultType) {
		if t != 0 && !t.Valid() {
			return nil, fmt.Errorf("%v is not an element type", t)
		}
	}
	for _, c := range s.named {
		if !c.Type.Valid() {
			return nil, fmt.Errorf("%v, of column %q, is not an element type", c.Type, c.Name)
		}
	}
	if s.wantedColumns < 0 {
		return nil, fmt.Errorf("the number of columns is %d, but cannot be negative", s.wantedColumns)
	}
	for _, hint := range s.hints {
		if known := slices.Concat(hintPairs...); !slices.Contains(known, hint) {
			return nil, fmt.Errorf("the CSV hint %q is not one of %v", hint, known)
		}
	}
	for _, pair := range hintPairs {
		if s.has(pair[0]) && s.has(pair[1]) {
			return nil, fmt.Errorf("the CSV hints %q and %q contradict each other", pair[0], pair[1])
		}
	}
	return s, nil
}

func (s *settings) has(hint Hint) bool { return slices.Contains(s.hints, hint) }

// typeFor returns 0 if the values decide.
func (s *settings) typeFor(name string) dtype.Type {
	if t := s.types[name]; t != 0 {
		return t
	}
	return s.defaultType
}
