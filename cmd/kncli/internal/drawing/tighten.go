package drawing

import (
	"math"
	"slices"
)

// tighten slides each straight column towards what it is linked to, as far as its neighbours let it. Packing alone
// leaves a short branch as far from the trunk as the widest part of the whole picture.
func (l *layering) tighten(xs []float64) {
	const sweeps = 40
	columns, columnOf := l.straightColumns(xs)
	var pulls []float64
	for sweep, moved := 0, true; sweep < sweeps && moved; sweep++ {
		moved = false
		slices.Reverse(columns)
		for _, column := range columns {
			pulls = pulls[:0]
			low, high := math.Inf(-1), math.Inf(1)
			for _, i := range column {
				v := &l.vertices[i]
				for _, linked := range [][]int{v.above, v.below} {
					for _, j := range linked {
						if columnOf[j] != columnOf[i] {
							pulls = append(pulls, xs[j])
						}
					}
				}
				if layer := l.layers[v.layer]; v.place > 0 {
					low = max(low, xs[layer[v.place-1]]+l.distance(layer[v.place-1], i))
				}
				if layer := l.layers[v.layer]; v.place+1 < len(layer) {
					high = min(high, xs[layer[v.place+1]]-l.distance(i, layer[v.place+1]))
				}
			}
			if len(pulls) == 0 {
				continue
			}
			slices.Sort(pulls)
			x := min(max((pulls[(len(pulls)-1)/2]+pulls[len(pulls)/2])/2, low), high)
			moved = moved || math.Abs(x-xs[column[0]]) > 1
			for _, i := range column {
				xs[i] = x
			}
		}
	}
}

// straightColumns returns the runs of linked vertices that have one x, and the number of the run of each vertex.
func (l *layering) straightColumns(xs []float64) (columns [][]int, columnOf []int) {
	columnOf = make([]int, len(xs))
	for _, layer := range l.layers {
		for _, i := range layer {
			above := l.vertices[i].above
			if k := slices.IndexFunc(above, func(j int) bool { return math.Abs(xs[j]-xs[i]) < 0.01 }); k >= 0 {
				columnOf[i] = columnOf[above[k]]
			} else {
				columnOf[i], columns = len(columns), append(columns, nil)
			}
			columns[columnOf[i]] = append(columns[columnOf[i]], i)
		}
	}
	return columns, columnOf
}

// distance returns how far apart the centres of two neighbours in a layer must be.
func (l *layering) distance(a, b int) float64 {
	gap := boxGap
	if max(a, b) >= l.boxes {
		gap = trackGap
	}
	return gap + (l.vertices[a].width+l.vertices[b].width)/2
}
