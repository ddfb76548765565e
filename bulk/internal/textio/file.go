package textio

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/kn/kn/bulk/internal/table"
	"github.com/kn/kn/internal/core/filekind"
	"github.com/kn/kn/internal/tabletext"
)

// longestRow keeps a file with no line ends, or a quote that is never closed, from filling memory.
const longestRow = 64 << 20

var errNotUTF8 = errors.New("it is not text in UTF-8: save the file as that")

// A File is a text file that has been surveyed.
type File struct {
	table.Table
	path   string
	isJSON bool
	names  []string
	choice table.Choice
	kept   []*guess
	depths []int // of the lists in each column that is fed

	rows func(io.Reader) iter.Seq2[tabletext.Row, error]
	// split sets the values of a row's chosen columns.
	split func(r tabletext.Row, kept, fed []value) error
}

// plainLines ends every line with \n.
type plainLines struct {
	from    io.Reader
	afterCR bool
}

func (l *plainLines) Read(p []byte) (kept int, err error) {
	n, err := l.from.Read(p)
	if bytes.IndexByte(p[:n], 0) >= 0 {
		return 0, errNotUTF8
	} else if !l.afterCR && bytes.IndexByte(p[:n], '\r') < 0 {
		return n, err
	}
	for _, b := range p[:n] {
		isSecond := b == '\n' && l.afterCR
		if l.afterCR = b == '\r'; l.afterCR {
			b = '\n'
		}
		if !isSecond {
			p[kept] = b
			kept++
		}
	}
	return kept, err
}

func (f *File) open() (io.Reader, io.Closer, error) {
	file, err := os.Open(f.path)
	return &plainLines{from: filekind.AsUTF8(bufio.NewReaderSize(file, 64<<10))}, file, err
}

func (f *File) each(yield func(tabletext.Row, error) bool) {
	contents, file, err := f.open()
	if err != nil {
		yield(tabletext.Row{}, err)
		return
	}
	defer file.Close()
	for r, err := range f.rows(contents) {
		if r.Fault == nil && !utf8.ValidString(r.Text) {
			r.Fault = errNotUTF8
		}
		if !yield(r, err) {
			return
		}
	}
}

// survey counts the rows, and visits those that have no fault.
func (f *File) survey(ctx context.Context, visit func(tabletext.Row)) error {
	for r, err := range f.each {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if f.Rows, f.Bytes = f.Rows+1, f.Bytes+int64(len(r.Text)); r.Fault == nil {
			visit(r)
		}
	}
	return nil
}

// describe fills in the table, but for the columns that are kept.
func (f *File) describe(fed []depths) {
	for i, seen := range fed {
		var t arrow.DataType = arrow.BinaryTypes.String
		for range seen.usual() {
			t = arrow.ListOf(t)
		}
		f.depths, f.Fed = append(f.depths, seen.usual()), append(f.Fed, arrow.Field{Name: f.names[f.choice.Fed[i]], Type: t})
	}
	f.Open = func() (table.Reader, error) {
		next, stop := iter.Pull2(f.each)
		return &reader{f, next, stop}, nil
	}
}

// Agree gives the kept columns their types: for each name, one that holds its values in all the files.
func Agree(files []*File) {
	shared := map[string]*guess{}
	for _, f := range files {
		for i, name := range table.Pick(f.names, f.choice.Kept) {
			if shared[name] == nil {
				shared[name] = &guess{}
			}
			shared[name].merge(f.kept[i])
		}
	}
	for _, f := range files {
		for _, name := range table.Pick(f.names, f.choice.Kept) {
			field := arrow.Field{Name: name, Type: shared[name].dataType(), Nullable: true}
			if field.Type == nil {
				if field.Type = arrow.BinaryTypes.String; f.isJSON {
					field.Metadata = asWritten
				}
			}
			f.Kept = append(f.Kept, field)
		}
	}
}

type reader struct {
	*File
	next func() (tabletext.Row, error, bool)
	stop func()
}

func (r *reader) row() (tabletext.Row, error) {
	row, err, more := r.next()
	if !more {
		err = fmt.Errorf("it has lost rows since they were counted: %w", io.ErrUnexpectedEOF)
	}
	return row, err
}

func (r *reader) Skip(rows int64) (err error) {
	for ; rows > 0 && err == nil; rows-- {
		_, err = r.row()
	}
	return err
}

func (r *reader) Next(count int) (_ func() *table.Batch, err error) {
	rows := make([]tabletext.Row, count)
	for i := 0; i < count && err == nil; i++ {
		rows[i], err = r.row()
	}
	return func() *table.Batch { return r.decode(rows) }, err
}

func (r *reader) Close() error {
	r.stop()
	return nil
}

func (f *File) decode(rows []tabletext.Row) *table.Batch {
	b := &table.Batch{Rows: len(rows), Lines: make([]int, len(rows)), Texts: make([]string, len(rows))}
	keptColumns := array.NewRecordBuilder(table.Memory, arrow.NewSchema(f.Kept, nil)).Fields()
	fedColumns := array.NewRecordBuilder(table.Memory, arrow.NewSchema(f.Fed, nil)).Fields()
	kept, fed := make([]value, len(f.Kept)), make([]value, len(f.Fed))
	for i, r := range rows {
		clear(kept)
		clear(fed)
		if b.Lines[i], b.Texts[i] = r.Line, r.Text; r.Fault == nil {
			r.Fault = f.split(r, kept, fed)
		}
		if r.Fault != nil {
			b.Refuse(i, "", r.Fault)
		}
		for k, v := range fed {
			if err := v.checkFed(f.depths[k], f.choice.TakesText[k]); err != nil {
				b.Refuse(i, f.Fed[k].Name, err)
				v = value{}
			}
			feed(fedColumns[k], v)
		}
		for k, v := range kept {
			keep(keptColumns[k], v, f.Kept[k].HasMetadata())
		}
	}
	for _, column := range keptColumns {
		b.Kept = append(b.Kept, column.NewArray())
	}
	for _, column := range fedColumns {
		b.Fed = append(b.Fed, column.NewArray())
	}
	return b
}
