// Package nms does ONNX's non-maximum suppression. Each class costs only its own candidates.
package nms

import (
	"slices"
	"unsafe"

	"github.com/kn/kn/internal/core/elem"
)

// Settings say which boxes are kept.
type Settings struct {
	Centred     bool // a box is a centre and an extent, and not two corners in any order
	Limit       int  // for each sample and class
	MaxOverlap  float32
	HasMinScore bool
	MinScore    float32
}

// A box has its lower and upper edges on two axes.
type box struct {
	lo, hi [2]float32
	area   float32
}

func (s Settings) boxOf(c [4]float32) (b box) {
	for i := range 2 {
		if b.lo[i], b.hi[i] = min(c[i], c[i+2]), max(c[i], c[i+2]); s.Centred {
			b.lo[i], b.hi[i] = c[i]-c[i+2]/2, c[i]+c[i+2]/2
		}
	}
	b.area = (b.hi[0] - b.lo[0]) * (b.hi[1] - b.lo[1])
	return b
}

// overlap returns the intersection over the union, which is NaN for two empty boxes.
func (a *box) overlap(b *box) float32 {
	side := func(i int) float32 { return max(min(a.hi[i], b.hi[i])-max(a.lo[i], b.lo[i]), 0) }
	shared := float32(side(0) * side(1)) // the conversion keeps the compiler from fusing the product
	return shared / (a.area + b.area - shared)
}

// isCovered reports whether one of the boxes overlaps b too much.
func (s Settings) isCovered(b *box, boxes []box) bool {
	for i := range boxes {
		// Most pairs are apart. They are tested with one branch, which is then easy to predict.
		a := &boxes[i]
		meets := flag(a.lo[0] < b.hi[0]) & flag(b.lo[0] < a.hi[0]) & flag(a.lo[1] < b.hi[1]) & flag(b.lo[1] < a.hi[1])
		if (meets != 0 || s.MaxOverlap < 0) && a.overlap(b) > s.MaxOverlap {
			return true
		}
	}
	return false
}

func flag(is bool) uint8 {
	if is {
		return 1
	}
	return 0
}

// piece is the most items that are gone through between two calls of spend.
const piece = 1 << 14

// Suppress takes boxes [samples, n] and scores [samples, classes, n]. It returns the sample, the class and the position of
// each box that it keeps, best first within a class. It tells spend the bytes that it is about to allocate, or 0 in long work.
func (s Settings) Suppress(boxes [][4]float32, scores []float32, samples int, spend func(bytes int)) (chosen [][3]int64) {
	if len(scores) == 0 || s.Limit <= 0 {
		return nil
	}
	n := len(boxes) / samples
	classes := len(scores) / samples / n
	var queue candidates
	var kept strips
	work := 0
	progress := func(items int) {
		if work += items; work >= piece {
			work = 0
			spend(0)
		}
	}
	for row := range samples * classes {
		queue = queue[:0]
		for first := 0; first < n; first += piece {
			queue = s.addCandidates(queue, scores[row*n:][first:min(first+piece, n)], first, spend)
			progress(min(piece, n))
		}
		for i := len(queue)/2 - 1; i >= 0; i-- {
			queue.sink(i)
			progress(1)
		}
		boxAt := func(position uint32) box { progress(1); return s.boxOf(boxes[row/classes*n+int(position)]) }
		kept.reset(s.worthStrips(len(queue)), func(i int) box { return boxAt(uint32(queue[i])) }, spend)
		for end := len(chosen) + min(s.Limit, n); len(queue) > 0 && len(chosen) < end; {
			at := queue.takeBest()
			b := boxAt(at)
			near := kept.under(&b)
			if slices.ContainsFunc(near, func(others []box) bool { progress(1 + len(others)); return s.isCovered(&b, others) }) {
				continue
			}
			for i := range near {
				near[i] = add(near[i], b, spend)
			}
			chosen = add(chosen, [3]int64{int64(row / classes), int64(row % classes), int64(at)}, spend)
		}
	}
	return chosen
}

// worthStrips returns how many of the candidates to lay out strips for: all, or none if that cannot pay.
func (s Settings) worthStrips(candidates int) int {
	if s.MaxOverlap < 0 || s.Limit < candidates/s.Limit*8 { // below 0, boxes that are far apart suppress each other too
		return 0
	}
	return candidates
}

// add is append, with any new memory counted first.
func add[T any](list []T, item T, spend func(bytes int)) []T {
	if len(list) == cap(list) {
		room := 2*len(list) + 16
		spend(room * int(unsafe.Sizeof(item)))
		list = append(make([]T, 0, room), list...)
	}
	return append(list, item)
}

func (s Settings) addCandidates(queue candidates, scores []float32, first int, spend func(bytes int)) candidates {
	for i := 0; i < len(scores); i++ {
		if s.HasMinScore {
			i += firstAbove(scores[i:], s.MinScore)
		}
		if i < len(scores) {
			queue = add(queue, uint64(elem.SortKey(-scores[i]))<<32|uint64(first+i), spend)
		}
	}
	return queue
}

func firstAbove(scores []float32, least float32) (i int) {
	for rest := scores; len(rest) >= 4; rest, i = rest[4:], i+4 {
		if rest[0] > least || rest[1] > least || rest[2] > least || rest[3] > least {
			break
		}
	}
	for i < len(scores) && !(scores[i] > least) {
		i++
	}
	return i
}

// candidates are a heap, so that those after the last box that is kept need no sorting. Each has the key of its score
// above its position, and the least is the best.
type candidates []uint64

func (c candidates) sink(at int) {
	for child := 2*at + 1; child < len(c); at, child = child, 2*child+1 {
		if child+1 < len(c) {
			child += int(flag(c[child+1] < c[child]))
		}
		if c[at] < c[child] {
			return
		}
		c[at], c[child] = c[child], c[at]
	}
}

func (c *candidates) takeBest() uint32 {
	all := *c
	best := uint32(all[0])
	all[0], *c = all[len(all)-1], all[:len(all)-1]
	c.sink(0)
	return best
}
