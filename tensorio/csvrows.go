package tensorio

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kn/kn/internal/tabletext"
)

// A sheet is text that can be split into rows of cells.
type sheet struct {
	text      string
	separator rune
	declared  bool  // by the file, so that it is not in doubt
	malformed error // why [sheet.eachRow] ended early, if it did
}

// noSeparator, a control character that text does not use, stands for the separator of a sheet with one column.
const noSeparator = '\x1f'

var (
	quotedCell    = regexp.MustCompile(`"[^"]*"`)
	firstWord     = regexp.MustCompile(`^[\s",;|]*([^\s",;|]*)`)
	commaAndSpace = regexp.MustCompile(`,\s|\s,`)
)

func newSheet(text string, decimalComma bool) sheet {
	var s sheet
	if m := tabletext.SeparatorLine.FindStringSubmatch(text); m != nil {
		s.separator, _ = utf8.DecodeRuneInString(m[1])
		s.declared, text = true, "\n"+text[len(m[0]):]
	}
	text = strings.ReplaceAll(text, "\u2212", "-") // the minus sign of typeset tables
	if !s.declared {
		s.separator = findSeparator(text, decimalComma)
	}
	var tidy strings.Builder
	tidy.Grow(len(text) + 1)
	for line := range strings.Lines(text) {
		line = strings.TrimFunc(line, func(r rune) bool { return unicode.IsSpace(r) && (r != '\t' || s.separator != r) })
		if isComment(line) {
			line = strings.ReplaceAll(line, `"`, "'")
		}
		tidy.WriteString(line)
		tidy.WriteByte('\n')
	}
	s.text = tidy.String()
	return s
}

// findSeparator lets the first lines that start with a value vote, since a title may hold any punctuation.
// If there are none, the rows start with names, and the last line decides.
func findSeparator(text string, decimalComma bool) rune {
	const enoughVoters = 100
	votes, voters, winner, last := map[rune]int{}, 0, rune(noSeparator), ""
	for line := range strings.Lines(text) {
		if line = strings.Trim(line, " \n"); strings.TrimSpace(line) == "" || isComment(line) {
			continue
		}
		if last = line; !tabletext.LooksLikeValue(firstWord.FindStringSubmatch(line)[1]) {
			continue
		}
		if separator := separatorOf(line, decimalComma); separator != noSeparator {
			if votes[separator]++; votes[separator] >= votes[winner] {
				winner = separator
			}
		}
		if voters++; voters == enoughVoters {
			break
		}
	}
	if voters == 0 {
		return separatorOf(last, decimalComma)
	}
	return winner
}

func separatorOf(line string, decimalComma bool) rune {
	quoted := strings.Contains(line, `"`)
	if quoted {
		line = quotedCell.ReplaceAllString(line, "0")
	}
	spaced := commaAndSpace.MatchString(line)
	trimmed := strings.TrimSpace(line)
	switch {
	case strings.Contains(line, ";"):
		return ';'
	case strings.Contains(line, "|"):
		return '|'
	case strings.Contains(trimmed, "\t") && !spaced:
		return '\t'
	case strings.Contains(trimmed, " ") && !spaced && (!strings.Contains(line, ",") || allNumbers(strings.FieldsSeq(line))):
		return ' '
	case strings.Contains(line, ",") && (!decimalComma || quoted || spaced):
		return ','
	case strings.Contains(line, "\t"): // all cells but one are empty
		return '\t'
	}
	return noSeparator
}

func allNumbers(cells iter.Seq[string]) bool {
	for cell := range cells {
		if !tabletext.IsNumber(cell) {
			return false
		}
	}
	return true
}

// rowBytes returns the most memory that the cells of one row take, which can be many times that of its text.
func (s *sheet) rowBytes() int64 {
	const cellBytes = 40 // a string, and package csv's notes on where it lies
	var most, separators int64
	quoted := false
	for _, r := range s.text {
		switch {
		case r == '"':
			quoted = !quoted
		case r == s.separator:
			separators++
			most = max(most, separators)
		case r == '\n' && !quoted:
			separators = 0
		}
	}
	return most * cellBytes
}

// A row is a line that is not blank. Its cells are trimmed, and empty ones at its end are dropped.
type row struct {
	line    int
	cells   []string
	written int    // the number of cells before any were dropped
	text    string // as it was written, with its line end
}

// isTight reports whether a bare comma parts the first cells, as in 1,2 but not in 1, 2 or "1","2".
func (r row) isTight() bool {
	return len(r.cells) > 1 && strings.HasPrefix(r.text, r.cells[0]+","+r.cells[1])
}

func (r row) isSpaced() bool { return strings.HasPrefix(r.text, r.cells[0]+", ") }

// errorf puts the line's number and text before the message.
func (r row) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %.40q %w", r.line, strings.TrimSuffix(r.text, "\n"), fmt.Errorf(format, args...))
}

func (r row) at(i int) tabletext.Place {
	if i >= len(r.cells) {
		return tabletext.Place{Line: r.line, Column: i + 1}
	}
	return tabletext.Place{Line: r.line, Column: i + 1, Cell: r.cells[i]}
}

func (s *sheet) eachRow(yield func(row) bool) {
	reader := csv.NewReader(strings.NewReader(s.text))
	reader.Comma, reader.FieldsPerRecord = s.separator, -1
	reader.TrimLeadingSpace = s.separator != '\t' // it would take an empty cell's tab for a space
	for {
		start := reader.InputOffset()
		cells, err := reader.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			s.malformed = fmt.Errorf("line %d: %w: put quotes around a whole cell, and double those within it",
				bad.StartLine, bad.Err)
		} else if err != nil && !errors.Is(err, io.EOF) {
			s.malformed = fmt.Errorf("%q cannot separate cells", s.separator)
		}
		if err != nil {
			return
		}
		r := row{written: len(cells), text: strings.TrimLeft(s.text[start:reader.InputOffset()], "\n")}
		r.line, _ = reader.FieldPos(0)
		for i, cell := range cells {
			if cells[i] = strings.TrimSpace(cell); cells[i] != "" {
				r.cells = cells[:i+1]
			}
		}
		if !yield(r) {
			return
		}
	}
}

// isComment wants a space after the #, because #N/A and #1 start rows of values.
func isComment(line string) bool {
	return strings.HasPrefix(line, "# ") || strings.HasPrefix(line, "#\n")
}
