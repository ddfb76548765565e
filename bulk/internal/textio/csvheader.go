package textio

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kn/kn/internal/tabletext"
	"github.com/kn/kn/tensorio"
)

// CSVLayout is what is known of a CSV file beforehand.
type CSVLayout struct {
	// Names are those to find the header by. Where it lacks them, it is the first row with Width cells or more.
	Names []string
	Width int
	Hints []tensorio.Hint
}

func (l CSVLayout) has(hint tensorio.Hint) bool { return slices.Contains(l.Hints, hint) }

func (f *File) findHeader(layout CSVLayout) (tabletext.Header, error) {
	const enough = 4 << 20
	contents, file, err := f.open()
	if err != nil {
		return tabletext.Header{}, err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(contents, enough))
	if err != nil {
		return tabletext.Header{}, err
	} else if strings.TrimSpace(string(start)) == "" {
		return tabletext.Header{}, errors.New("it is empty, without even a header")
	}
	return layout.header(string(start))
}

func isNumber(cell string) bool { return tabletext.IsNumber(tabletext.Tidy(cell)) }

func filled(cells []string) []string {
	return slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return strings.TrimSpace(cell) == "" })
}

// header finds the header in the start of a file. If there is none, it makes up one, on the line before the values.
func (l CSVLayout) header(start string) (tabletext.Header, error) {
	h := tabletext.FindHeader(start, l.Names)
	if l.Width == 0 {
		return h, nil
	}
	_, err := tabletext.Positions(h.Cells, l.Names)
	hasNames := err == nil
	// A comma comes last, since it may be within numbers.
	for wide := range tabletext.Candidates(start, ";\t|,") {
		if len(filled(wide.Cells)) >= max(l.Width, 2) {
			if !hasNames || wide.Line < h.Line { // a name below that is a value
				h, hasNames = wide, false
			}
			break
		}
	}
	named := h.Cells
	if len(named) > 1 && named[0] == "" {
		named = named[1:] // the index of pandas
	}
	switch {
	case hasNames, l.has(tensorio.Header), !l.has(tensorio.NoHeader) && !slices.ContainsFunc(named, isNumber):
		return h, nil
	case l.has(tensorio.NoHeader) || !tabletext.Counts(named):
		return headerless(start, h), nil
	case len(named) < len(h.Cells):
		return h, nil
	}
	return h, fmt.Errorf("line %d may be values, or the header that pandas writes: %w %q or %q",
		h.Line, tensorio.ErrNeedsHint, tensorio.Header, tensorio.NoHeader)
}

// headerless starts at a whole row of values, or at an earlier one that has a number and so is no title.
func headerless(start string, whole tabletext.Header) tabletext.Header {
	first := whole.Line
	for row := range tabletext.Candidates(start, string(whole.Separator)) {
		if slices.ContainsFunc(row.Cells, isNumber) {
			first = min(first, row.Line)
		}
	}
	return tabletext.Header{Separator: whole.Separator, Line: first - 1, Cells: numbered(len(whole.Cells))}
}

func numbered(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("column_", i+1))
	}
	return names
}
