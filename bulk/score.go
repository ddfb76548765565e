package bulk

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/kn/kn"
	"github.com/kn/kn/bulk/internal/fit"
	"github.com/kn/kn/bulk/internal/table"
	"github.com/kn/kn/limits"
)

// A scoring puts one batch through the model.
type scoring struct {
	*layout
	model *model
	batch *table.Batch
	rows  *fit.Rows
	// keepsBad gives a bad row null outputs. Otherwise it is left out.
	keepsBad bool
	pieces   [][]arrow.Array // of each output
}

// score returns the kept columns and the outputs. It notes the bad rows in the batch.
func (t *task) score(ctx context.Context, l *layout, b *table.Batch, keepsBad bool) (columns []arrow.Array, err error) {
	s := &scoring{layout: l, model: t.model, batch: b, keepsBad: keepsBad, pieces: make([][]arrow.Array, len(t.model.outputs))}
	if s.rows, err = l.feeder.Fit(b); err != nil {
		return nil, err
	}
	for start := 0; start < b.Rows; {
		if b.IsBad(start) {
			s.skip()
			start++
			continue
		}
		end := s.rows.End(start)
		if err := s.run(ctx, start, end); err != nil {
			return nil, err
		}
		start = end
	}
	var pieces [][]arrow.Array
	for _, column := range b.Kept {
		pieces = append(pieces, s.goodStretches(column))
	}
	for i, some := range append(pieces, s.pieces...) {
		column, err := table.Join(l.fields[i].Type, some)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", l.fields[i].Name, err)
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// run halves rows that fail together, until each guilty one has failed alone.
func (s *scoring) run(ctx context.Context, start, end int) error {
	outputs, err := s.model.run(ctx, s.rows.Tensors(start, end))
	switch middle := (start + end) / 2; {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && end-start > 1:
		if err := s.run(ctx, start, middle); err != nil {
			return err
		}
		return s.run(ctx, middle, end)
	case errors.Is(err, kn.ErrInput) || errors.Is(err, limits.ErrExceeded):
		column := ""
		if len(s.fed) == 1 {
			column = s.fed[0].Name
		}
		s.batch.Refuse(start, column, err)
		s.skip()
		return nil
	case err != nil:
		return err
	}
	for i, port := range s.model.outputs {
		piece, err := fit.Column(port, outputs[port.Name], end-start)
		if err != nil {
			return err
		}
		s.pieces[i] = append(s.pieces[i], piece)
	}
	return nil
}

func (s *scoring) skip() {
	for i := 0; s.keepsBad && i < len(s.pieces); i++ {
		s.pieces[i] = append(s.pieces[i], table.Nulls(s.fields[s.kept+i].Type, 1))
	}
}

func (s *scoring) goodStretches(column arrow.Array) (stretches []arrow.Array) {
	if s.keepsBad || len(s.batch.Faults) == 0 {
		return []arrow.Array{column}
	}
	start := 0
	for _, bad := range append(s.batch.BadRows(), s.batch.Rows) {
		if bad > start {
			stretches = append(stretches, array.NewSlice(column, int64(start), int64(bad)))
		}
		start = bad + 1
	}
	return stretches
}
