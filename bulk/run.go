package bulk

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kn/kn/bulk/internal/ledger"
	"github.com/kn/kn/bulk/internal/table"
)

// Run puts every row of the inputs through the model, and writes the results to a folder as parts whose names sort in
// the order of the rows. An input is a table, an image, or a folder of either. The file _SUCCESS marks the end.
//
// Parts that the folder has are kept, unless their input has changed. It is an error if they were made by another
// model, with other options, or from an input that is not given.
func (j Job) Run(ctx context.Context, inputs []string, folder string) (Progress, error) {
	t, err := j.start()
	if err != nil {
		return Progress{}, err
	}
	defer t.model.close() //nolint:errcheck // the results are written by then
	r := &run{task: t}
	if err := r.prepare(ctx, inputs, folder); err != nil {
		return Progress{}, err
	}
	defer r.ledger.Close()
	defer func() { r.part.discard() }()
	r.report(r.progress)
	r.began = time.Now()
	if err := runPipeline(ctx, false, r.read); err != nil {
		return r.progress, err
	}
	if r.Rejects != "" {
		if r.progress.Rejected, err = r.gatherRejects(ctx); err != nil {
			return r.progress, err
		}
	}
	return r.progress, r.ledger.Finish()
}

// A run is one call of [Job.Run].
type run struct {
	*task
	sources []*source
	missing [][]ledger.Span // of each source, at the start
	began   time.Time

	// These are only for the goroutine that writes.
	ledger   *ledger.Ledger
	part     *part
	progress Progress
}

func (r *run) prepare(ctx context.Context, inputs []string, folder string) error {
	if folder == "" {
		return errors.New("there is no folder to write to")
	}
	files, err := r.find(inputs, folder)
	if err != nil {
		return err
	}
	recipe, err := r.recipe(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(ledger.Check(folder, recipe), r.checkRejects(files, folder)); err != nil {
		return err
	}
	if r.sources, err = r.survey(ctx, files); err != nil {
		return err
	}
	listed, err := ledgerInputs(r.sources)
	if err != nil {
		return err
	}
	if r.ledger, err = ledger.Open(folder, recipe, listed, r.Rejects != ""); err != nil {
		return err
	}
	for i, s := range r.sources {
		r.missing = append(r.missing, r.ledger.Missing(i))
		r.progress.Total, r.progress.Done = r.progress.Total+s.Rows, r.progress.Done+s.Rows
		for _, span := range r.missing[i] {
			r.progress.Done -= span.End - span.Start
		}
	}
	r.progress.Earlier = r.progress.Done
	return nil
}

func (r *run) read(add func(step) bool) error {
	for i, s := range r.sources {
		if len(r.missing[i]) == 0 {
			continue
		}
		if more, err := r.readSource(i, add); err != nil || !more {
			return s.blame(err)
		}
	}
	return nil
}

func (r *run) readSource(i int, add func(step) bool) (more bool, err error) {
	reader, err := r.sources[i].Open()
	if err != nil {
		return false, err
	}
	defer reader.Close()
	at, size := int64(0), r.batchRows(r.sources[i])
	for _, span := range r.missing[i] {
		if err := reader.Skip(span.Start - at); err != nil {
			return false, err
		}
		at = span.Start
		for isLast := false; !isLast; {
			// Batches end where they would in a run that was never stopped.
			rows := ledger.Span{Start: at, End: min(at-at%size+size, span.End)}
			if r.PartRows > 0 && rows.End-at > r.PartRows-at%r.PartRows {
				rows.End = at + r.PartRows - at%r.PartRows
			}
			decode, err := reader.Next(int(rows.End - at))
			if err != nil {
				return false, err
			}
			if at, isLast = rows.End, rows.End == span.End; !add(r.step(i, rows, isLast, decode)) {
				return false, nil
			}
		}
	}
	return true, nil
}

func (r *run) step(i int, rows ledger.Span, endsPart bool, decode func() *table.Batch) step {
	return func(ctx context.Context) (func() error, error) {
		s, b := r.sources[i], decode()
		columns, err := r.score(ctx, s.layout, b, false)
		if err != nil {
			return nil, s.blame(err)
		}
		bad := s.badRows(b, rows.Start)
		if len(bad) > 0 && r.Rejects == "" {
			return nil, bad[0].RowError
		}
		return func() error {
			if err := r.write(i, rows, columns, bad, endsPart); err != nil {
				return err
			}
			r.progress.Done, r.progress.Rejected = r.progress.Done+int64(b.Rows), r.progress.Rejected+int64(len(bad))
			r.report(r.progress)
			return nil
		}, nil
	}
}
