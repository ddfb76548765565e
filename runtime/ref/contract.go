package ref

import (
	"slices"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/elem"
	"github.com/kn/kn/internal/ir"
)

// addScaled adds scale*row to sums.
func addScaled[T wide](sums []T, scale T, row []T) {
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
		c.stopIfCancelled()
		matrix := right
		if len(b.Dims) > 2 {
			matrix = right[row/m*k*n:]
		}
		for i, x := range left[row*k:][:k] {
			addScaled(sums[row*n:][:n], x, matrix[i*n:])
		}
	}
	return out
}

// windows returns, for each tap and then each window, the offset within one channel that it reads, or -1 for padding.
func (c calculator[T]) windows(w ir.Window, in, out []int) [][]int {
	axes := w.Axes(in, c.sizes)
	ir.Must(0, array.CheckMemory(8*w.Taps()*min(array.Count(out), 1<<30)))
	var taps [][]int
	for tap, more := make([]int, len(axes)), true; more; more = array.Next(tap, w.Kernel) {
		var offsets []int
		for window, more := make([]int, len(axes)), true; more; more = array.Next(window, out) {
			offset := 0
			for i, axis := range axes {
				position := axis.Input(window[i], tap[i])
				if position < 0 || position >= axis.Size {
					offset = -1
					break
				}
				offset = offset*axis.Size + position
			}
			offsets = append(offsets, offset)
		}
		taps = append(taps, offsets)
	}
	return taps
}

// sample fills row with what one tap of every window reads from a channel.
func sample[T wide](row, channel []T, offsets []int, padding T) {
	for i, offset := range offsets {
		row[i] = padding
		if offset >= 0 {
			row[i] = channel[offset]
		}
	}
}

func (c calculator[T]) conv(op ir.Conv, dims []int, x, w array.Array) array.Array {
	out, sums := c.zeros(dims)
	image, filters := c.values(x), c.values(w)
	taps := c.windows(op.Window, x.Dims[2:], dims[2:])
	inArea, outArea := array.Count(x.Dims[2:]), array.Count(dims[2:])
	groupIn, groupOut := w.Dims[1], w.Dims[0]/op.Groups
	row := make([]T, outArea)
	for batch := range dims[0] {
		for channel := range x.Dims[1] {
			c.stopIfCancelled()
			first := channel / groupIn * groupOut
			for tap, offsets := range taps {
				sample(row, image[(batch*x.Dims[1]+channel)*inArea:], offsets, 0)
				for filter := first; filter < first+groupOut; filter++ {
					weight := filters[(filter*groupIn+channel%groupIn)*len(taps)+tap]
					addScaled(sums[(batch*dims[1]+filter)*outArea:][:outArea], weight, row)
				}
			}
		}
	}
	return out
}

func (c calculator[T]) pool(op ir.Pool, dims []int, x array.Array) array.Array {
	out, results := c.zeros(dims)
	image, inArea := c.values(x), array.Count(x.Dims[2:])
	taps := c.windows(op.Window, x.Dims[2:], dims[2:])
	combine, identity := combiner[T](elem.Add), T(0)
	if op.Kind == ir.MaxPool {
		combine, identity = combiner[T](elem.Max), c.scalar(elem.Lowest(x.DType))
	}
	divisors := c.divisors(op, x.Dims[2:], dims[2:])
	row := make([]T, len(divisors))
	for plane := range slices.Chunk(results, len(row)) {
		c.stopIfCancelled()
		sample(plane, image, taps[0], identity)
		for _, offsets := range taps[1:] {
			sample(row, image, offsets, identity)
			for i := range plane {
				plane[i] = combine(plane[i], row[i])
			}
		}
		for i := range plane {
			plane[i] /= divisors[i]
		}
		image = image[inArea:]
	}
	return out
}

// divisors returns what each window of a pool is divided by, counting its taps one by one.
func (c calculator[T]) divisors(op ir.Pool, in, out []int) []T {
	var divisors []T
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
		}
		if op.Kind == ir.MaxPool {
			divisor = 1
		}
		divisors = append(divisors, T(divisor))
	}
	return divisors
}
