package drawing

import (
	"cmp"
	"slices"
)

// A vertex is a box, or a point at which a track passes a layer. All the edges from one box share its track.
type vertex struct {
	width        float64
	layer, place int
	above, below []int
	x            float64 // of the centre
}

// A layering has every link go from one layer to the next. Its first vertices are the boxes.
type layering struct {
	vertices []vertex
	boxes    int
	layers   [][]int
	// tracks holds, for each box, the first of the vertices of its track, which follow each other; or 0 if it has none.
	tracks []int
}

// maxVertices bounds the work: many values that all live long would need a number that grows as a square.
func maxVertices(boxes int) int { return 50_000 + 8*boxes }

func newLayering(widths []float64, edges []Edge) *layering {
	l := &layering{boxes: len(widths), tracks: make([]int, len(widths))}
	ranks := rank(len(widths), edges)
	for i, width := range widths {
		l.vertices = append(l.vertices, vertex{width: width, layer: ranks[i]})
	}
	lengths := make([]int, len(widths))
	for _, e := range edges {
		lengths[e.From] = max(lengths[e.From], ranks[e.To]-ranks[e.From]-1)
	}
	shortestFirst := make([]int, len(widths))
	for i := range shortestFirst {
		shortestFirst[i] = i
	}
	slices.SortStableFunc(shortestFirst, func(a, b int) int { return lengths[a] - lengths[b] })
	for _, box := range shortestFirst {
		if lengths[box] > 0 && len(l.vertices)+lengths[box] <= maxVertices(l.boxes) {
			l.addTrack(box, lengths[box])
		}
	}
	for _, e := range edges {
		if last, ok := l.before(e); ok {
			l.link(last, e.To)
		}
	}
	l.layers = make([][]int, slices.Max(ranks)+1)
	l.placeDepthFirst()
	l.untangle()
	return l
}

// rank puts each last box as high as it can be, and each other as low, next to its first reader.
func rank(boxes int, edges []Edge) []int {
	edges = slices.SortedFunc(slices.Values(edges), func(a, b Edge) int { return a.From - b.From })
	ranks := make([]int, boxes)
	for _, e := range edges {
		ranks[e.To] = max(ranks[e.To], ranks[e.From]+1)
	}
	for i, e := range slices.Backward(edges) {
		if i == len(edges)-1 || edges[i+1].From != e.From {
			ranks[e.From] = ranks[e.To] - 1
		}
		ranks[e.From] = min(ranks[e.From], ranks[e.To]-1)
	}
	return ranks
}

func (l *layering) link(upper, lower int) {
	l.vertices[upper].below = append(l.vertices[upper].below, lower)
	l.vertices[lower].above = append(l.vertices[lower].above, upper)
}

func (l *layering) addTrack(box, length int) {
	l.tracks[box] = len(l.vertices)
	for last := box; length > 0; length-- {
		l.vertices = append(l.vertices, vertex{layer: l.vertices[last].layer + 1})
		l.link(last, len(l.vertices)-1)
		last = len(l.vertices) - 1
	}
}

// before returns the vertex from which an edge makes its last step. A long edge without a track has none.
func (l *layering) before(e Edge) (last int, ok bool) {
	passed := l.vertices[e.To].layer - l.vertices[e.From].layer - 1
	if passed == 0 {
		return e.From, true
	}
	return l.tracks[e.From] + passed - 1, l.tracks[e.From] != 0
}

// placeDepthFirst walks up from the last boxes, which gives an order without crossings to a graph that is a tree.
func (l *layering) placeDepthFirst() {
	placed := make([]bool, len(l.vertices))
	for root := l.boxes - 1; root >= 0; root-- {
		for work := []int{root}; len(work) > 0; {
			i := work[len(work)-1]
			if work = work[:len(work)-1]; placed[i] {
				continue
			}
			v := &l.vertices[i]
			v.place, placed[i] = len(l.layers[v.layer]), true
			l.layers[v.layer] = append(l.layers[v.layer], i)
			for _, upper := range slices.Backward(v.above) {
				work = append(work, upper)
			}
		}
	}
}

// untangle sorts each layer by the mean place of its neighbours, down and up in turn, and keeps the best order seen.
func (l *layering) untangle() {
	const sweeps = 8
	var best [][]int
	fewest := -1
	for sweep := 0; sweep <= sweeps && fewest != 0; sweep++ {
		for i := 1; sweep > 0 && i < len(l.layers); i++ {
			if sweep%2 == 1 {
				l.sortLayer(l.layers[i], true)
			} else {
				l.sortLayer(l.layers[len(l.layers)-1-i], false)
			}
		}
		if crossings := l.crossings(); fewest < 0 || crossings < fewest {
			best, fewest = best[:0], crossings
			for _, layer := range l.layers {
				best = append(best, slices.Clone(layer))
			}
		}
	}
	l.layers = best
	for _, layer := range best {
		l.number(layer)
	}
}

func (l *layering) number(layer []int) {
	for place, i := range layer {
		l.vertices[i].place = place
	}
}

func (v *vertex) neighbours(above bool) []int {
	if above {
		return v.above
	}
	return v.below
}

func (l *layering) sortLayer(layer []int, byAbove bool) {
	keys := make([]float64, len(layer))
	for place, i := range layer {
		neighbours := l.vertices[i].neighbours(byAbove)
		for _, j := range neighbours {
			keys[place] += float64(l.vertices[j].place) / float64(len(neighbours))
		}
		if len(neighbours) == 0 && place > 0 {
			keys[place] = keys[place-1] // it stays beside the one before
		}
	}
	slices.SortStableFunc(layer, func(a, b int) int {
		return cmp.Compare(keys[l.vertices[a].place], keys[l.vertices[b].place])
	})
	l.number(layer)
}

// crossings counts, with a Fenwick tree, the pairs of links that leave one layer in one order and arrive in the other.
func (l *layering) crossings() (count int) {
	for i, layer := range l.layers[:len(l.layers)-1] {
		width := len(l.layers[i+1])
		arrived := make([]int, width+1) // indexed from the right
		for _, upper := range layer {
			for _, lower := range l.vertices[upper].below {
				for k := width - l.vertices[lower].place - 1; k > 0; k -= k & -k {
					count += arrived[k]
				}
			}
			for _, lower := range l.vertices[upper].below {
				for k := width - l.vertices[lower].place; k <= width; k += k & -k {
					arrived[k]++
				}
			}
		}
	}
	return count
}
