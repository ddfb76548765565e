package tensorio

import (
	"bufio"
	"errors"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/tabletext"
)

// readCSV goes over the text several times rather than keep its cells, which would take many times the memory.
func readCSV(s *source) ([]entry, error) {
	text, err := s.readText()
	if err != nil {
		return nil, err
	}
	if len(s.named) > 0 {
		return s.readColumns(text)
	} else if s.typeFor("") == dtype.String {
		return nil, errors.New("strings are read from CSV only by the names of their columns")
	}
	t, err := s.findTable(text)
	if err != nil {
		return nil, err
	}
	wanted := s.typeFor("")
	if wanted == 0 {
		var seen tabletext.Census
		err := t.eachNumber(func(_ int, n tabletext.Number) error {
			seen.Add(n)
			return nil
		})
		if err != nil {
			return nil, err
		}
		wanted = seen.DType()
	}
	a, err := s.allocate(wanted, []int{t.rows, t.columns()})
	if err != nil {
		return nil, err
	}
	return []entry{{"", a}}, t.eachNumber(func(position int, n tabletext.Number) error { return n.Store(a, position) })
}

// findTable reads the text as the hints say. If that leaves a doubt, it tries the readings with fewer columns: without
// an index, and with commas that are within numbers. It takes one if that alone has as many columns as are wanted.
func (s *source) findTable(text string) (*table, error) {
	plain, doubt := s.newTable(newSheet(text, s.has(DecimalComma)), s.has(Index))
	if s.wantedColumns == 0 || !errors.Is(doubt, ErrNeedsHint) {
		return plain, doubt
	}
	var fitting []*table
	if t, err := s.newTable(plain.sheet, true); err == nil && t.columns() == s.wantedColumns && !s.has(NoIndex) {
		// With no header above it, a row that starts with a name may be the header itself.
		if likely, _ := t.index(); likely || t.named && t.header.line > 0 {
			fitting = append(fitting, t)
		}
	}
	const countsByChance = 4 // lines, as in 1,5 2,5 3,5 4,5
	isNumbered := plain.fromOne && plain.rows > countsByChance
	if s.wantedColumns == 1 && !isNumbered && len(plain.header.cells) < 2 && allNumbers(slices.Values(plain.first.cells)) {
		t, err := s.newTable(newSheet(text, true), s.has(Index))
		if mayBeList := t.rows == 1 && t.header.line == 0; err == nil && t.columns() == 1 && !mayBeList {
			fitting = append(fitting, t)
		}
	}
	if len(fitting) != 1 {
		return nil, doubt
	}
	return fitting[0], nil
}

func (t *table) eachNumber(visit func(position int, n tabletext.Number) error) error {
	position := 0
	for r := range t.eachRow {
		if !t.holdsValues(r) {
			continue
		}
		for i := t.left; i < len(r.cells); i++ {
			if err := t.notation.Visit(r.at(i), func(n tabletext.Number) error { return visit(position, n) }); err != nil {
				return err
			}
			position++
		}
	}
	return nil
}

func checkCSV(e entry) error {
	if len(e.Dims) > 2 || e.Len() == 0 {
		return errors.New("a .csv file holds only rows and columns, and at least one value: use .json or .npy")
	}
	return checkUnicode(e)
}

// writeCSV writes a vector as a column, like NumPy.
func writeCSV(w *bufio.Writer, entries []entry) error {
	a, columns := entries[0].Array, 1
	if len(a.Dims) == 2 {
		columns = a.Dims[1]
	}
	separator := ","
	if mayBeMisread(a, columns) {
		separator = ", "
	}
	for i := range a.Len() {
		text, end := tabletext.FormatCell(a, i), separator
		if (i+1)%columns == 0 {
			end = "\n"
		}
		if !put(w, text, end) {
			break
		}
	}
	return nil
}

// mayBeMisread reports whether bare commas could leave doubt: 1,234 may be one number, and 0 may start a header or an
// index. A space after each comma rules these out, and other readers ignore it.
func mayBeMisread(a array.Array, columns int) bool {
	return a.DType.IsInt() && (columns == 2 || a.At(0).Int() == 0)
}
