package ir

import (
	"errors"
	"maps"
	"strconv"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/shape"
)

// Sizes evaluates sizes for one set of values of the symbols. A size that cannot be evaluated fails with [Failf].
// It remembers results, and so is not safe for concurrent use.
type Sizes struct {
	symbols map[string]int
	known   map[shape.Size]int
}

// NewSizes returns an evaluator over symbols, to which the caller may add but whose values it must not change.
func NewSizes(symbols map[string]int) *Sizes { return &Sizes{symbols: symbols} }

// Fork returns an evaluator of the same symbols, for another goroutine.
func (s *Sizes) Fork() *Sizes { return NewSizes(s.symbols) }

// With returns an evaluator that knows one more symbol.
func (s *Sizes) With(symbol shape.Size, value int) *Sizes {
	name, _ := symbol.Name()
	symbols := map[string]int{name: value}
	maps.Copy(symbols, s.symbols)
	return NewSizes(symbols)
}

// Int returns the value of a size.
func (s *Sizes) Int(size shape.Size) int {
	if n, fixed := size.Int(); fixed {
		return n
	}
	n, ok := s.known[size]
	if !ok {
		var err error
		if n, err = size.Eval(s.symbols); errors.Is(err, strconv.ErrRange) {
			Failf("size %v is %w: it overflows", size, limits.ErrExceeded)
		}
		Must(n, err)
		if s.known == nil {
			s.known = map[shape.Size]int{}
		}
		s.known[size] = n
	}
	return n
}

// Eval is Int for a size that is asked for once, and may have no value.
func (s *Sizes) Eval(size shape.Size) (int, error) { return size.Eval(s.symbols) }

// Ints returns the value of each size.
func (s *Sizes) Ints(sizes []shape.Size) []int {
	ints := make([]int, len(sizes))
	for i, size := range sizes {
		ints[i] = s.Int(size)
	}
	return ints
}

// Dims returns the sizes of a type, and fails if their product would overflow.
func (s *Sizes) Dims(t Type) []int {
	dims := s.Ints(t.Shape)
	Must(array.ByteSize(t.DType, dims))
	return dims
}
