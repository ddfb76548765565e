package textio

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/kn/kn/bulk/internal/table"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/tabletext"
)

// plain returns a value that is neither null nor nested as text, and whether JSON takes that without quotes.
func plain(a arrow.Array, i int) (text string, isBare bool) {
	switch a := a.(type) {
	case *array.Float16:
		return tabletext.Format(elem.ScalarOf(a.Value(i).Float32()))
	case *array.Float32:
		return tabletext.Format(elem.ScalarOf(a.Value(i)))
	case *array.Float64:
		return tabletext.Format(elem.ScalarOf(a.Value(i)))
	case *array.Decimal128:
		return a.Value(i).ToString(a.DataType().(*arrow.Decimal128Type).Scale), true
	case *array.Timestamp:
		t := a.DataType().(*arrow.TimestampType)
		if text = a.Value(i).ToTime(t.Unit).Format(time.RFC3339Nano); t.TimeZone == "" {
			text = strings.TrimSuffix(text, "Z")
		}
		return text, false
	}
	return a.ValueStr(i), arrow.IsInteger(a.DataType().ID()) || a.DataType().ID() == arrow.BOOL
}

func isNull(a arrow.Array, i int) bool { return a.IsNull(i) || a.DataType().ID() == arrow.NULL }

func appendQuoted(to []byte, text string) []byte {
	buffer := bytes.NewBuffer(to)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string cannot fail
	return bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
}

// appendJSON writes a map as a list of its keys and values, since a key may be of any type.
func appendJSON(to []byte, a arrow.Array, i int) []byte {
	if isNull(a, i) {
		return append(to, "null"...)
	}
	switch a := a.(type) {
	case *array.Struct:
		members := make([]arrow.Array, a.NumField())
		for k := range members {
			members[k] = a.Field(k)
		}
		return AppendObject(to, a.DataType().(*arrow.StructType).Fields(), members, i)
	case array.ListLike:
		to = append(to, '[')
		start, end := a.ValueOffsets(i)
		for item := start; item < end; item++ {
			if item > start {
				to = append(to, ',')
			}
			to = appendJSON(to, a.ListValues(), int(item))
		}
		return append(to, ']')
	}
	text, isBare := plain(a, i)
	if isBare {
		return append(to, text...)
	}
	return appendQuoted(to, text)
}

// AppendObject writes a row as JSON.
func AppendObject(to []byte, fields []arrow.Field, columns []arrow.Array, row int) []byte {
	to = append(to, '{')
	for k, column := range columns {
		if k > 0 {
			to = append(to, ',')
		}
		to = append(appendQuoted(to, fields[k].Name), ':')
		if fields[k].Metadata.Equal(asWritten) && column.IsValid(row) {
			to = append(to, column.ValueStr(row)...)
		} else {
			to = appendJSON(to, column, row)
		}
	}
	return append(to, '}')
}

// A lineWriter writes a line for each row, and makes the lines on all cores.
type lineWriter struct {
	to        *bufio.Writer
	appendRow func(to []byte, columns []arrow.Array, row int) []byte
}

func (w *lineWriter) Write(columns []arrow.Array) error {
	const pieceRows = 32
	rows := columns[0].Len()
	pieces := make([][]byte, (rows+pieceRows-1)/pieceRows)
	err := table.Each(len(pieces), func(k int) error {
		for row := k * pieceRows; row < min((k+1)*pieceRows, rows); row++ {
			pieces[k] = append(w.appendRow(pieces[k], columns, row), '\n')
		}
		return nil
	})
	for k := 0; k < len(pieces) && err == nil; k++ {
		_, err = w.to.Write(pieces[k])
	}
	return err
}

func (w *lineWriter) Close() error { return w.to.Flush() }

// NewJSONWriter writes an object on each line. NaN and the infinities are strings, as JSON has no such numbers.
func NewJSONWriter(w io.Writer, fields []arrow.Field) table.Writer {
	return &lineWriter{bufio.NewWriter(w), func(to []byte, columns []arrow.Array, row int) []byte {
		return AppendObject(to, fields, columns, row)
	}}
}

// NewCSVWriter writes a header, and then rows. A nested value is JSON in one cell, unless its items have names, and so a column each.
func NewCSVWriter(w io.Writer, fields []arrow.Field) table.Writer {
	var header []string
	items := make([][]string, len(fields))
	for k, field := range fields {
		if items[k] = table.Items(field); items[k] == nil {
			header = append(header, tabletext.Quote(field.Name))
		}
		for _, item := range items[k] {
			header = append(header, tabletext.Quote(field.Name+"."+item))
		}
	}
	buffered := bufio.NewWriter(w)
	_, _ = buffered.WriteString(strings.Join(header, ",") + "\n") // it keeps an error for the next write
	return &lineWriter{buffered, func(to []byte, columns []arrow.Array, row int) []byte {
		for k, column := range columns {
			if items[k] == nil {
				to = appendCell(to, column, row)
				continue
			}
			start, end := column.(array.ListLike).ValueOffsets(row)
			for item := start; item < end; item++ {
				to = appendCell(to, column.(array.ListLike).ListValues(), int(item))
			}
		}
		return to[:len(to)-1]
	}}
}

// appendCell also writes the comma that follows.
func appendCell(to []byte, a arrow.Array, i int) []byte {
	if _, isNested := a.DataType().(arrow.NestedType); isNull(a, i) {
		return append(to, ',')
	} else if isNested {
		return append(append(to, tabletext.Quote(string(appendJSON(nil, a, i)))...), ',')
	}
	text, isBare := plain(a, i)
	if !isBare {
		text = tabletext.Quote(text)
	}
	return append(append(to, text...), ',')
}
