package kernels

import (
	"cmp"
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// An order lists the axes of a tensor as they lie in memory, outermost first. A result takes the order of its
// operands where it can, and so a convolution's channels-last order lasts through a network without any layout pass.

// ChannelsLast returns the order batch, spatial..., channels.
func ChannelsLast(rank int) []int { return withLast(array.Axes(rank), 1) }

func byteProductOrder(op ir.ByteProduct, rank int) []int {
	column, _ := op.Axes(rank)
	return withLast(array.Axes(rank), column)
}

// withLast returns the order with one axis moved to the end.
func withLast(order []int, axis int) []int {
	return append(slices.DeleteFunc(slices.Clone(order), func(a int) bool { return a == axis }), axis)
}

// Order returns the order in which the axes of v most likely lie. Axes that v repeats keep their row-major places.
func (v View) Order() []int {
	order := array.Axes(v.Rank())
	places := slices.DeleteFunc(slices.Clone(order), v.IsRepeated)
	sorted := slices.Clone(places)
	slices.SortStableFunc(sorted, func(a, b int) int { return cmp.Compare(typical(v.Strides[b]), typical(v.Strides[a])) })
	for i, place := range places {
		order[place] = sorted[i]
	}
	return order
}

// typical returns the magnitude of a size when every symbol is large. It only ever guides a choice of order.
func typical(s shape.Size) int {
	const large = 1000
	n, fixed := s.Int()
	if !fixed {
		symbols := map[string]int{}
		for _, name := range s.Symbols() {
			symbols[name] = large
		}
		n, _ = s.Eval(symbols)
	}
	return max(n, -n)
}

// commonOrder returns the order of the first operand among those that repeat the fewest axes.
func commonOrder(rank int, operands []View) []int {
	order, most := array.Axes(rank), 0
	for _, v := range operands {
		if varying := len(slices.DeleteFunc(array.Axes(rank), v.IsRepeated)); varying > most {
			order, most = v.Order(), varying
		}
	}
	return order
}
