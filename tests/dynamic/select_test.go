package dynamic_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/tensor"
)

func TestNonZero(t *testing.T) {
	m := onnxtest.New(18)
	s := open(t, m.Output(m.Op("NonZero", m.Input("x", dtype.F32, "a", "b"))))
	nan, minusZero := float32(math.NaN()), float32(math.Copysign(0, -1))
	s.gives(tensors{floats(0, 0.25, minusZero, nan, 0, -1).Reshape(2, 3)}, ints(0, 1, 1, 1, 0, 2).Reshape(2, 3))
	s.gives(tensors{tensor.Zeros(dtype.F32, 2, 3)}, tensor.Zeros(dtype.I64, 2, 0))
	s.gives(tensors{counting(2, 0)}, tensor.Zeros(dtype.I64, 2, 0))
}

func TestCompress(t *testing.T) {
	m := onnxtest.New(18)
	s := open(t, m.Output(m.Op("Compress", m.Input("x", dtype.F32, 2, 2), m.Input("keep", dtype.Bool, "n"), attrs{"axis": -1})))
	keep := func(mask ...bool) tensors { return tensors{counting(2, 2), tensor.Of(mask, len(mask))} }
	s.gives(keep(true), floats(0, 2).Reshape(2, 1))
	s.gives(keep(false, true, false), floats(1, 3).Reshape(2, 1))
	s.gives(keep(), counting(2, 0))
	s.refuses(keep(false, false, true), "out of range")
}

func TestUniqueRows(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for sorted := range 2 {
		m := onnxtest.New(18)
		s := open(t, m.Output(m.Ops("Unique", 4, m.Input("x", dtype.I64, "rows", "width"),
			attrs{"axis": 0, "sorted": sorted})...))
		for i := range 24 {
			rows, width := make([][]int64, i/2), 1+i%3
			var distinct [][]int64
			find := func(list [][]int64, row []int64) int64 {
				return int64(slices.IndexFunc(list, func(other []int64) bool { return slices.Equal(other, row) }))
			}
			for r := range rows {
				for range width {
					rows[r] = append(rows[r], math.MaxInt64-random.Int64N(2)) // too close for a float to tell apart
				}
				if find(distinct, rows[r]) < 0 {
					distinct = append(distinct, rows[r])
				}
			}
			if sorted == 1 {
				slices.SortFunc(distinct, slices.Compare)
			}
			firsts, counts, inverse := make([]int64, len(distinct)), make([]int64, len(distinct)), []int64{}
			for _, row := range rows {
				at := find(distinct, row)
				firsts[at], counts[at], inverse = find(rows, row), counts[at]+1, append(inverse, at)
			}
			s.gives(tensors{tensor.Of(slices.Concat(rows...), len(rows), width)},
				tensor.Of(slices.Concat(distinct...), len(distinct), width), ints(firsts...), ints(inverse...), ints(counts...))
		}
	}
}

func overlapOf(a, b []float32) float32 {
	side := func(i int) float32 {
		return max(0, min(max(a[i], a[i+2]), max(b[i], b[i+2]))-max(min(a[i], a[i+2]), min(b[i], b[i+2])))
	}
	area := func(box []float32) float32 { return float32(math.Abs(float64((box[2] - box[0]) * (box[3] - box[1])))) }
	return side(0) * side(1) / (area(a) + area(b) - side(0)*side(1))
}

func suppress(boxes, scores []float32, limit int, maxOverlap, minScore float32) (kept []int) {
	order := make([]int, len(scores))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(scores[j], scores[i]) })
	for _, i := range order {
		hides := func(j int) bool { return overlapOf(boxes[4*i:], boxes[4*j:]) > maxOverlap }
		if len(kept) < limit && scores[i] > minScore && !slices.ContainsFunc(kept, hides) {
			kept = append(kept, i)
		}
	}
	return kept
}

// Small whole numbers make ties, empty and flipped boxes, and overlaps that equal the threshold.
func TestNonMaxSuppression(t *testing.T) {
	m := onnxtest.New(18)
	s := open(t, m.Output(m.Op("NonMaxSuppression", m.Input("boxes", dtype.F32, nil, nil, 4),
		m.Input("scores", dtype.F32, nil, nil, nil),
		m.Input("limit", dtype.I64, 1), m.Input("overlap", dtype.F32, 1), m.Input("score", dtype.F32, 1))))
	random := rand.New(rand.NewPCG(3, 4))
	draw := func(count int) []float32 {
		x := make([]float32, count)
		for i := range x {
			x[i] = float32(random.IntN(5))
		}
		return x
	}
	for range 100 {
		samples, classes, n := random.IntN(3), random.IntN(4), random.IntN(16)
		boxes, scores := draw(samples*n*4), draw(samples*classes*n)
		limit := []int{-1, 0, 2, math.MaxInt, math.MaxInt}[random.IntN(5)]
		maxOverlap, minScore := float32(random.IntN(3))/4, float32(random.IntN(6)-1)
		var want []int64
		for row := range samples * classes {
			for _, box := range suppress(boxes[row/classes*n*4:], scores[row*n:][:n], limit, maxOverlap, minScore) {
				want = append(want, int64(row/classes), int64(row%classes), int64(box))
			}
		}
		s.gives(tensors{tensor.Of(boxes, samples, n, 4), tensor.Of(scores, samples, classes, n),
			ints(int64(limit)), floats(maxOverlap), floats(minScore)},
			tensor.Of(want, len(want)/3, 3))
	}
}
