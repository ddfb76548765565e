package eval

import (
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
)

// addScaled adds scale*row to sums.
func (c calculator[T]) addScaled(sums []T, scale T, row []T) {
	for ; len(sums) > slab; sums, row = sums[slab:], row[slab:] {
		c.addScaled(sums[:slab], scale, row)
	}
	c.spend(len(sums))
	row = row[:len(sums)]
	for j := range sums {
		sums[j] += scale * row[j]
	}
}

func (c calculator[T]) matMul(dims []int, a, b array.Array) array.Array {
	m, k, n := dims[len(dims)-2], a.Dims[len(a.Dims)-1], dims[len(dims)-1]
	out, sums := c.zeros(dims)
	left, right := c.values(a), c.values(b)
	for row := range len(sums) / n {
		matrix := right
		if len(b.Dims) > 2 {
			matrix = right[row/m*k*n:]
		}
		for i, x := range left[row*k:][:k] {
			c.addScaled(sums[row*n:][:n], x, matrix[i*n:])
		}
	}
	return out
}

// eachTap visits each tap in order, with the offset within one channel that it reads for each window, or -1 for padding.
func (c calculator[T]) eachTap(w ir.Window, in, out []int, visit func(tap int, offsets []int64)) {
	axes, offsets := w.Axes(in, c.sizes), elem.As[int64](c.allocate(dtype.I64, out).Data)
	tap, window := make([]int, len(axes)), make([]int, len(axes))
	for number := range w.Taps() {
		for j := range offsets {
			offset := 0
			for i, axis := range axes {
				position := axis.Input(window[i], tap[i])
				if position < 0 || position >= axis.Size {
					offset = -1
					break
				}
				offset = offset*axis.Size + position
			}
			offsets[j] = int64(offset)
			array.Next(window, out)
			c.spend(1)
		}
		visit(number, offsets)
		array.Next(tap, w.Kernel)
	}
}

// sample fills row with what one tap of every window reads from a channel.
func (c calculator[T]) sample(row, channel []T, offsets []int64, padding T) {
	for ; len(row) > slab; row, offsets = row[slab:], offsets[slab:] {
		c.sample(row[:slab], channel, offsets[:slab], padding)
	}
	c.spend(len(row))
	for i, offset := range offsets {
		row[i] = padding
		if offset >= 0 {
			row[i] = channel[offset]
		}
	}
}

func (c calculator[T]) conv(op ir.Conv, dims []int, x, w array.Array) array.Array {
	out, sums := c.zeros(dims)
	if w.Len() == 0 {
		return out
	}
	image, filters := c.values(x), c.values(w)
	inArea, outArea, taps := array.Count(x.Dims[2:]), array.Count(dims[2:]), op.Window.Taps()
	groupIn, groupOut := w.Dims[1], w.Dims[0]/op.Groups
	_, row := c.zeros(dims[2:])
	c.eachTap(op.Window, x.Dims[2:], dims[2:], func(tap int, offsets []int64) {
		for batch := range dims[0] {
			for channel := range x.Dims[1] {
				first := channel / groupIn * groupOut
				c.sample(row, image[(batch*x.Dims[1]+channel)*inArea:], offsets, 0)
				for filter := first; filter < first+groupOut; filter++ {
					weight := filters[(filter*groupIn+channel%groupIn)*taps+tap]
					c.addScaled(sums[(batch*dims[1]+filter)*outArea:][:outArea], weight, row)
				}
			}
		}
	})
	return out
}

func (c calculator[T]) pool(op ir.Pool, dims []int, x array.Array) array.Array {
	out, results := c.zeros(dims)
	image, inArea := c.values(x), array.Count(x.Dims[2:])
	combine, identity := combiner[T](elem.Add), T(0)
	if op.Kind == ir.MaxPool {
		combine, identity = combiner[T](elem.Max), c.scalar(elem.Lowest(x.DType))
	}
	_, row := c.zeros(dims[2:])
	c.eachTap(op.Window, x.Dims[2:], dims[2:], func(tap int, offsets []int64) {
		for number := range len(results) / len(row) {
			plane := results[number*len(row):][:len(row)]
			if tap == 0 {
				c.sample(plane, image[number*inArea:], offsets, identity)
				continue
			}
			c.sample(row, image[number*inArea:], offsets, identity)
			for i := range plane {
				plane[i] = combine(plane[i], row[i])
				c.spend(1)
			}
		}
	})
	divisors := c.divisors(op, x.Dims[2:], dims[2:])
	for plane := range slices.Chunk(results, len(row)) {
		for i := range plane {
			plane[i] /= divisors[i]
			c.spend(1)
		}
	}
	return out
}

// divisors returns what each window of a pool is divided by, counting its taps one by one.
func (c calculator[T]) divisors(op ir.Pool, in, out []int) []T {
	_, divisors := c.zeros(out)
	divisors = divisors[:0]
	axes := op.Window.Axes(in, c.sizes)
	for window, more := make([]int, len(out)), true; more; more = array.Next(window, out) {
		divisor := 1
		for i, axis := range axes {
			lo, hi, counted := 0, axis.Size, 0
			if op.Kind == ir.PaddedAveragePool {
				lo, hi = -axis.Before, axis.Size+axis.After
			}
			for tap := range axis.Kernel {
				if position := axis.Input(window[i], tap); position >= lo && position < hi {
					counted++
				}
			}
			divisor *= counted
			c.spend(axis.Kernel)
		}
		if op.Kind == ir.MaxPool || op.Kind == ir.SumPool {
			divisor = 1
		}
		divisors = append(divisors, T(divisor))
	}
	return divisors
}
