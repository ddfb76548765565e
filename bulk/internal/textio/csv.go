package textio

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/kn/kn/bulk/internal/table"
	"github.com/kn/kn/internal/tabletext"
	"github.com/kn/kn/tensorio"
)

// A csvColumn is what has been seen of one.
type csvColumn struct {
	position           int
	isFed, holdsNumber bool // of the model; the second if it takes numbers
	guess              guess
	depths             depths
	marks              tabletext.Marks
	notation           tabletext.Notation
}

// SurveyCSV goes through a CSV file. The result is not complete until [Agree] has had it.
func SurveyCSV(ctx context.Context, path string, layout CSVLayout, choose table.Chooser) (*File, error) {
	f := &File{path: path}
	header, err := f.findHeader(layout)
	if err != nil {
		return nil, err
	}
	f.rows = func(r io.Reader) iter.Seq2[tabletext.Row, error] { return header.Rows(r, longestRow) }
	width := len(header.Cells)
	for width > 0 && strings.TrimSpace(header.Cells[width-1]) == "" { // a spreadsheet's padding
		width--
	}
	var named []table.Column
	columns := make([]*csvColumn, len(header.Cells))
	for i, name := range header.Cells {
		if f.names = append(f.names, strings.TrimSpace(name)); f.names[i] == "" {
			f.names[i] = fmt.Sprint("Unnamed: ", i) // as pandas has it
		}
		columns[i] = &csvColumn{position: i, depths: depths{}}
		if i < width {
			named = append(named, table.Column{Name: f.names[i]})
		}
	}
	if f.choice, err = choose(named); err != nil {
		return nil, err
	}
	kept, fed := table.Pick(columns, f.choice.Kept), table.Pick(columns, f.choice.Fed)
	for i, c := range fed {
		c.isFed, c.holdsNumber = true, !f.choice.TakesText[i]
	}
	chosen := slices.DeleteFunc(slices.Clone(columns), func(c *csvColumn) bool { return !c.isFed && !slices.Contains(kept, c) })

	var marks tabletext.Marks // of the numbers that are fed, which must agree
	err = f.survey(ctx, func(r tabletext.Row) {
		for _, c := range chosen {
			c.add(r.At(c.position), header.Separator, &marks)
		}
	})
	notation, doubt := marks.Settle(layout.has(tensorio.DecimalPoint), layout.has(tensorio.DecimalComma))
	if err = errors.Join(err, doubt); err != nil {
		return nil, err
	}
	for _, c := range chosen {
		c.settle(notation)
	}
	var seen []depths
	for _, c := range fed {
		seen = append(seen, c.depths)
	}
	for _, c := range kept {
		f.kept = append(f.kept, &c.guess)
	}
	f.describe(seen)
	f.split = func(r tabletext.Row, keptValues, fedValues []value) error {
		for i, c := range fed {
			fedValues[i] = c.value(r.At(c.position).Cell)
		}
		for i, c := range kept {
			if k := slices.Index(fed, c); k >= 0 {
				keptValues[i] = fedValues[k]
			} else {
				keptValues[i] = c.value(r.At(c.position).Cell)
			}
		}
		return nil
	}
	return f, nil
}

// add notes a cell. One that is fed, and is no number where it must be, has no say in the type: its row is bad.
func (c *csvColumn) add(p tabletext.Place, separator rune, fed *tabletext.Marks) {
	if c.isFed && !c.holdsNumber || !c.isFed && c.guess.kinds&text != 0 {
		c.guess.kinds |= text
		return
	}
	p.Cell = tabletext.Tidy(p.Cell)
	switch {
	case p.Cell == "":
	case c.holdsNumber && p.Cell[0] == '[':
		if v, err := parseValue(p.Cell); err == nil {
			c.guess.add(v)
			c.depths.add(v)
		}
	case c.holdsNumber:
		if fed.Add(p, separator) {
			c.guess.kinds |= cellKind(p.Cell)
			c.depths[0]++
		}
	case isCode(p.Cell) || !c.marks.Add(p, separator):
		c.guess.kinds |= text
	default:
		c.guess.kinds |= cellKind(p.Cell)
	}
}

// cellKind sorts a cell that is a number in some notation.
func cellKind(cell string) kind {
	n, isPlain := tabletext.Parse(cell)
	if isPlain && n.IsBool() {
		return truth
	}
	return numberKind(cell, isPlain && n.IsInteger())
}

// isCode reports whether a cell would lose something as a number, as 007, +4420 and 110 00 would.
func isCode(cell string) bool {
	const longestFloat = len("-1.2345678901234567e-308")
	isPadded := len(cell) > 1 && cell[0] == '0' && '0' <= cell[1] && cell[1] <= '9'
	return isPadded || cell[0] == '+' || len(cell) > longestFloat || strings.Contains(cell, " ") ||
		strings.Count(cell, ".") > 1 && !strings.Contains(cell, ",")
}

// settle gives a column its notation. One that is only kept stays text if its numbers could be read in two ways.
func (c *csvColumn) settle(fed tabletext.Notation) {
	if c.notation = fed; c.isFed {
		return
	}
	switch own, err := c.marks.Settle(false, false); {
	case errors.Is(err, tabletext.ErrNeedsHint) && fed == tabletext.Comma:
	case err != nil:
		c.guess.kinds |= text
	default:
		c.notation = own
	}
}

func (c *csvColumn) value(cell string) value {
	asText := value{kind: text, text: cell, written: cell}
	if c.guess.kinds&text != 0 {
		return asText
	}
	if cell = tabletext.Tidy(cell); cell == "" {
		return value{}
	} else if cell[0] == '[' {
		if v, err := parseValue(cell); err == nil {
			return v
		}
	} else if n, ok := c.notation.Parse(cell); ok {
		return value{kind: fraction, text: n.Text(), written: cell} // which sort of number no longer matters
	}
	asText.kind = misfit
	return asText
}
