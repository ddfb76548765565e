package textio

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/kn/kn/bulk/internal/table"
	"github.com/kn/kn/internal/tabletext"
)

// mostKeys stops a file whose keys are data, and not the names of columns.
const mostKeys = 10_000

func jsonRows(contents io.Reader) iter.Seq2[tabletext.Row, error] {
	return func(yield func(tabletext.Row, error) bool) {
		lines, line := bufio.NewScanner(contents), 1
		for lines.Buffer(nil, longestRow); lines.Scan(); line++ {
			// Files that have been joined have a byte order mark at the start of each.
			text := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\ufeff"))
			if text != "" && !yield(tabletext.Row{Line: line, Text: text}, nil) {
				return
			}
		}
		if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(tabletext.Row{}, fmt.Errorf("line %d is over %d bytes long", line, longestRow))
		} else if err != nil {
			yield(tabletext.Row{}, err)
		}
	}
}

// A jsonSurvey finds the columns of JSON lines, in the order in which they first appear. A key that a row lacks is null.
type jsonSurvey struct {
	*File
	positions map[string]int
	guesses   []*guess
	depths    []depths
}

func (s *jsonSurvey) add(key string, v value) {
	i, isKnown := s.positions[key]
	if !isKnown {
		if i = len(s.names); i > mostKeys {
			return
		}
		key = strings.Clone(key)
		s.positions[key], s.names = i, append(s.names, key)
		s.guesses, s.depths = append(s.guesses, &guess{}), append(s.depths, depths{})
	}
	s.guesses[i].add(v)
	s.depths[i].add(v)
}

// SurveyJSON goes through a file of JSON lines. The result is not complete until [Agree] has had it.
func SurveyJSON(ctx context.Context, path string, choose table.Chooser) (*File, error) {
	f := &File{path: path, isJSON: true, rows: jsonRows}
	s := &jsonSurvey{File: f, positions: map[string]int{}}
	var firstFault error
	err := f.survey(ctx, func(r tabletext.Row) {
		if err := parseRow(r.Text, s.add); err != nil && firstFault == nil {
			firstFault = fmt.Errorf("line %d: %w", r.Line, err)
		}
	})
	switch {
	case err != nil:
		return nil, err
	case f.Rows == 0:
		f.describe(nil)
		return f, nil
	case len(f.names) == 0 && firstFault != nil:
		return nil, firstFault
	case len(f.names) > mostKeys:
		return nil, fmt.Errorf("its rows have over %d different keys", mostKeys)
	}
	columns := make([]table.Column, len(f.names))
	for i, name := range f.names {
		columns[i] = table.Column{Name: name, IsList: s.depths[i].usual() > 0}
	}
	if f.choice, err = choose(columns); err != nil {
		return nil, err
	}
	f.kept = table.Pick(s.guesses, f.choice.Kept)
	f.describe(table.Pick(s.depths, f.choice.Fed))
	f.split = func(r tabletext.Row, kept, fed []value) error {
		all, repeated := make([]value, len(f.names)), error(nil)
		err := parseRow(r.Text, func(key string, v value) {
			if all[s.positions[key]].written != "" {
				repeated = fmt.Errorf("it has the key %.60q twice", key)
			}
			all[s.positions[key]] = v
		})
		copy(kept, table.Pick(all, f.choice.Kept))
		copy(fed, table.Pick(all, f.choice.Fed))
		return errors.Join(err, repeated)
	}
	return f, nil
}
