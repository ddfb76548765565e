package parquetio

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go"

	"github.com/kn/kn/bulk/internal/table"
)

// A reader reads the chosen columns of a file.
type reader struct {
	file   *os.File
	choice table.Choice
	// columns has them all. Those that are chosen are listed once each, and only their leaves have readers.
	columns []*node
	chosen  []int
	leaves  map[int]*leafReader

	rows, bytes int64
}

// Look reads a file's footer.
func Look(path string, choose table.Chooser) (*table.Table, error) {
	r, err := open(path, choose)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return &table.Table{
		Rows: r.rows, Bytes: r.bytes,
		Kept: table.Pick(r.fields(), r.choice.Kept), Fed: table.Pick(r.fields(), r.choice.Fed),
		Open: func() (table.Reader, error) { return open(path, choose) },
	}, nil
}

func open(path string, choose table.Chooser) (*reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &reader{file: file, leaves: map[int]*leafReader{}}
	if err := table.Guard(func() error { return r.start(choose) }); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *reader) start(choose table.Chooser) error {
	info, err := r.file.Stat()
	if err != nil {
		return err
	}
	f, err := parquet.OpenFile(r.file, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return fmt.Errorf("it is not a whole Parquet file: %w", err)
	}
	r.columns = readSchema(f.Metadata().Schema)
	if r.choice, err = choose(table.ColumnsOf(r.fields())); err != nil {
		return err
	}
	r.chosen = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.choice.Kept, r.choice.Fed))))
	var addLeaves func(*parquet.Column)
	addLeaves = func(c *parquet.Column) {
		if c.Leaf() {
			r.leaves[c.Index()] = &leafReader{column: c, groups: f.RowGroups()}
		}
		for _, child := range c.Columns() {
			addLeaves(child)
		}
	}
	for _, i := range r.chosen {
		if err := r.columns[i].unsupported; err != nil {
			return fmt.Errorf("column %q: %w", r.columns[i].field.Name, err)
		}
		addLeaves(f.Root().Columns()[i])
	}
	for _, group := range f.Metadata().RowGroups {
		r.rows += group.NumRows
		for leaf := range r.leaves {
			chunk := group.Columns[leaf].MetaData
			r.bytes += max(chunk.TotalUncompressedSize, 4*chunk.NumValues) // a dictionary hides the size of the values
		}
	}
	return nil
}

func (r *reader) fields() []arrow.Field {
	fields := make([]arrow.Field, len(r.columns))
	for i, column := range r.columns {
		fields[i] = column.field
	}
	return fields
}

func (r *reader) Skip(rows int64) error {
	var leaves []*leafReader
	for _, leaf := range r.leaves {
		leaves = append(leaves, leaf)
	}
	return table.Each(len(leaves), func(i int) error {
		leaf, left := leaves[i], rows
		for leaf.pages == nil && len(leaf.groups) > 0 && leaf.groups[0].NumRows() <= left {
			left, leaf.groups = left-leaf.groups[0].NumRows(), leaf.groups[1:]
		}
		const step = 256
		for ; left > 0; left -= step {
			if _, err := leaf.read(int(min(left, step))); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *reader) Next(rows int) (func() *table.Batch, error) {
	arrays := make([]arrow.Array, len(r.columns))
	err := table.Each(len(r.chosen), func(i int) (err error) {
		column := r.columns[r.chosen[i]]
		if arrays[r.chosen[i]], err = r.readColumn(column, rows); err != nil {
			return fmt.Errorf("column %q: %w", column.field.Name, err)
		}
		return nil
	})
	return func() *table.Batch {
		return &table.Batch{Rows: rows, Kept: table.Pick(arrays, r.choice.Kept), Fed: table.Pick(arrays, r.choice.Fed)}
	}, err
}

func (r *reader) readColumn(column *node, rows int) (_ arrow.Array, err error) {
	last := column
	for len(last.children) > 0 {
		last = last.children[len(last.children)-1]
	}
	read := map[int]*entries{}
	for leaf := column.leaf; leaf <= last.leaf; leaf++ {
		if read[leaf], err = r.leaves[leaf].read(rows); err != nil {
			return nil, err
		}
	}
	return column.assemble(read)
}

func (r *reader) Close() error {
	for _, leaf := range r.leaves {
		leaf.close()
	}
	return r.file.Close()
}
