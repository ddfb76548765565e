// Package table says what package bulk needs of a format. In memory, every table is Arrow's arrays.
package table

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// A Column is what is known of one before any row is read.
type Column struct {
	Name   string
	IsList bool
}

// A Choice says which columns of a table are to be read, by their positions.
type Choice struct {
	Kept, Fed []int
	// TakesText says, for each of Fed, whether the model takes strings from it.
	TakesText []bool
}

// A Chooser picks among a table's columns.
type Chooser func([]Column) (Choice, error)

// A Table is an input that has been looked at, and can be read.
type Table struct {
	Rows int64
	// Bytes is about what the chosen columns take in memory.
	Bytes     int64
	Kept, Fed []arrow.Field
	Open      func() (Reader, error)
}

// A Reader goes once through a table. It is never asked for more rows than there are.
type Reader interface {
	Skip(rows int64) error
	// Next leaves what work it can to decode, which any goroutine may call later.
	Next(rows int) (decode func() *Batch, err error)
	Close() error
}

// A Batch is some rows of the chosen columns. Numbers that the model is to be fed may still be text, since only the
// model knows their type.
type Batch struct {
	Rows      int
	Kept, Fed []arrow.Array
	// Faults has the bad rows, by their position.
	Faults map[int]Fault
	// Lines and Texts are where each row is in a text file, and how it is written there. Other formats have none.
	Lines []int
	Texts []string
}

// A Fault is what is wrong with a row.
type Fault struct {
	Column string // if one is to blame
	Err    error
}

// Refuse notes a row's fault, unless it has one.
func (b *Batch) Refuse(row int, column string, err error) {
	if b.Faults == nil {
		b.Faults = map[int]Fault{}
	}
	if !b.IsBad(row) {
		b.Faults[row] = Fault{column, err}
	}
}

// IsBad reports whether a row has a fault.
func (b *Batch) IsBad(row int) bool { return b.Faults[row].Err != nil }

// BadRows returns the rows that have faults, in order.
func (b *Batch) BadRows() []int { return slices.Sorted(maps.Keys(b.Faults)) }

// A Writer writes one file of rows. Close ends the file, but does not close what it is written to.
type Writer interface {
	Write(columns []arrow.Array) error
	Close() error
}

// Pick returns the items at the positions.
func Pick[T any](items []T, positions []int) []T {
	picked := make([]T, len(positions))
	for i, position := range positions {
		picked[i] = items[position]
	}
	return picked
}

// ColumnsOf describes fields to a Chooser.
func ColumnsOf(fields []arrow.Field) []Column {
	columns := make([]Column, len(fields))
	for i, field := range fields {
		_, isList := field.Type.(arrow.ListLikeType)
		columns[i] = Column{field.Name, isList}
	}
	return columns
}

// ItemsKey is where a field's metadata has the names of the items in each of its lists, as JSON.
const ItemsKey = "kn.labels"

// WithItems returns a field of lists that all have items of these names.
func WithItems(field arrow.Field, names []string) arrow.Field {
	listed, _ := json.Marshal(names) // strings cannot fail
	field.Metadata = arrow.NewMetadata([]string{ItemsKey}, []string{string(listed)})
	return field
}

// Items returns what WithItems was given, or nil.
func Items(field arrow.Field) (names []string) {
	listed, _ := field.Metadata.GetValue(ItemsKey)
	_ = json.Unmarshal([]byte(listed), &names) // which leaves nil if there is nothing
	return names
}
