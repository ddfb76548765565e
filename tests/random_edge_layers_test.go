package tests

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
)

// edgeSources make the values with which the graphs of TestRandomEdges start.
var edgeSources = map[string]func(*edges) known{
	"end points":             (*edges).endPoints,
	"counts by a product":    (*edges).countByProduct,
	"counts by a conv":       func(e *edges) known { return e.countByConv(e.smallConv()) },
	"counts by a wide conv":  func(e *edges) known { return e.countByConv(e.wideConv()) },
	"means of a mask":        (*edges).meanOfMask,
	"outliers in a conv":     func(e *edges) known { return e.learnedConv(e.smallConv()) },
	"outliers in wide convs": func(e *edges) known { return e.learnedConv(e.wideConv()) },
	"transposed conv":        (*edges).convTranspose,
	"norms":                  (*edges).norm,
}

func (e *edges) smallConv() convCase {
	sizes := anyOf(e, [3]int{3, 5, 1}, [3]int{9, 9, 9}, [3]int{4, 8, 4}, [3]int{4, 6, 2})
	return convCase{1, sizes[0], sizes[1], sizes[2], square(7, anyOf(e, 1, 3, 3, 5), anyOf(e, 1, 2), e.random.IntN(3)), nil}
}

// wideConv is large enough for Winograd's method to pay.
func (e *edges) wideConv() convCase {
	return convCase{1, 32, 32, 1, square(anyOf(e, 15, 16), 3, 1, e.random.IntN(2)), nil}
}

// holed sets a rectangle of every channel to 0.
func (e *edges) holed(x table) table {
	size := x.dims[2]
	top, left, side := e.random.IntN(size), e.random.IntN(size), e.random.IntN(size)
	return x.apply(func(value float64, at []int) float64 {
		if at[2] >= top && at[2] < top+side && at[3] >= left && at[3] < left+side {
			return 0
		}
		return value
	})
}

// positive returns values near 1, whose sums have small relative errors since nothing cancels.
func (e *edges) positive(dims ...int) table {
	return e.uniform(0.5, dims...).apply(func(value float64, _ []int) float64 { return value + 1 })
}

func (e *edges) planted(x table, value float64) table {
	x.values[e.random.IntN(len(x.values))] = value
	return x
}

// learned returns data and filters, of which one may hold an outlier.
func (e *edges) learned(dataDims, filterDims []int) (x, filters known) {
	data, weights := e.holed(e.positive(dataDims...)), e.positive(filterDims...)
	if e.chance(3) {
		weights = e.planted(weights, anyOf(e, inf, -inf, nan))
	} else if !e.chance(4) {
		data = e.planted(data, e.outlier())
	}
	return e.leaf(data, false), e.leaf(weights, !e.chance(4))
}

// conv takes the padding as data, half of the time by saying so with a Pad.
func (e *edges) conv(c convCase, x, filters known) known {
	s, options := c.Window[0], c.options()
	if e.chance(2) {
		amounts := []int{0, 0, s.Before, s.Before}
		x.Value = e.Pad(x.Value, graph.PadOptions{Before: amounts, After: amounts})
		options.Padding, options.PaddingAfter = nil, nil
	}
	c.Window = square(s.Size+2*s.Before, s.Kernel, s.Stride, 0)
	padded := tabulate(c.Window.inputDims(c.Batch, c.In), func(at []int) float64 {
		if row, column := at[2]-s.Before, at[3]-s.Before; min(row, column) >= 0 && max(row, column) < s.Size {
			return x.want.at(at[0], at[1], row, column)
		}
		return 0
	})
	return known{Value: e.Conv(x.Value, filters.Value, options), want: c.naive(padded, filters.want).roundedTo(dtype.F32)}
}

func (e *edges) countByConv(c convCase) known {
	x := e.holed(e.whole(1, anyOf(e, 1, 255), c.Window.inputDims(c.Batch, c.In)...))
	step, lowest := anyOf(e, 1, 1, 1.0/16), anyOf(e, 1, -2)
	filters := e.whole(lowest, 1, c.filterDims()...).apply(func(value float64, _ []int) float64 { return value * step })
	return e.conv(c, e.leaf(x, false), e.leaf(filters, !e.chance(4)))
}

func (e *edges) learnedConv(c convCase) known {
	x, filters := e.learned(c.Window.inputDims(c.Batch, c.In), c.filterDims())
	y := e.conv(c, x, filters)
	y.rounded = true
	return y
}

func (e *edges) countByProduct() known {
	depth := anyOf(e, 3, 7, 41)
	x, y := e.leaf(e.whole(0, 1, 5, depth), false), e.leaf(e.whole(0, anyOf(e, 1, 9), depth, 6), true)
	return known{Value: e.MatMul(x.Value, y.Value), want: tabulate([]int{5, 6}, func(at []int) (total float64) {
		for i := range depth {
			total += x.want.at(at[0], i) * y.want.at(i, at[1])
		}
		return total
	})}
}

func (e *edges) meanOfMask() known {
	const size = 12
	kernel, level := anyOf(e, 3, 5, 7, 11, size), anyOf(e, 1, 3, 255)
	c := poolCase{Batch: 1, Channels: 3, Window: square(size, kernel, 1, 0)}
	x := e.leaf(e.holed(e.whole(level, level, c.Window.inputDims(1, 3)...)), false)
	v := e.AveragePool(x.Value, c.Window.options())
	if kernel == size {
		v = e.ReduceKeeping(graph.ReduceMean, x.Value, 2, 3)
	}
	return known{Value: v, want: c.naive(x.want, func(s []float64, _ int) float64 { return mean(s) }).roundedTo(dtype.F32)}
}

func (e *edges) convTranspose() known {
	const size, in, out = 4, 2, 3 // the channels are those of a group
	groups, length := anyOf(e, 1, 1, 2), [2]int{}
	var options graph.ConvTransposeOptions
	var kernel []int
	for axis := range length {
		taps, stride, dilation, extra := 1+e.random.IntN(5), 1+e.random.IntN(3), anyOf(e, 1, 1, 1, 2), e.random.IntN(2)
		padding := e.random.IntN(min(taps, 3))
		length[axis] = (size-1)*stride + (taps-1)*dilation + 1 - 2*padding + extra
		kernel, options.Strides = append(kernel, taps), append(options.Strides, stride)
		options.Dilations, options.Padding = append(options.Dilations, dilation), append(options.Padding, padding)
		options.OutputPadding, options.Groups = append(options.OutputPadding, extra), groups
	}
	x, filters := e.learned([]int{1, groups * in, size, size}, append([]int{groups * in, out}, kernel...))
	want := tabulate([]int{1, groups * out, length[0], length[1]}, func(at []int) (total float64) {
		eachIndex(append([]int{in}, kernel...), func(tap []int) {
			from := []int{0, at[1]/out*in + tap[0], 0, 0}
			for axis, stride := range options.Strides {
				reach := at[2+axis] + options.Padding[axis] - tap[1+axis]*options.Dilations[axis]
				if from[2+axis] = reach / stride; reach < 0 || reach%stride != 0 || reach/stride >= size {
					return
				}
			}
			total += x.want.at(from...) * filters.want.at(from[1], at[1]%out, tap[1], tap[2])
		})
		return total
	})
	return known{e.ConvTranspose(x.Value, filters.Value, options), want.roundedTo(dtype.F32), true}
}

// norm divides rows by their length, in one of many spellings. The square of the outlier is beyond an f16.
func (e *edges) norm() known {
	x := e.leaf(e.planted(e.whole(-3, 3, 3, 16), anyOf(e, 300.0, -2000)), false)
	squares := e.combine(graph.Mul, x, x)
	if e.chance(2) {
		squares.Value = e.Pow(x.Value, e.Scalar(e.storage, 2))
	}
	op, total := graph.ReduceSum, sum
	if e.chance(2) {
		op, total = graph.ReduceMean, mean
	}
	totals := tabulate([]int{3, 1}, func(at []int) float64 { return total(squares.want.line(at, 1)) })
	length := known{e.ReduceKeeping(op, squares.Value, 1), totals, true}
	length = e.root(e.with(anyOf(e, graph.Add, graph.Max), length, 1e-4))
	if e.chance(2) {
		return e.combine(graph.Div, x, length)
	}
	return e.combine(graph.Mul, x, length.mapped(e.Reciprocal(length.Value), func(x float64) float64 { return 1 / x }))
}
