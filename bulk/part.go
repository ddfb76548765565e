package bulk

import (
	"cmp"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/kn/kn/bulk/internal/ledger"
	"github.com/kn/kn/bulk/internal/table"
	"github.com/kn/kn/internal/atomicfile"
)

// A part is one that is being written.
type part struct {
	rows              ledger.Span
	contents, rejects *atomicfile.Draft
	writer            table.Writer
	bytes             int64
	began             time.Time
}

func (p *part) discard() {
	if p == nil {
		return
	}
	if p.contents.Discard(); p.rejects != nil {
		p.rejects.Discard()
	}
}

// isFull ends parts soon at first and later less often, so that a crash loses a small share of a job of any length.
func (r *run) isFull(p *part) bool {
	const mostBytes, shortest, longest = 256 << 20, time.Second, 5 * time.Minute
	if r.PartRows > 0 {
		return p.rows.End%r.PartRows == 0
	}
	return p.bytes >= mostBytes || time.Since(p.began) >= min(max(p.began.Sub(r.began)/2, shortest), longest)
}

func (r *run) write(i int, rows ledger.Span, columns []arrow.Array, bad []badRow, endsPart bool) (err error) {
	s := r.sources[i]
	if r.part == nil {
		draft, err := r.ledger.NewDraft()
		if err != nil {
			return err
		}
		r.part = &part{rows: rows, contents: draft, writer: writers[r.format()](draft, s.fields), began: time.Now()}
	}
	p := r.part
	if len(bad) > 0 {
		if p.rejects == nil {
			if p.rejects, err = r.ledger.NewDraft(); err != nil {
				return err
			}
		}
		if err := storeRejects(p.rejects, bad, s); err != nil {
			return err
		}
	}
	if err := p.writer.Write(columns); err != nil {
		return cmp.Or(p.contents.Err(), err)
	}
	if p.rows.End, p.bytes = rows.End, p.bytes+table.Size(columns); !endsPart && !r.isFull(p) {
		return nil
	}
	if err := p.writer.Close(); err != nil {
		return cmp.Or(p.contents.Err(), err)
	}
	if err := s.checkUnchanged(); err != nil {
		return err
	}
	if err := r.ledger.Commit(i, p.rows, p.contents, p.rejects); err != nil {
		return err
	}
	r.part = nil
	return nil
}
