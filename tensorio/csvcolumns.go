package tensorio

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/tabletext"
	"github.com/kn/kn/tensor"
)

// A Column is one that [WithNamedColumns] asks for.
type Column struct {
	Name string
	Type dtype.Type
	// MayBeMissing reads an empty cell of floats as NaN. Otherwise an empty cell is an error, except among strings.
	MayBeMissing bool
}

// WithNamedColumns reads CSV by its header, and gives a vector for each of these columns, under its name. The header
// may have them in any order and letter case. Other columns may hold anything.
func WithNamedColumns(columns ...Column) Option {
	columns = slices.Clone(columns)
	return func(s *settings) { s.named = columns }
}

func (s *source) readColumns(text string) ([]entry, error) {
	if err := s.quota.CheckMemory("the longest row", longestRowBytes(text)); err != nil {
		return nil, err
	}
	var names []string
	for _, c := range s.named {
		names = append(names, c.Name)
	}
	header := tabletext.FindHeader(text, names)
	positions, err := tabletext.Positions(header.Cells, names)
	if err != nil {
		return nil, fmt.Errorf("the header %w", err)
	}
	eachCell := func(visit func(column, row int, p tabletext.Place) error) (rows int, err error) {
		for r, err := range header.Rows(strings.NewReader(text), len(text)) {
			if err = cmp.Or(err, r.Fault); err != nil {
				return 0, err
			}
			for column, i := range positions {
				if err := visit(column, rows, r.At(i)); err != nil {
					return 0, err
				}
			}
			rows++
		}
		return rows, nil
	}
	var seen tabletext.Marks
	rows, err := eachCell(func(column, _ int, p tabletext.Place) error {
		p.Cell = tabletext.Tidy(p.Cell)
		switch c := s.named[column]; {
		case c.Type == dtype.String, p.Cell == "" && c.MayBeMissing && c.Type.IsFloat():
		case p.Cell == "":
			return p.Errorf("the cell is empty, and %q cannot be missing", c.Name)
		case !seen.Add(p, header.Separator):
			return p.Errorf("%.40q is not a number, as %q must be", p.Cell, c.Name)
		}
		return nil
	})
	notation, doubt := seen.Settle(s.has(DecimalPoint), s.has(DecimalComma))
	if err = cmp.Or(err, doubt); err != nil {
		return nil, err
	}
	entries := make([]entry, len(s.named))
	for i, c := range s.named {
		if entries[i].name = c.Name; c.Type == dtype.String {
			entries[i].Array, err = s.allocateStrings([]int{rows})
		} else {
			entries[i].Array, err = s.allocate(c.Type, []int{rows})
		}
		if err != nil {
			return nil, err
		}
	}
	_, err = eachCell(func(column, row int, p tabletext.Place) error {
		a := entries[column].Array
		if a.DType == dtype.String {
			a.Strings[row] = strings.Clone(p.Cell) // which would keep its whole row alive
			return nil
		}
		if p.Cell = tabletext.Tidy(p.Cell); p.Cell == "" {
			p.Cell = "nan"
		}
		return notation.Store(p, a, row)
	})
	return entries, err
}

// longestRowBytes is [sheet.rowBytes] for a separator that is not yet known.
func longestRowBytes(text string) (most int64) {
	for _, separator := range ",;\t|" {
		most = max(most, (&sheet{text: text, separator: separator}).rowBytes())
	}
	return most
}

// WriteColumns writes vectors of one length as CSV, under a header of their names. Text that a spreadsheet would take
// for a formula gets an apostrophe before it.
func WriteColumns(w io.Writer, names []string, columns []*tensor.Tensor) error {
	if w == nil || len(names) != len(columns) || len(names) == 0 {
		return errors.New("a table needs a writer, and a name for each of one or more columns")
	}
	arrays := make([]array.Array, len(columns))
	for i, column := range columns {
		var err error
		if arrays[i], err = (*array.Handle)(column).Unwrap(); err != nil {
			return inTensor(names[i], err)
		}
		if len(arrays[i].Dims) != 1 || arrays[i].Len() != arrays[0].Len() {
			return fmt.Errorf("column %.100q is %s, but all must be vectors of one length", names[i], arrays[i].Describe())
		}
	}
	buffered, header := bufio.NewWriter(w), array.OfStrings(names, len(names))
	writeRow := func(cell func(column int) string) bool {
		for i := range arrays {
			put(buffered, strings.Repeat(",", min(i, 1)), cell(i))
		}
		return put(buffered, "\n")
	}
	works := writeRow(func(i int) string { return tabletext.FormatCell(header, i) })
	for row := 0; works && row < arrays[0].Len(); row++ {
		works = writeRow(func(i int) string { return tabletext.FormatCell(arrays[i], row) })
	}
	return buffered.Flush()
}
