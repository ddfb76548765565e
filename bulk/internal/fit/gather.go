package fit

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// leafOf returns the type within all of a column's lists and its dictionary, and how many lists there are.
func leafOf(t arrow.DataType) (leaf arrow.DataType, depth int) {
	switch t := t.(type) {
	case arrow.ListLikeType:
		leaf, depth = leafOf(t.Elem())
		return leaf, depth + 1
	case *arrow.DictionaryType:
		return t.ValueType, 0
	case arrow.ExtensionType: // such as Arrow's tensors of a fixed shape
		return leafOf(t.StorageType())
	}
	return t, 0
}

func isText(t arrow.DataType) bool {
	return t.ID() == arrow.STRING || t.ID() == arrow.LARGE_STRING || t.ID() == arrow.STRING_VIEW
}

func isBytes(t arrow.DataType) bool {
	return t.ID() == arrow.BINARY || t.ID() == arrow.LARGE_BINARY || t.ID() == arrow.BINARY_VIEW
}

// missing is the position of a null.
const missing = -1

// gathered is a column with its lists and its dictionary taken off.
type gathered struct {
	values
	leaf arrow.Array
	// positions says where each value is in leaf. A column without lists has one for every row, good or bad.
	positions []int
}

var (
	errNull   = errors.New("it is null or empty, and the model has no use for a missing value")
	errRagged = errors.New("its lists differ in length")
)

func unwrapped(a arrow.Array) arrow.Array {
	if extension, ok := a.(array.ExtensionArray); ok {
		return extension.Storage()
	}
	return a
}

func gather(column arrow.Array, refuse func(row int, err error)) *gathered {
	g := &gathered{leaf: unwrapped(column)}
	var lists []array.ListLike
	for list, ok := g.leaf.(array.ListLike); ok; list, ok = g.leaf.(array.ListLike) {
		lists, g.leaf = append(lists, list), unwrapped(list.ListValues())
	}
	if lists == nil {
		g.starts, g.dims = steps(column.Len(), 1), [][]int{nil}
		g.positions = slices.Clone(g.starts[:column.Len()])
	} else {
		g.walkRows(lists, refuse)
	}
	if dictionary, ok := g.leaf.(*array.Dictionary); ok {
		g.markNulls()
		for k, position := range g.positions {
			if position != missing {
				g.positions[k] = dictionary.GetValueIndex(position)
			}
		}
		g.leaf = dictionary.Dictionary()
	}
	g.markNulls()
	return g
}

func (g *gathered) markNulls() {
	isAllNull := g.leaf.DataType().ID() == arrow.NULL
	if !isAllNull && len(g.leaf.NullBitmapBytes()) == 0 {
		return
	}
	for k, position := range g.positions {
		if position != missing && (isAllNull || g.leaf.IsNull(position)) {
			g.positions[k] = missing
		}
	}
}

func (g *gathered) walkRows(lists []array.ListLike, refuse func(int, error)) {
	var dims, last []int
	var walk func(depth, i int) error
	walk = func(depth, i int) error {
		start, end := lists[depth].ValueOffsets(i)
		if depth == len(dims) {
			dims = append(dims, int(end-start))
		}
		if lists[depth].IsNull(i) {
			return errNull
		} else if dims[depth] != int(end-start) {
			return errRagged
		}
		for item := int(start); item < int(end); item++ {
			if depth == len(lists)-1 {
				g.positions = append(g.positions, item)
			} else if err := walk(depth+1, item); err != nil {
				return err
			}
		}
		return nil
	}
	rows := lists[0].Len()
	g.starts, g.dims = make([]int, rows+1), make([][]int, rows)
	for row := range rows {
		dims = dims[:0]
		if err := walk(0, row); err != nil {
			refuse(row, err)
		}
		if !slices.Equal(dims, last) {
			last = slices.Clone(dims)
		}
		if g.starts[row+1], g.dims[row] = len(g.positions), last; row == 0 {
			g.positions = slices.Grow(g.positions, min(len(g.positions)*rows, g.leaf.Len()))
		}
	}
}

// rowOf returns the row that has a value.
func (v *values) rowOf(k int) int {
	after, _ := slices.BinarySearch(v.starts, k+1)
	return after - 1
}
