package bulk

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"github.com/kn/kn/bulk/internal/fit"
	"github.com/kn/kn/bulk/internal/table"
)

// group makes a source of each table, and of every few hundred images. Their names decide where a group ends, so an
// image that is added or taken away changes only its own.
func group(files []file) (sources []*source) {
	const usualImages, mostImages = 256, 2048
	var open *source
	count := int64(0)
	for _, f := range files {
		if formatOf(f.path) != images {
			sources, open = append(sources, &source{file: f}), nil
			continue
		}
		owner := f.given
		if owner == f.path {
			owner = filepath.Dir(f.path)
		}
		if open == nil || open.path != owner {
			open = &source{file: file{owner, f.given}, before: count}
			sources = append(sources, open)
		}
		open.images, count = append(open.images, f.path), count+1
		if xxh3.HashString(filepath.Base(f.path))%usualImages == 0 || len(open.images) == mostImages {
			open = nil
		}
	}
	return sources
}

// lookAtImages goes by their names, sizes and times, since to read them all would take much of the job's own time.
func (t *task) lookAtImages(s *source) error {
	if len(t.model.inputs) > 1 || len(t.Columns) > 0 || t.Text.Column != "" {
		return fmt.Errorf("images can feed only a model with one input, and no named columns: this has %v", t.model.inputs)
	}
	kept, err := t.chooseKept([]string{"path"})
	if err != nil {
		return err
	}
	for _, path := range s.images {
		fmt.Fprintf(s.digest, "%q\n", filepath.ToSlash(path))
		if info, err := os.Stat(path); err == nil { // or else its row will be bad
			fmt.Fprintln(s.digest, info.Size(), info.ModTime().UnixNano())
		}
	}
	s.Table = &table.Table{
		Rows: int64(len(s.images)),
		Kept: table.Pick([]arrow.Field{{Name: "path", Type: arrow.BinaryTypes.String, Nullable: true}}, kept),
		Fed:  []arrow.Field{{Type: arrow.BinaryTypes.Binary}},
		Open: func() (table.Reader, error) { return &imageReader{s.images, kept}, nil },
	}
	return nil
}

type imageReader struct {
	left []string
	kept []int
}

func (r *imageReader) Skip(rows int64) error {
	r.left = r.left[rows:]
	return nil
}

func (r *imageReader) Next(rows int) (func() *table.Batch, error) {
	paths, shown := r.left[:rows], make([]string, rows)
	for i, path := range paths {
		shown[i] = strings.ToValidUTF8(path, "\ufffd")
	}
	return func() *table.Batch {
		return &table.Batch{
			Rows: rows, Texts: shown,
			Kept: table.Pick([]arrow.Array{table.Strings(shown)}, r.kept), Fed: []arrow.Array{fit.Files{Array: table.Strings(paths)}},
		}
	}, r.Skip(int64(rows))
}

func (*imageReader) Close() error { return nil }
