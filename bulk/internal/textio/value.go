// Package textio reads and writes tables as CSV and as JSON lines. Such a file states no types, so it is read twice:
// once to count its rows and find a type that holds all of each column, and once for the values.
package textio

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// A kind is a sort of value. They are bits, so that a set of them says what a column holds.
type kind uint16

const (
	null  kind = 0
	truth kind = 1 << iota
	integer
	longInteger // one that a float would round
	fraction
	text
	list
	other  // an object, or an integer of over 64 bits
	misfit // a cell that is no number in the notation of its file
)

// A value is a cell, or a part of one.
type value struct {
	kind kind
	// text is a string's own, or a number in its plainest notation.
	text string
	// written is the value as the file has it.
	written string
	items   []value
}

// numberKind sorts a number that is known to be well formed.
func numberKind(number string, isInteger bool) kind {
	const exactInFloats = 1 << 53
	if !isInteger {
		return fraction
	}
	switch n, err := strconv.ParseInt(number, 10, 64); {
	case err != nil:
		return other
	case n > exactInFloats || n < -exactInFloats:
		return longInteger
	}
	return integer
}

// A guess is what a column has been seen to hold.
type guess struct {
	kinds kind
	item  *guess // of its lists
}

func (g *guess) add(v value) {
	if g.kinds |= v.kind; v.kind == list && g.item == nil {
		g.item = &guess{}
	}
	for _, item := range v.items {
		g.item.add(item)
	}
}

func (g *guess) merge(h *guess) {
	if g.kinds |= h.kinds; h.item != nil {
		if g.item == nil {
			g.item = &guess{}
		}
		g.item.merge(h.item)
	}
}

// dataType returns the type that loses nothing, or nil if the values can be kept only as they were written.
func (g *guess) dataType() arrow.DataType {
	switch {
	case g.kinds&^text == 0:
		return arrow.BinaryTypes.String
	case g.kinds == truth:
		return arrow.FixedWidthTypes.Boolean
	case g.kinds&^(integer|longInteger) == 0:
		return arrow.PrimitiveTypes.Int64
	case g.kinds&^(integer|fraction) == 0:
		return arrow.PrimitiveTypes.Float64
	case g.kinds == list:
		if item := g.item.dataType(); item != nil {
			return arrow.ListOf(item)
		}
	}
	return nil
}

// asWritten marks a column of strings that are each some JSON.
var asWritten = arrow.NewMetadata([]string{"kn.json"}, []string{"true"})

// keep appends a value to a column whose type was guessed from it, among others.
func keep(to array.Builder, v value, isAsWritten bool) {
	if v.kind == null {
		to.AppendNull()
		return
	}
	switch to := to.(type) {
	case *array.StringBuilder:
		if isAsWritten || v.kind != text {
			v.text = v.written
		}
		to.Append(v.text)
	case *array.BooleanBuilder:
		to.Append(strings.EqualFold(v.written, "true"))
	case *array.Int64Builder:
		n, _ := strconv.ParseInt(v.text, 10, 64) // its kind says that it is one
		to.Append(n)
	case *array.Float64Builder:
		x, _ := strconv.ParseFloat(v.text, 64) // overflow gives an infinity
		to.Append(x)
	case *array.ListBuilder:
		to.Append(true)
		for _, item := range v.items {
			keep(to.ValueBuilder(), item, false)
		}
	}
}

// depth is how many lists the first thing in a value is within.
func (v value) depth() int {
	switch {
	case v.kind != list:
		return 0
	case len(v.items) == 0:
		return 1
	}
	return 1 + v.items[0].depth()
}

// checkFed returns an error unless a value is text or numbers within so many lists. Nulls are the model's affair.
func (v value) checkFed(depth int, takesText bool) error {
	switch {
	case v.kind == null:
	case v.kind == misfit:
		return fmt.Errorf("%.40q is not a number", v.written)
	case v.kind != list && depth > 0:
		return fmt.Errorf("%.40s is not a list, as it is in most rows", v.written)
	case v.kind == list && depth == 0:
		return errors.New("it has a list where most rows have one value")
	case depth == 0 && takesText && v.kind != text:
		return fmt.Errorf("%.40s is not a string", v.written)
	}
	for _, item := range v.items {
		if err := item.checkFed(depth-1, takesText); err != nil {
			return err
		}
	}
	return nil
}

// feed appends a value that has been checked to a column of text, or of lists of it.
func feed(to array.Builder, v value) {
	switch lists, isList := to.(*array.ListBuilder); {
	case v.kind == null:
		to.AppendNull()
	case isList:
		lists.Append(true)
		for _, item := range v.items {
			feed(lists.ValueBuilder(), item)
		}
	default:
		to.(*array.StringBuilder).Append(v.text)
	}
}

// depths counts the rows of a column that the model is fed by how deep their lists are. The most usual gives its type.
type depths map[int]int

func (d depths) add(v value) {
	if v.kind != null {
		d[v.depth()]++
	}
}

func (d depths) usual() (depth int) {
	for other, rows := range d {
		if rows > d[depth] || rows == d[depth] && other > depth {
			depth = other
		}
	}
	return depth
}
