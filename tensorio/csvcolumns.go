package tensorio

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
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

// A headedSheet is text with a header.
type headedSheet struct {
	text      string
	separator rune
	header    row
	places    []int // of the columns that are wanted, or -1
}

func (h *headedSheet) reader() *csv.Reader {
	reader := csv.NewReader(strings.NewReader(h.text))
	reader.Comma, reader.FieldsPerRecord, reader.ReuseRecord = h.separator, -1, true
	reader.TrimLeadingSpace = !unicode.IsSpace(h.separator) // it would take an empty cell's tab for a space
	return reader
}

func (h *headedSheet) found() (count int) {
	for _, place := range h.places {
		count += min(place+1, 1)
	}
	return count
}

// findHeader takes, of the first rows and the usual separators, that with most of the names, and then the most cells.
func findHeader(text string, columns []Column) (*headedSheet, error) {
	const mostTitles = 20
	separators, best := ",;\t|", &headedSheet{}
	if m := separatorLine.FindStringSubmatch(text); m != nil {
		separators = m[1]
	}
	for _, separator := range separators {
		reader := (&headedSheet{text: text, separator: separator}).reader()
		reader.LazyQuotes = true
		for range mostTitles {
			cells, err := reader.Read()
			if err != nil {
				break
			}
			h := &headedSheet{text: text, separator: separator, header: row{cells: slices.Clone(cells)}}
			h.header.line, _ = reader.FieldPos(0)
			for _, c := range columns {
				h.places = append(h.places, append(matching(cells, c.Name), -1)[0])
			}
			isWider := h.header.line == best.header.line && len(cells) > len(best.header.cells)
			if best.places == nil || h.found() > best.found() || h.found() == best.found() && isWider {
				best = h
			}
		}
	}
	for _, c := range columns {
		if count := len(matching(best.header.cells, c.Name)); count != 1 {
			return nil, fmt.Errorf("the header must have one column named %q, but has %d: its names are %s",
				c.Name, count, someOf(best.header.cells))
		}
	}
	return best, nil
}

// matching returns the cells that have a name: in its own letter case, or else in any.
func matching(cells []string, name string) []int {
	var exact, folded []int
	for i, cell := range cells {
		if cell = strings.Trim(cell, ` "`); cell == name {
			exact = append(exact, i)
		} else if strings.EqualFold(cell, name) {
			folded = append(folded, i)
		}
	}
	if exact != nil {
		return exact
	}
	return folded
}

// eachCell visits the wanted cells. It leaves out the rows of empty cells with which spreadsheets pad their end.
func (h *headedSheet) eachCell(visit func(column, row int, p place) error) (rows int, err error) {
	reader, isBlank := h.reader(), func(cell string) bool { return strings.TrimSpace(cell) == "" }
	var blank []int // the lines of such rows since the last other one
	take := func(line int, cells []string) error {
		for column, i := range h.places {
			if err := visit(column, rows, row{line: line, cells: cells}.at(i)); err != nil {
				return err
			}
		}
		rows++
		return nil
	}
	for {
		start := reader.InputOffset()
		cells, err := reader.Read()
		bad, isBad := errors.AsType[*csv.ParseError](err)
		switch {
		case errors.Is(err, io.EOF):
			return rows, nil
		case isBad && bad.StartLine < h.header.line: // a title
			continue
		case err != nil:
			return 0, fmt.Errorf("%w: put quotes around a whole cell, and double those within it", err)
		}
		line, _ := reader.FieldPos(0)
		width := len(h.header.cells)
		trimUnquoted(cells, h.text[start:reader.InputOffset()])
		switch hasText := func(cells []string) bool { return !isBlank(strings.Join(cells, "")) }; {
		case line <= h.header.line:
			continue
		case !hasText(cells):
			if blank = append(blank, line); len(cells) < width {
				blank = blank[:len(blank)-1] // a line of spaces
			}
			continue
		case len(cells) < width && hasText(h.header.cells[len(cells):]) || len(cells) > width && hasText(cells[width:]):
			return 0, fmt.Errorf("line %d has %d cells, but the header has %d", line, len(cells), width)
		}
		for ; len(blank) > 0 && err == nil; blank = blank[1:] {
			err = take(blank[0], nil)
		}
		if err = cmp.Or(err, take(line, cells)); err != nil {
			return 0, err
		}
	}
}

// trimUnquoted takes the spaces from around each cell that a row's text does not have in quotes.
func trimUnquoted(cells []string, text string) {
	for i, cell := range cells {
		trimmed := strings.TrimSpace(cell)
		if trimmed != cell && !strings.Contains(text, `"`+strings.ReplaceAll(cell, `"`, `""`)+`"`) {
			cells[i] = trimmed
		}
	}
}

func (s *source) readColumns(text string) ([]entry, error) {
	if err := s.quota.CheckMemory("the longest row", longestRowBytes(text)); err != nil {
		return nil, err
	}
	h, err := findHeader(text, s.named)
	if err != nil {
		return nil, err
	}
	var seen marks
	asNumber := func(p place) place {
		p.cell = strings.ReplaceAll(strings.TrimSpace(p.cell), "\u2212", "-")
		return p
	}
	rows, err := h.eachCell(func(column, _ int, p place) error {
		switch c, p := s.named[column], asNumber(p); {
		case c.Type == dtype.String, p.cell == "" && c.MayBeMissing && c.Type.IsFloat():
		case p.cell == "":
			return p.errorf("the cell is empty, and %q cannot be missing", c.Name)
		case !seen.add(p, h.separator):
			return p.errorf("%.40q is not a number, as %q must be", p.cell, c.Name)
		}
		return nil
	})
	t := &table{source: s}
	if err = cmp.Or(err, t.settleNotation(seen)); err != nil {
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
	_, err = h.eachCell(func(column, row int, p place) error {
		a := entries[column].Array
		if a.DType == dtype.String {
			a.Strings[row] = strings.Clone(p.cell) // which would keep its whole row alive
			return nil
		}
		if p = asNumber(p); p.cell == "" {
			p.cell = "nan"
		}
		return t.notation.store(p, a, row)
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
	works := writeRow(func(i int) string { return formatCell(header, i) })
	for row := 0; works && row < arrays[0].Len(); row++ {
		works = writeRow(func(i int) string { return formatCell(arrays[i], row) })
	}
	return buffered.Flush()
}
