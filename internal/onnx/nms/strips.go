package nms

import "math"

// strips hold the boxes that have been kept, each in all the strips of one axis that it reaches. A candidate then meets
// only its neighbours. A strip is at least as wide as the mean box, so a box is in three of them on average.
type strips struct {
	boxes        [][]box
	start, scale float64
}

// reset lays out empty strips for some candidates. Few candidates, or any that are not finite, get a single strip.
func (s *strips) reset(count int, boxOf func(i int) box, spend func(bytes int)) {
	const boxesPerStrip, headerBytes = 16, 24
	lo, hi, widths := math.Inf(1), math.Inf(-1), 0.0
	for i := range count {
		b := boxOf(i)
		lo, hi, widths = min(lo, float64(b.lo[0])), max(hi, float64(b.hi[0])), widths+math.Abs(float64(b.hi[0])-float64(b.lo[0]))
	}
	n := min((hi-lo)*float64(count)/widths, float64(count/boxesPerStrip))
	if s.start, s.scale = lo, n/(hi-lo); !(n >= 2) {
		n, s.scale = 1, 0
	}
	if int(n) > cap(s.boxes) {
		spend(int(n) * headerBytes)
		s.boxes = append(make([][]box, 0, int(n)), s.boxes[:cap(s.boxes)]...)
	}
	s.boxes = s.boxes[:int(n)]
	for i := range s.boxes {
		s.boxes[i] = s.boxes[i][:0]
	}
}

// under returns the strips that a box reaches.
func (s *strips) under(b *box) [][]box {
	if s.scale == 0 {
		return s.boxes
	}
	at := func(edge float32) int { return min(max(int((float64(edge)-s.start)*s.scale), 0), len(s.boxes)-1) }
	return s.boxes[at(b.lo[0]) : max(at(b.lo[0]), at(b.hi[0]))+1]
}
