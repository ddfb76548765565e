package tabletext

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
)

// A Row is one of those below a header.
type Row struct {
	Line  int
	Cells []string
	Text  string // as it was written
	// Fault says why the cells cannot be used. The rows after this one are not affected.
	Fault error
}

// At returns a cell, which is empty if the row ends before it.
func (r Row) At(i int) Place {
	if i >= len(r.Cells) {
		return Place{r.Line, i + 1, ""}
	}
	return Place{r.Line, i + 1, r.Cells[i]}
}

// Rows reads the text in which the header was found, from its start. It leaves out the rows of empty cells with which
// spreadsheets pad their end. An error ends the rows, as does one that is far over the longest, in bytes.
func (h Header) Rows(text io.Reader, longest int) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		seen := &recorder{from: text, longest: longest}
		reader, width := h.reader(seen), len(h.Cells)
		var blank []int // the lines of empty rows since the last other one
		for r := (Row{Line: h.Line}); ; {
			cells, err := reader.Read()
			r = Row{Line: r.Line, Cells: cells, Text: seen.take(reader.InputOffset())}
			bad, isBad := errors.AsType[*csv.ParseError](err)
			switch {
			case errors.Is(err, io.EOF):
				return
			case isBad && bad.StartLine < h.Line: // a title
				continue
			case isBad:
				r.Line, r.Cells = bad.StartLine, nil
				r.Fault = fmt.Errorf("%w: put quotes around a whole cell, and double those within it", err)
				if bad.Line > bad.StartLine { // a quote that is never closed has taken in other rows
					yield(Row{}, r.Fault)
					return
				}
			case err != nil:
				yield(Row{}, fmt.Errorf("after line %d: %w", r.Line, err))
				return
			default:
				r.Line, _ = reader.FieldPos(0)
				trimUnquoted(cells, r.Text)
			}
			switch {
			case r.Fault != nil:
			case r.Line <= h.Line:
				continue
			case !hasText(cells):
				if len(cells) >= width { // or it is a line of spaces
					blank = append(blank, r.Line)
				}
				continue
			case len(cells) < width && hasText(h.Cells[len(cells):]) || len(cells) > width && hasText(cells[width:]):
				r.Fault = fmt.Errorf("line %d has %d cells, but the header has %d", r.Line, len(cells), width)
			}
			for ; len(blank) > 0; blank = blank[1:] {
				if !yield(Row{Line: blank[0]}, nil) {
					return
				}
			}
			if !yield(r, nil) {
				return
			}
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

// A recorder keeps what has been read from it until that is taken, since package csv does not give a row's text.
type recorder struct {
	from    io.Reader
	longest int
	kept    []byte
	offset  int64 // of kept
}

func (r *recorder) Read(p []byte) (int, error) {
	if len(r.kept) > r.longest {
		return 0, fmt.Errorf("a row is over %d bytes long, or a quote is never closed", r.longest)
	}
	n, err := r.from.Read(p)
	r.kept = append(r.kept, p[:n]...)
	return n, err
}

func (r *recorder) take(end int64) string {
	text := string(r.kept[:end-r.offset])
	r.kept, r.offset = r.kept[len(text):], end
	return text
}
