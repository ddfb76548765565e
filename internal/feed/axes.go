package feed

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kn/kn/shape"
)

// TextDims returns the sizes that numbers written as text should have for an input, given those that they were read
// with. Text has no handy way to write axes of size 1, so they are added where only one meaning is possible.
// Sizes that cannot fit are returned as they are, for the run to refuse.
func TextDims(dims []int, want shape.Shape) ([]int, error) {
	fitted := addAxes(dims, want)
	if isColumn := len(dims) == 2 && dims[1] == 1; isColumn && !Fits(fitted, want) && Fits(addAxes(dims[:1], want), want) {
		return nil, fmt.Errorf("a column of %d values stands for as many samples, which do not fit %v: "+
			"if it is one sample, write it as a row", dims[0], want)
	}
	return fitted, nil
}

// Columns returns how many columns a table for an input has, or 0 if its shape does not say.
func Columns(want shape.Shape) int {
	if len(want) == 0 {
		return 0
	}
	n, isFixed := want[len(want)-1].Int()
	if !isFixed && len(want) == 1 {
		return 1 // several rows fit only as a column, and one row is never joined into a number
	}
	return n
}

func addAxes(dims []int, want shape.Shape) []int {
	if Fits(dims, want) {
		return dims
	}
	if missing := len(want) - len(dims); missing > 0 {
		padded := append(ones(missing), dims...)
		// Data that reaches the batch axis lacks an inner axis, as in [time,batch,features], and not the outer ones.
		reachesBatch := slices.ContainsFunc(want[missing:], isBatch)
		if Fits(padded, want) && !reachesBatch {
			return padded
		}
	}
	// A table always has two axes, so one row or column stands for a list too. It goes where the input has room.
	long := slices.DeleteFunc(slices.Clone(dims), func(n int) bool { return n == 1 })
	roomy := slices.DeleteFunc(slices.Clone(want), func(size shape.Size) bool { return size == shape.Fixed(1) })
	if len(dims) > 2 || len(long) > 1 || len(roomy) > 1 || len(long) > len(roomy) {
		return dims
	}
	list := ones(len(want))
	if len(long) == 1 {
		list[slices.Index(want, roomy[0])] = long[0]
	}
	if Fits(list, want) {
		return list
	}
	return dims
}

func ones(n int) []int { return slices.Repeat([]int{1}, n) }

// Fits reports whether sizes have the rank of a shape, and those of its sizes that are fixed.
func Fits(dims []int, want shape.Shape) bool {
	return slices.EqualFunc(dims, want, func(n int, size shape.Size) bool {
		fixed, isFixed := size.Int()
		return !isFixed || fixed == n
	})
}

func isBatch(size shape.Size) bool { return named(size, "batch", "n") }

// named reports whether size is a symbol that holds the word or is the letter, in either case.
func named(size shape.Size, word, letter string) bool {
	name, _ := size.Name()
	name = strings.ToLower(name)
	return strings.Contains(name, word) || name == letter
}
