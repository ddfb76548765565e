package bulk

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/kn/kn/bulk/internal/ledger"
	"github.com/kn/kn/bulk/internal/parquetio"
	"github.com/kn/kn/bulk/internal/table"
	"github.com/kn/kn/bulk/internal/textio"
)

// A source is what has parts of its own, which are made again if it changes: a table, or some images.
type source struct {
	file
	images []string
	// before counts the images that come before these, so that rows have their numbers in the whole list.
	before int64
	*table.Table
	*layout
	text *textio.File

	digest *xxh3.Hasher
	seen   os.FileInfo // a table's, before it was read
}

// survey reads each file once, to learn its columns, its rows and whether it has changed.
func (t *task) survey(ctx context.Context, files []file) ([]*source, error) {
	sources := group(files)
	err := table.Each(len(sources), func(i int) error { return sources[i].blame(t.look(ctx, sources[i])) })
	if err != nil {
		return nil, err
	}
	var texts []*textio.File
	for _, s := range sources {
		if s.text != nil {
			texts = append(texts, s.text)
		}
	}
	textio.Agree(texts)
	var first *source
	for _, s := range sources {
		if s.Fed == nil { // JSON lines with no rows have no columns, and so no part
			continue
		}
		if s.layout, err = t.layOut(s.Kept, s.Fed); err != nil {
			return nil, s.blame(err)
		}
		if first = cmp.Or(first, s); !feedsAlike(first.Fed, s.Fed) {
			return nil, fmt.Errorf("%s and %s differ in the names or the order of their columns, so %w", first.path, s.path, ErrColumns)
		}
		// Another file may have changed the types that this one's columns are given.
		for i := 0; s.text != nil && i < len(s.Kept); i++ {
			fmt.Fprintln(s.digest, s.Kept[i].Type.Fingerprint(), s.Kept[i].HasMetadata())
		}
	}
	return sources, nil
}

func (s *source) blame(err error) error {
	if _, namesFile := err.(*os.PathError); err == nil || namesFile { //nolint:errorlint // one within would name another
		return err
	}
	return fmt.Errorf("%s: %w", s.path, err)
}

func (t *task) look(ctx context.Context, s *source) (err error) {
	if s.digest = xxh3.New(); s.images != nil {
		return t.lookAtImages(s)
	}
	if s.seen, err = os.Stat(s.path); err != nil {
		return err
	}
	switch formatOf(s.path) {
	case Parquet:
		s.Table, err = parquetio.Look(s.path, t.choose)
	case CSV:
		s.text, err = textio.SurveyCSV(ctx, s.path, t.csvLayout(), t.choose)
	default:
		s.text, err = textio.SurveyJSON(ctx, s.path, t.choose)
	}
	if err != nil {
		return err
	} else if s.text != nil {
		s.Table = &s.text.Table
	}
	return addFile(ctx, s.digest, s.path)
}

// checkUnchanged keeps a part from having rows of a file other than the one that its name stands for.
func (s *source) checkUnchanged() error {
	if s.seen == nil {
		return nil
	}
	now, err := os.Stat(s.path)
	if err == nil && (now.Size() != s.seen.Size() || !now.ModTime().Equal(s.seen.ModTime())) {
		err = fmt.Errorf("%s changed while it was read: run the job again", s.path)
	}
	return err
}

// batchRows is how many rows to read at a time.
func (t *task) batchRows(s *source) int64 {
	const mostBytes = 4 << 20
	return int64(min(t.model.mostRows, powerOfTwoWithin(mostBytes/(s.Bytes/max(s.Rows, 1)+1))))
}

func ledgerInputs(sources []*source) (inputs []ledger.Input, err error) {
	isTaken := map[uint64]bool{}
	for _, s := range sources {
		for isTaken[s.digest.Sum64()] { // by a file with the same contents
			_, _ = io.WriteString(s.digest, "again") // a digest cannot fail
		}
		isTaken[s.digest.Sum64()] = true
		input := ledger.Input{ID: fmt.Sprintf("%016x", s.digest.Sum64()), Rows: s.Rows, IsBlank: s.layout == nil}
		given := []string{s.given}
		if s.images != nil && s.given == s.images[0] { // they were named one by one
			given = s.images
		}
		for _, path := range given {
			if path, err = filepath.Abs(path); err != nil {
				return nil, err
			}
			// The ledger stores JSON, which would change a name that is not UTF-8.
			input.Paths = append(input.Paths, strings.ToValidUTF8(path, "?"))
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}
