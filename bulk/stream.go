package bulk

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/kn/kn/bulk/internal/table"
)

// Stream reads rows in Arrow's stream format, and writes each of them in the same, as soon as it is done. After the
// kept columns and the outputs comes the column "error". It is null but for a bad row, whose outputs are null instead.
// A stream with no rows gives the schema that one with rows would.
//
// After an error, one read of r may still be under way.
func (j Job) Stream(ctx context.Context, r io.Reader, w io.Writer) (Progress, error) {
	if j.Format != "" || j.PartRows != 0 {
		return Progress{}, errors.New("a stream is in Arrow's format, and has no parts")
	}
	t, err := j.start()
	if err != nil {
		return Progress{}, err
	}
	defer t.model.close() //nolint:errcheck // the results are written by then
	s := &stream{task: t, source: &source{file: file{path: "the stream"}}}
	if err := t.checkRejects(nil, ""); err != nil {
		return Progress{}, err
	}
	if err := s.source.blame(table.Guard(func() error { return s.open(r, w) })); err != nil {
		return Progress{}, err
	}
	if j.Rejects == "" {
		return s.run(ctx)
	}
	// The file is written by a goroutine that a cancelled call does not wait for, so the rejects are sent to it.
	s.rejects = make(chan badRow)
	ctx, stop := context.WithCancelCause(ctx)
	saved := make(chan error, 1)
	go func() {
		_, err := j.saveRejects(ctx, s.receiveRejects)
		stop(err)
		saved <- err
	}()
	progress, err := s.run(ctx)
	if err != nil {
		stop(err)
		err = context.Cause(ctx)
	}
	close(s.rejects)
	return progress, cmp.Or(err, <-saved)
}

// A stream is one call of [Job.Stream].
type stream struct {
	*task
	source   *source
	choice   table.Choice
	in       *ipc.Reader
	schema   *arrow.Schema
	out      *ipc.Writer
	buffer   *bufio.Writer
	rejects  chan badRow
	progress Progress
}

func (s *stream) open(r io.Reader, w io.Writer) (err error) {
	buffered := bufio.NewReader(r)
	// Anything else would be taken for a length, and that much waited for.
	if start, err := buffered.Peek(4); err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if string(start) != "\xff\xff\xff\xff" {
		return errors.New("it is not in Arrow's stream format, which pyarrow.ipc.new_stream writes")
	}
	if s.in, err = ipc.NewReader(buffered, ipc.WithAllocator(table.Memory)); err != nil {
		return err
	}
	fields := s.in.Schema().Fields()
	if s.choice, err = s.choose(table.ColumnsOf(fields)); err != nil {
		return err
	}
	l, err := s.layOut(table.Pick(fields, s.choice.Kept), table.Pick(fields, s.choice.Fed))
	if err != nil {
		return err
	}
	errorField := arrow.Field{Name: freeName("error", fieldNames(l.fields)), Type: arrow.BinaryTypes.String, Nullable: true}
	s.source.layout, s.schema = l, arrow.NewSchema(append(slices.Clone(l.fields), errorField), nil)
	s.buffer = bufio.NewWriterSize(w, 64<<10)
	s.out = ipc.NewWriter(s.buffer, ipc.WithSchema(s.schema), ipc.WithAllocator(table.Memory))
	return nil
}

func (s *stream) run(ctx context.Context) (Progress, error) {
	if err := runPipeline(ctx, true, s.read); err != nil {
		return s.progress, err
	}
	return s.progress, cmp.Or(s.out.Close(), s.buffer.Flush())
}

func (s *stream) read(add func(step) bool) error {
	for first := int64(0); s.in.Next(); {
		record := s.in.RecordBatch()
		for start := int64(0); start < record.NumRows(); start += int64(s.model.mostRows) {
			// A slice outlives the record, since it holds on to the buffers.
			rows := record.NewSlice(start, min(start+int64(s.model.mostRows), record.NumRows()))
			if !add(s.step(rows, first)) {
				return nil
			}
			first += rows.NumRows()
		}
	}
	return s.source.blame(s.in.Err())
}

func (s *stream) step(rows arrow.RecordBatch, first int64) step {
	return func(ctx context.Context) (func() error, error) {
		b := &table.Batch{
			Rows: int(rows.NumRows()), Kept: table.Pick(rows.Columns(), s.choice.Kept), Fed: table.Pick(rows.Columns(), s.choice.Fed),
		}
		columns, err := s.score(ctx, s.source.layout, b, true)
		if err != nil {
			return nil, s.source.blame(err)
		}
		return func() error {
			err := s.out.Write(array.NewRecordBatch(s.schema, append(columns, errorColumn(b)), int64(b.Rows)))
			if err = cmp.Or(err, s.buffer.Flush(), s.sendRejects(ctx, b, first)); err != nil {
				return err
			}
			s.progress.Done, s.progress.Rejected = s.progress.Done+int64(b.Rows), s.progress.Rejected+int64(len(b.Faults))
			s.report(s.progress)
			return nil
		}, nil
	}
}

func errorColumn(b *table.Batch) arrow.Array {
	column := array.NewStringBuilder(table.Memory)
	for row := range b.Rows {
		switch fault := b.Faults[row]; {
		case fault.Err == nil:
			column.AppendNull()
		case fault.Column == "":
			column.Append(strings.ToValidUTF8(fault.Err.Error(), "\ufffd"))
		default:
			column.Append(strings.ToValidUTF8(fmt.Sprintf("column %q: %v", fault.Column, fault.Err), "\ufffd"))
		}
	}
	return column.NewArray()
}

func (s *stream) sendRejects(ctx context.Context, b *table.Batch, first int64) error {
	if s.rejects == nil {
		return nil
	}
	for _, r := range s.source.badRows(b, first) {
		select {
		case s.rejects <- r:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *stream) receiveRejects(w *rejectsWriter) error {
	for r := range s.rejects {
		if err := w.add("-", storedReject{Row: r.Row, Column: r.Column, Reason: r.Err.Error(), Data: r.data}); err != nil {
			return err
		}
	}
	return nil
}
