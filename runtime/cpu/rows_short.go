package cpu

import (
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// Rows that do not fill a vector or two are mapped many at a time. They are transposed, so that each pass over them is
// a few elementwise loops down the columns.
type shortRows struct{ floatLoops }

const shortRow, shortRowsAtOnce = 15, 256

// columns are the transposed rows, and three spare ones.
type columns struct {
	memory   []byte
	n, bytes int
}

func (c columns) at(i int) []byte { return c.memory[i*c.bytes:][:c.bytes] }

// fold combines all columns into the spare one that it returns.
func (c columns) fold(combine elem.Loop) []byte {
	total := c.at(c.n)
	copy(total, c.at(0))
	for i := 1; i < c.n; i++ {
		combine(total, total, c.at(i), nil)
	}
	return total
}

func (c columns) apply(loop elem.Loop, operand []byte) {
	for i := range c.n {
		loop(c.at(i), c.at(i), operand, nil)
	}
}

// sumOf returns the sum of what a loop makes of each column.
func (s *shortRows) sumOf(c columns, loop elem.Loop) []byte {
	total, term := c.at(c.n), c.at(c.n+1)
	clear(total)
	for i := range c.n {
		loop(term, c.at(i), c.at(i), nil)
		s.add(total, total, term, nil)
	}
	return total
}

func (s *shortRows) softmax(c columns, isLog bool) {
	c.apply(s.sub, c.fold(s.larger))
	if isLog {
		sum := s.sumOf(c, s.exp)
		s.log(sum, sum, nil, nil)
		c.apply(s.sub, sum)
		return
	}
	c.apply(s.exp, nil)
	c.apply(s.div, c.fold(s.add))
}

// with applies a loop to a column and a number.
func (c columns) with(loop elem.Loop, column []byte, number float32) []byte {
	spare := c.at(c.n + 2)
	elem.As[float32](spare)[0] = number
	elem.Fill(spare, spare[:4])
	loop(column, column, spare, nil)
	return column
}

func (s *shortRows) normalize(c columns, op ir.Normalize, scale, bias []float32) {
	// The second round takes out what the first mean has lost by rounding.
	for round := 0; round < 2 && op.Center; round++ {
		c.apply(s.sub, c.with(s.div, c.fold(s.add), float32(c.n)))
	}
	deviation := c.with(s.add, c.with(s.div, s.sumOf(c, s.mul), float32(c.n)), float32(op.Epsilon))
	s.sqrt(deviation, deviation, nil, nil)
	c.apply(s.div, deviation)
	for i := 0; i < c.n && scale != nil; i++ {
		c.with(s.add, c.with(s.mul, c.at(i), scale[i]), bias[i])
	}
}
