package parquetio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
)

// entries are some whole rows of a leaf. Levels are nil where the leaf can have none but 0.
type entries struct {
	count                   int
	repetitions, definition []byte
	kind                    parquet.Kind
	// data has the values that are not null: a byte for each bool, and for byte arrays, up to each of ends.
	data  []byte
	width int
	ends  []int32
}

// A leafReader reads a leaf through the row groups, holding one page at a time.
type leafReader struct {
	column *parquet.Column
	groups []parquet.RowGroup // that are still to come
	pages  parquet.Pages
	page   parquet.Page
	// entry and value are how far the page has been read.
	entry, value int
}

func (r *leafReader) close() {
	parquet.Release(r.page)
	if r.page = nil; r.pages != nil {
		r.pages.Close()
		r.pages = nil
	}
}

// advance makes sure that the page has an entry left, and reports whether there is one.
func (r *leafReader) advance() (bool, error) {
	for r.page == nil || r.entry == int(r.page.NumValues()) {
		if r.pages == nil {
			if len(r.groups) == 0 {
				return false, nil
			}
			group := r.groups[0]
			if r.groups = r.groups[1:]; group.NumRows() == 0 {
				continue
			}
			r.pages = group.ColumnChunks()[r.column.Index()].Pages()
		}
		parquet.Release(r.page)
		page, err := r.pages.ReadPage()
		if r.page, r.entry, r.value = page, 0, 0; errors.Is(err, io.EOF) {
			r.close()
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

func (r *leafReader) read(rows int) (*entries, error) {
	e, isList := &entries{kind: r.column.Type().Kind()}, r.column.MaxRepetitionLevel() > 0
	// A list's last row may go on in the next page.
	for rows > 0 || isList {
		if more, err := r.advance(); err != nil {
			return nil, err
		} else if !more {
			break
		}
		end := min(r.entry+rows, int(r.page.NumValues()))
		if isList {
			levels := r.page.RepetitionLevels()
			for end = r.entry; end < len(levels) && (levels[end] > 0 || rows > 0); end++ {
				if levels[end] == 0 {
					rows--
				}
			}
			if end == r.entry {
				break
			}
			e.repetitions = append(e.repetitions, levels[r.entry:end]...)
		} else {
			rows -= end - r.entry
		}
		values := end - r.entry
		if most := r.column.MaxDefinitionLevel(); most > 0 {
			levels := r.page.DefinitionLevels()[r.entry:end]
			e.definition, values = append(e.definition, levels...), bytes.Count(levels, []byte{byte(most)})
		}
		if err := e.add(r.page, r.value, r.value+values); err != nil {
			return nil, err
		}
		e.count, r.entry, r.value = e.count+end-r.entry, end, r.value+values
	}
	if rows > 0 {
		return nil, fmt.Errorf("it has fewer rows than the file states: %w", io.ErrUnexpectedEOF)
	}
	return e, nil
}

var widths = map[parquet.Kind]int{
	parquet.Boolean: 1, parquet.Int32: 4, parquet.Int64: 8, parquet.Int96: 12, parquet.Float: 4, parquet.Double: 8,
}

// add copies a range of a page's values.
func (e *entries) add(page parquet.Page, from, to int) error {
	if from == to {
		return nil
	}
	values, positions := page.Data(), []int32(nil)
	if dictionary := page.Dictionary(); dictionary != nil {
		positions, values = values.Int32()[from:to], dictionary.Page().Data()
	}
	data, offsets := values.Data()
	if e.width = widths[e.kind]; values.Kind() == encoding.FixedLenByteArray {
		_, e.width = values.FixedLenByteArray()
	}
	at := func(i int) int {
		if positions != nil {
			return int(positions[i])
		}
		return from + i
	}
	switch {
	case e.kind == parquet.Boolean:
		for i := range to - from {
			e.data = append(e.data, data[at(i)/8]>>(at(i)%8)&1)
		}
	case e.kind == parquet.ByteArray:
		for i := range to - from {
			if e.data = append(e.data, data[offsets[at(i)]:offsets[at(i)+1]]...); len(e.data) > math.MaxInt32 {
				return errors.New("a few of its rows hold over 2 GiB")
			}
			e.ends = append(e.ends, int32(len(e.data)))
		}
	case positions == nil:
		e.data = append(e.data, data[from*e.width:to*e.width]...)
	case e.width == 4:
		e.data = appendAt[uint32](e.data, data, positions)
	case e.width == 8:
		e.data = appendAt[uint64](e.data, data, positions)
	default:
		for _, position := range positions {
			e.data = append(e.data, data[int(position)*e.width:][:e.width]...)
		}
	}
	return nil
}

func appendAt[T uint32 | uint64](to, dictionary []byte, positions []int32) []byte {
	known, picked := arrow.GetData[T](dictionary), make([]T, len(positions))
	for i, position := range positions {
		picked[i] = known[position]
	}
	if to == nil {
		return arrow.GetBytes(picked)
	}
	return append(to, arrow.GetBytes(picked)...)
}

// bytesAt returns a value as it is stored.
func (e *entries) bytesAt(i int) []byte {
	switch {
	case e.kind != parquet.ByteArray:
		return e.data[i*e.width:][:e.width]
	case i == 0:
		return e.data[:e.ends[0]]
	}
	return e.data[e.ends[i-1]:e.ends[i]]
}
