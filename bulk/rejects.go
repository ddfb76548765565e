package bulk

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/kn/kn/bulk/internal/table"
	"github.com/kn/kn/bulk/internal/textio"
	"github.com/kn/kn/internal/atomicfile"
)

// A badRow has its contents too: as they were written, or for a format that is not text, as JSON.
type badRow struct {
	*RowError
	data string
}

func (s *source) badRows(b *table.Batch, first int64) (bad []badRow) {
	for _, row := range b.BadRows() {
		fault := b.Faults[row]
		r := badRow{RowError: &RowError{File: s.path, Row: s.before + first + int64(row) + 1, Column: fault.Column, Err: fault.Err}}
		if s.images != nil {
			r.File = b.Texts[row]
		} else if b.Lines != nil {
			r.Line, r.data = b.Lines[row], strings.Trim(b.Texts[row], "\n")
		} else {
			r.data = s.asJSON(b, row)
		}
		bad = append(bad, r)
	}
	return bad
}

func (l *layout) asJSON(b *table.Batch, row int) string {
	fields, columns := slices.Clone(l.fields[:l.kept]), slices.Clone(b.Kept)
	for i, fed := range l.fed {
		if !slices.ContainsFunc(fields, func(f arrow.Field) bool { return f.Name == fed.Name }) {
			fields, columns = append(fields, fed), append(columns, b.Fed[i])
		}
	}
	return string(textio.AppendObject(nil, fields, columns, row))
}

// A storedReject is a line in the file beside a part. It leaves out what would change if the inputs were moved: a table's
// path, and the images before its source's.
type storedReject struct {
	Row    int64  `json:"row"`
	Line   int    `json:"line,omitempty"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	Data   string `json:"data,omitempty"`
}

func storeRejects(w io.Writer, bad []badRow, s *source) error {
	var lines bytes.Buffer
	for _, r := range bad {
		if err := json.NewEncoder(&lines).Encode(storedReject{r.Row - s.before, r.Line, r.Column, r.Err.Error(), r.data}); err != nil {
			return err
		}
	}
	_, err := w.Write(lines.Bytes())
	return err
}

// checkRejects finds, before any work is done, what would keep the rejects from being written, or make that harmful.
func (t *task) checkRejects(inputs []file, folder string) error {
	if t.Rejects == "" {
		return nil
	}
	read, err := t.ModelFiles()
	if err != nil {
		return err
	}
	for _, input := range inputs {
		read = append(read, input.path)
	}
	if _, err := os.Stat(t.Rejects); err == nil && slices.ContainsFunc(read, func(path string) bool { return isSameFile(path, t.Rejects) }) {
		return fmt.Errorf("the rejects would replace %s, which the job reads", t.Rejects)
	}
	beside, _ := filepath.Abs(filepath.Dir(t.Rejects)) // what fails here fails below too
	output, _ := filepath.Abs(folder)
	if folder == "" || beside != output && !isSameFile(beside, output) {
		return atomicfile.CheckFile(t.Rejects)
	}
	if name := filepath.Base(t.Rejects); !strings.HasPrefix(name, "_") || strings.HasPrefix(name, "_kn_") || name == "_SUCCESS" {
		return fmt.Errorf("%s would be taken for one of the job's own files: put it elsewhere, or give it a name such as _rejects.jsonl", t.Rejects)
	}
	return nil
}

var rejectFields = []arrow.Field{
	{Name: "file", Type: arrow.BinaryTypes.String}, {Name: "row", Type: arrow.PrimitiveTypes.Int64},
	{Name: "line", Type: arrow.PrimitiveTypes.Int64, Nullable: true}, {Name: "column", Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: "reason", Type: arrow.BinaryTypes.String}, {Name: "data", Type: arrow.BinaryTypes.String, Nullable: true},
}

// A rejectsWriter writes the user's file of rejects.
type rejectsWriter struct {
	to      table.Writer
	waiting *array.RecordBuilder
	count   int64
}

// saveRejects replaces the file with those that fill adds, and counts them.
func (j *Job) saveRejects(ctx context.Context, fill func(*rejectsWriter) error) (int64, error) {
	newWriter := writers[formatOf(j.Rejects)]
	if newWriter == nil {
		newWriter = writers[JSONLines]
	}
	r := &rejectsWriter{waiting: array.NewRecordBuilder(table.Memory, arrow.NewSchema(rejectFields, nil))}
	err := atomicfile.SaveFile(ctx, j.Rejects, func(w io.Writer) error {
		r.to = newWriter(w, rejectFields)
		if err := fill(r); err != nil {
			return err
		}
		return cmp.Or(r.flush(), r.to.Close())
	})
	if err != nil {
		return 0, err
	}
	return r.count, nil
}

func (w *rejectsWriter) add(file string, r storedReject) error {
	const rowsAtATime = 256
	for i, value := range []any{file, r.Row, int64(r.Line), r.Column, r.Reason, r.Data} {
		switch column := w.waiting.Field(i); value {
		case "", int64(0):
			column.AppendNull()
		default:
			if text, isText := value.(string); isText {
				column.(*array.StringBuilder).Append(strings.ToValidUTF8(text, "\ufffd"))
			} else {
				column.(*array.Int64Builder).Append(value.(int64))
			}
		}
	}
	if w.count++; w.count%rowsAtATime == 0 {
		return w.flush()
	}
	return nil
}

func (w *rejectsWriter) flush() error { return w.to.Write(w.waiting.NewRecordBatch().Columns()) }

// gatherRejects writes those of all the parts, from whichever run, to the user's file.
func (r *run) gatherRejects(ctx context.Context) (int64, error) {
	return r.saveRejects(ctx, func(w *rejectsWriter) error {
		for i, s := range r.sources {
			for _, path := range r.ledger.Rejects(i) {
				if err := s.copyRejects(w, path); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (s *source) copyRejects(w *rejectsWriter, path string) error {
	stored, err := os.Open(path)
	if err != nil {
		return err
	}
	defer stored.Close()
	for lines := json.NewDecoder(stored); lines.More(); {
		var r storedReject
		if err := lines.Decode(&r); err != nil || r.Row < 1 || r.Row > s.Rows {
			return fmt.Errorf("%s is damaged: delete it and the part of the same rows", path)
		}
		file := s.path
		if s.images != nil {
			file = s.images[r.Row-1]
		}
		r.Row += s.before
		if err := w.add(file, r); err != nil {
			return err
		}
	}
	return nil
}
