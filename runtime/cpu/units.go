package cpu

import (
	"fmt"
	"math"
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/simd"
	"github.com/kn/kn/shape"
)

// A unit is one step, or the steps of a banding.
type unit struct {
	first, last int
	banding     *banding
	sizeSet     int // among the program's open sizes
	twin
}

func findUnits(plan *kernels.Plan, set *simd.Set) []unit {
	bandings := findBandings(plan, set)
	var units []unit
	for i := 0; i < len(plan.Steps); i = units[len(units)-1].last + 1 {
		u := unit{first: i, last: i, banding: bandings[i]}
		if u.banding != nil {
			u.last = u.banding.last
		}
		units = append(units, u)
	}
	return units
}

// openSizes are those of a plan that are not fixed. Layers repeat, so there are few, and few sets of them on which
// units depend. That matters to a decoder, which binds for each token after its weights have emptied the caches.
type openSizes struct {
	sizes []shape.Size
	sets  [][]int // of places in sizes
}

// findOpenSizes also tells each unit its set.
func findOpenSizes(plan *kernels.Plan, units []unit) (open openSizes) {
	places, sets := map[shape.Size]int{}, map[string]int{}
	for i, u := range units {
		var set []int
		for _, s := range plan.Steps[u.first : u.last+1] {
			for _, size := range s.OpenSizes() {
				if _, ok := places[size]; !ok {
					places[size], open.sizes = len(open.sizes), append(open.sizes, size)
				}
				set = append(set, places[size])
			}
		}
		key := fmt.Sprint(set)
		if _, ok := sets[key]; !ok {
			sets[key], open.sets = len(open.sets), append(open.sets, set)
		}
		units[i].sizeSet = sets[key]
	}
	return open
}

// unknownValue is that of a size which overflows, say. Only a step that needs it fails: an empty one does not.
const unknownValue = math.MinInt

func (open openSizes) evaluate(sizes *ir.Sizes) []int {
	values := make([]int, len(open.sizes))
	for i, size := range open.sizes {
		var err error
		if values[i], err = sizes.Eval(size); err != nil {
			values[i] = unknownValue
		}
	}
	return values
}

func (open openSizes) markUnchanged(sets []bool, before, now []int) {
	for i, set := range open.sets {
		sets[i] = !slices.ContainsFunc(set, func(place int) bool { return now[place] != before[place] || now[place] == unknownValue })
	}
}
