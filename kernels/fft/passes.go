package fft

// passes transforms a smooth length as Stockham does: each pass goes from one buffer to the other, and leaves the
// elements in order. It returns the buffer that has the result.
func (p *Plan) passes(roots, x, spare []complex128, spend func(int)) []complex128 {
	spare = spare[:len(x)]
	run := 1
	for _, radix := range p.radices {
		b := butterflies{from: x, to: spare, roots: roots[:len(x)], radix: radix, run: run, apart: len(x) / radix}
		for first := 0; first < b.apart; first += piece {
			end := min(first+piece, b.apart)
			switch spend((end - first) * radix); radix {
			case 2:
				b.ofTwo(first, end)
			case 4:
				b.ofFour(first, end)
			case 5:
				b.ofFive(first, end)
			default:
				b.ofOdd(first, end)
			}
		}
		x, spare, run = spare, x, run*radix
	}
	return x
}

// butterflies are one pass. Number i reads the elements that are apart from i on, and writes those that are a run apart.
// All in one run have the same roots: the powers of the one at the run's start.
type butterflies struct {
	from, to, roots   []complex128
	radix, run, apart int
}

// each calls do for the parts of runs from first to end, with the start of the run and where the first result goes.
func (b *butterflies) each(first, end int, do func(i, n, start, to int)) {
	for start := first - first%b.run; first < end; start += b.run {
		n := min(start+b.run, end) - first
		do(first, n, start, b.radix*start+first-start)
		first += n
	}
}

func (b *butterflies) ofTwo(first, end int) {
	b.each(first, end, func(i, n, start, to int) {
		w := b.roots[start]
		for ; n > 0; n, i, to = n-1, i+1, to+1 {
			x0, x1 := b.from[i], b.from[i+b.apart]
			b.to[to], b.to[to+b.run] = x0+x1, (x0-x1)*w
		}
	})
}

func (b *butterflies) ofFour(first, end int) {
	x, y, apart, run := b.from, b.to, b.apart, b.run
	b.each(first, end, func(i, n, start, to int) {
		w1, w2, w3 := b.roots[start], b.roots[2*start], b.roots[3*start]
		for ; n > 0; n, i, to = n-1, i+1, to+1 {
			x0, x1, x2, x3 := x[i], x[i+apart], x[i+2*apart], x[i+3*apart]
			even, odd, evenGap, oddGap := x0+x2, x1+x3, x0-x2, turned(x1-x3)
			y[to], y[to+run], y[to+2*run], y[to+3*run] = even+odd, (evenGap+oddGap)*w1, (even-odd)*w2, (evenGap-oddGap)*w3
		}
	})
}

func (b *butterflies) ofFive(first, end int) {
	x, y, apart, run := b.from, b.to, b.apart, b.run
	cos1, sin1, cos2, sin2 := real(b.roots[apart]), -imag(b.roots[apart]), real(b.roots[2*apart]), -imag(b.roots[2*apart])
	b.each(first, end, func(i, n, start, to int) {
		for ; n > 0; n, i, to = n-1, i+1, to+1 {
			x0, x1, x2, x3, x4 := x[i], x[i+apart], x[i+2*apart], x[i+3*apart], x[i+4*apart]
			sum1, sum2, gap1, gap2 := x1+x4, x2+x3, turned(x1-x4), turned(x2-x3)
			mid1, off1 := x0+scaled(sum1, cos1)+scaled(sum2, cos2), scaled(gap1, sin1)+scaled(gap2, sin2)
			mid2, off2 := x0+scaled(sum1, cos2)+scaled(sum2, cos1), scaled(gap1, sin2)-scaled(gap2, sin1)
			y[to], y[to+run], y[to+4*run] = x0+sum1+sum2, (mid1+off1)*b.roots[start], (mid1-off1)*b.roots[4*start]
			y[to+2*run], y[to+3*run] = (mid2+off2)*b.roots[2*start], (mid2-off2)*b.roots[3*start]
		}
	})
}

// ofOdd pairs each element with its mirror image, whose roots are the conjugates.
func (b *butterflies) ofOdd(first, end int) {
	var sums, gaps [largestRadix/2 + 1]complex128
	b.each(first, end, func(i, n, start, to int) {
		for ; n > 0; n, i, to = n-1, i+1, to+1 {
			x0, total := b.from[i], b.from[i]
			for j := 1; 2*j < b.radix; j++ {
				x, mirror := b.from[i+j*b.apart], b.from[i+(b.radix-j)*b.apart]
				sums[j], gaps[j], total = x+mirror, turned(mirror-x), total+x+mirror
			}
			b.to[to] = total
			for k := 1; 2*k < b.radix; k++ {
				mid, off, power := x0, complex128(0), 0
				for j := 1; 2*j < b.radix; j++ {
					if power += k; power >= b.radix {
						power -= b.radix
					}
					w := b.roots[power*b.apart]
					mid, off = mid+scaled(sums[j], real(w)), off+scaled(gaps[j], imag(w))
				}
				b.to[to+k*b.run], b.to[to+(b.radix-k)*b.run] = (mid+off)*b.roots[k*start], (mid-off)*b.roots[(b.radix-k)*start]
			}
		}
	})
}
