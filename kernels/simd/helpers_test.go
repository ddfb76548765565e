package simd

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/kn/kn/internal/core/elem"
)

// eachSet runs a test for every instruction set of this processor, the portable one included.
func eachSet(t *testing.T, test func(t *testing.T, s *Set, f *fence)) {
	for _, s := range Available() {
		t.Run(s.Name, func(t *testing.T) { test(t, s, &fence{t: t, random: rand.New(rand.NewPCG(1, 2))}) })
	}
}

// A fence hands out operands that lie against guard pages, and notices writes beside them.
type fence struct {
	t       *testing.T
	random  *rand.Rand
	regions [][]byte
	used    [][2]int
	gap     int // from the guard page, in elements: at the start if it is 0 or more, and else at the end
}

const (
	regionBytes = 1 << 18
	margin      = 128
	sentinel    = 0xa5
)

// placements returns the gaps to test: hard against either guard page, and every alignment.
func placements() []int { return []int{-1, 0, 1, 2, 3, 4, 5, 6, 7} }

// reset checks the margins of the operands so far, and starts again with another gap.
func (f *fence) reset(gap int) {
	f.t.Helper()
	for i, span := range f.used {
		region := f.regions[i]
		for _, beside := range [][]byte{region[max(0, span[0]-margin):span[0]], region[span[1]:min(len(region), span[1]+margin)]} {
			if bytes.Count(beside, []byte{sentinel}) != len(beside) {
				f.t.Fatalf("a kernel wrote beside operand %d", i)
			}
		}
	}
	f.used, f.gap = f.used[:0], gap
}

func (f *fence) bytes(n, width int) []byte {
	if len(f.used) == len(f.regions) {
		f.regions = append(f.regions, guarded(f.t, regionBytes))
	}
	region, start := f.regions[len(f.used)], f.gap*width
	if f.gap < 0 {
		start = len(region) - n*width
	}
	end := start + n*width
	elem.Fill(region[max(0, start-margin):min(len(region), end+margin)], []byte{sentinel})
	f.used = append(f.used, [2]int{start, end})
	return region[start:end:end]
}

// floats returns n random numbers in (-1, 1).
func (f *fence) floats(n int) []float32 {
	x := floats(f.bytes(n, 4))
	for i := range x {
		x[i] = 2*f.random.Float32() - 1
	}
	return x
}

var (
	nan = float32(math.NaN())
	inf = float32(math.Inf(1))
)

// expectClose compares within an absolute tolerance. Infinities and NaNs must match.
func expectClose(t *testing.T, what any, got, want []float32, tolerance float64) {
	t.Helper()
	for i, w := range want {
		if g := got[i]; g != w && (g == g || w == w) && !(math.Abs(float64(g-w)) <= tolerance) {
			t.Fatalf("%+v: element %d is %v, want %v", what, i, g, w)
		}
	}
}

func expectPanic(t *testing.T, what string, f func()) {
	t.Helper()
	defer func() {
		if recover() == nil {
			t.Errorf("%s was not refused", what)
		}
	}()
	f()
}
