package tabletext

import (
	"encoding/csv"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// SeparatorLine matches the first line with which Excel is told the separator.
var SeparatorLine = regexp.MustCompile(`^"?(?i:sep)=(.)"?[,;\t ]*(?:\n|$)`)

// A Header is the row that names a table's columns.
type Header struct {
	Separator rune
	Line      int // on which it starts
	Cells     []string
}

func (h Header) reader(r io.Reader) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord = h.Separator, -1
	reader.TrimLeadingSpace = !unicode.IsSpace(h.Separator) // it would take an empty cell's tab for a space
	return reader
}

// Candidates yields the first rows of text, as each of the separators would split them, or as the one that it names.
func Candidates(text, separators string) iter.Seq[Header] {
	const mostTitles = 20
	if m := SeparatorLine.FindStringSubmatch(text); m != nil {
		separators = m[1]
	}
	return func(yield func(Header) bool) {
		for _, separator := range separators {
			reader := Header{Separator: separator}.reader(strings.NewReader(text))
			reader.LazyQuotes = true
			for range mostTitles {
				cells, err := reader.Read()
				if err != nil {
					break
				}
				if line, _ := reader.FieldPos(0); !yield(Header{separator, line, cells}) {
					return
				}
			}
		}
	}
}

// FindHeader takes, of the first rows and the usual separators, that with most of the names, and then the most cells.
func FindHeader(text string, names []string) (best Header) {
	most := -1
	for h := range Candidates(text, ",;\t|") {
		found := 0
		for _, name := range names {
			found += min(len(Matching(h.Cells, name)), 1)
		}
		if found > most || found == most && h.Line == best.Line && len(h.Cells) > len(best.Cells) {
			best, most = h, found
		}
	}
	return best
}

// Matching returns the columns that have a name: in its own letter case, or else in any.
func Matching(columns []string, name string) []int {
	var exact, folded []int
	for i, column := range columns {
		if trimmed := strings.Trim(column, ` "`); trimmed == name || column == name {
			exact = append(exact, i)
		} else if strings.EqualFold(trimmed, name) {
			folded = append(folded, i)
		}
	}
	if exact != nil {
		return exact
	}
	return folded
}

// Positions returns where each name is among the columns. Its error is a sentence that lacks the subject.
func Positions(columns, names []string) (positions []int, err error) {
	for _, name := range names {
		found := Matching(columns, name)
		if len(found) != 1 {
			return nil, fmt.Errorf("must have one column named %q, but has %d: its names are %s",
				name, len(found), SomeOf(columns))
		}
		positions = append(positions, found[0])
	}
	return positions, nil
}

// SomeOf quotes the first few names.
func SomeOf(names []string) string {
	const shown = 8
	if len(names) > shown {
		return fmt.Sprintf("%.60q and more", names[:shown])
	}
	return fmt.Sprintf("%.60q", names)
}

// Counts reports whether cells are 0, 1, 2 and so on, which is how pandas names columns that have no names.
func Counts(cells []string) bool {
	for i, cell := range cells {
		if cell != strconv.Itoa(i) {
			return false
		}
	}
	return len(cells) > 0
}

func hasText(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}
