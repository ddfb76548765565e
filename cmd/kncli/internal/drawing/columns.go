package drawing

import (
	"math"
	"slices"
)

// The room between two boxes, and beside a track.
const boxGap, trackGap = 24.0, 14.0

// spread gives each vertex its x, from 0 on, and returns the width of the whole. It follows the method of Brandes and
// Köpf: line vertices up with their middle neighbours in each of four directions, and take the middle of the results.
func (l *layering) spread() (width float64) {
	yields := l.linksAcrossTracks()
	var options [4][]float64
	var lefts, rights [4]float64
	narrowest := 0
	for i := range options {
		options[i] = l.pack(l.lineUp(i < 2, i%2 == 1, yields), i%2 == 1)
		if lefts[i], rights[i] = l.extent(options[i]); rights[i]-lefts[i] < rights[narrowest]-lefts[narrowest] {
			narrowest = i
		}
	}
	xs := make([]float64, len(l.vertices))
	for v := range xs {
		var four [4]float64
		for i, option := range options {
			if four[i] = option[v] + lefts[narrowest] - lefts[i]; i%2 == 1 {
				four[i] = option[v] + rights[narrowest] - rights[i]
			}
		}
		slices.Sort(four[:])
		xs[v] = (four[1] + four[2]) / 2
	}
	l.tighten(xs)
	left, right := l.extent(xs)
	for v, x := range xs {
		l.vertices[v].x = x - left
	}
	return right - left
}

func (l *layering) extent(xs []float64) (left, right float64) {
	left, right = math.Inf(1), math.Inf(-1)
	for i, v := range l.vertices {
		left, right = min(left, xs[i]-v.width/2), max(right, xs[i]+v.width/2)
	}
	return left, right
}

// linksAcrossTracks returns the links that must bend, so that the tracks which they cross can be straight.
func (l *layering) linksAcrossTracks() map[Edge]bool {
	yields := map[Edge]bool{}
	withinTrack := func(i int) bool { return i >= l.boxes && l.vertices[i].above[0] >= l.boxes }
	for _, layer := range l.layers {
		low, first := 0, 0
		for end := 0; end <= len(layer); end++ {
			high := math.MaxInt
			if end < len(layer) {
				if !withinTrack(layer[end]) {
					continue
				}
				high = l.vertices[l.vertices[layer[end]].above[0]].place
			}
			for _, lower := range layer[first:end] {
				for _, upper := range l.vertices[lower].above {
					if place := l.vertices[upper].place; place < low || place > high {
						yields[Edge{upper, lower}] = true
					}
				}
			}
			low, first = high, end+1
		}
	}
	return yields
}

// lineUp joins vertices into columns that do not cross, and returns the first vertex of the column of each.
func (l *layering) lineUp(downward, fromRight bool, yields map[Edge]bool) []int {
	heads := make([]int, len(l.vertices))
	layers, sign := slices.All(l.layers), 1
	if !downward {
		layers = slices.Backward(l.layers)
	}
	along := slices.All[[]int]
	if fromRight {
		along, sign = slices.Backward[[]int], -1
	}
	place := func(i int) int { return sign * l.vertices[i].place }
	for _, layer := range layers {
		reached := math.MinInt
		for _, v := range along(layer) {
			heads[v] = v
			for _, w := range l.partners(v, downward, place) {
				if heads[v] == v && place(w) > reached && !yields[Edge{v, w}] && !yields[Edge{w, v}] {
					heads[v], reached = heads[w], place(w)
				}
			}
		}
	}
	return heads
}

// partners returns the one or two middle neighbours of v. A box is lined up with a track only if neither can be with its
// own kind, which keeps a network's trunk straight and its short cuts aside.
func (l *layering) partners(v int, above bool, place func(int) int) []int {
	hasOwnKind := func(i int, above bool) bool {
		return slices.ContainsFunc(l.vertices[i].neighbours(above), func(j int) bool { return (i < l.boxes) == (j < l.boxes) })
	}
	prefersOwn := hasOwnKind(v, above)
	partners := slices.DeleteFunc(slices.Clone(l.vertices[v].neighbours(above)), func(w int) bool {
		return (w < l.boxes) != (v < l.boxes) && (prefersOwn || hasOwnKind(w, !above))
	})
	if len(partners) == 0 {
		return nil
	}
	slices.SortFunc(partners, func(a, b int) int { return place(a) - place(b) })
	return partners[(len(partners)-1)/2 : len(partners)/2+1]
}

// pack pushes the columns to one side, as far as their neighbours allow, and returns the x of each vertex.
func (l *layering) pack(heads []int, toRight bool) []float64 {
	type push struct {
		column   int
		distance float64
	}
	pushes, waiting := make([][]push, len(heads)), make([]int, len(heads))
	for _, layer := range l.layers {
		for i := 1; i < len(layer); i++ {
			near, far := layer[i-1], layer[i]
			if toRight {
				near, far = far, near
			}
			pushes[heads[near]] = append(pushes[heads[near]], push{heads[far], l.distance(near, far)})
			waiting[heads[far]]++
		}
	}
	var order []int
	for v, head := range heads {
		if v == head && waiting[v] == 0 {
			order = append(order, v)
		}
	}
	offsets := make([]float64, len(heads))
	for i := 0; i < len(order); i++ {
		for _, p := range pushes[order[i]] {
			offsets[p.column] = max(offsets[p.column], offsets[order[i]]+p.distance)
			if waiting[p.column]--; waiting[p.column] == 0 {
				order = append(order, p.column)
			}
		}
	}
	xs := make([]float64, len(heads))
	for v, head := range heads {
		if xs[v] = offsets[head]; toRight {
			xs[v] = -xs[v]
		}
	}
	return xs
}
