package tensorio

import (
	"bufio"
	"fmt"

	"github.com/kn/kn/internal/array"
)

// readCSV goes over the text several times rather than keep its cells, which would take many times the memory.
func readCSV(s *source) ([]entry, error) {
	text, err := s.readText()
	if err != nil {
		return nil, err
	}
	t := &table{sheet: newSheet(text, s.has(DecimalComma)), settings: s.settings}
	if err := s.guard.CheckMemory("the longest row", t.rowBytes()); err != nil {
		return nil, err
	}
	if err := t.findValues(); err != nil {
		return nil, err
	}
	wanted := s.typeFor("")
	found, err := t.survey(wanted == 0 || wanted.IsFloat())
	if err != nil {
		return nil, err
	}
	if err := t.checkDoubts(found); err != nil {
		return nil, err
	}
	written, err := t.notation(found.evidence)
	if err != nil {
		return nil, err
	}
	if wanted == 0 {
		var seen census
		err := t.eachNumber(written, func(_ int, n number) error {
			seen.add(n)
			return nil
		})
		if err != nil {
			return nil, err
		}
		wanted = seen.dtype()
	}
	a, err := s.allocate(wanted, []int{found.rows, len(t.values(t.first))})
	if err != nil {
		return nil, err
	}
	err = t.eachNumber(written, func(position int, n number) error { return n.store(a, position) })
	return []entry{{"", a}}, err
}

func (t *table) notation(evidence notationEvidence) (notation, error) {
	switch {
	case t.has(DecimalComma):
		return commaNotation, nil
	case t.has(DecimalPoint):
		return pointNotation, nil
	}
	return evidence.verdict(t.separator)
}

func (t *table) eachNumber(written notation, visit func(position int, n number) error) error {
	position := 0
	return t.eachValueRow(func(r row) error {
		for i := t.left; i < len(r.cells); i++ {
			n, ok := written.parse(r.cells[i])
			if !ok {
				return r.at(i).errorf("%.40q is not a number with the decimal mark %q", r.cells[i], written.mark)
			}
			if err := visit(position, n); err != nil {
				return r.at(i).errorf("%w", err)
			}
			position++
		}
		return nil
	})
}

func checkCSV(e entry) error {
	if len(e.Dims) > 2 || e.Len() == 0 {
		return fmt.Errorf("a .csv file cannot hold %s, only rows and columns with values: use .json or .npy",
			e.Describe())
	}
	return nil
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
		text, _ := formatElement(a.At(i))
		end := separator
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
