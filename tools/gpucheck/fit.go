package main

import (
	"math"

	"github.com/kn/kn/kernels/ptx"
)

// fit returns the costs, none negative, that make the root of the mean squared relative error least, and that error.
// It improves one cost at a time, which converges because the problem is convex.
func fit(t ptx.Tiling, timings []timing, multiprocessors int) (costs ptx.Terms, miss float64) {
	const sweeps = 5000
	shares, left := make([]ptx.Terms, len(timings)), make([]float64, len(timings))
	for i, timed := range timings {
		for j, n := range (ptx.Choice{Tiling: t, Parts: timed.parts}).Terms(timed.Problem, multiprocessors) {
			shares[i][j] = n / timed.nanoseconds
		}
		left[i] = 1
	}
	for sweep := range sweeps * len(costs) {
		j, along, norm := sweep%len(costs), 0.0, math.SmallestNonzeroFloat64
		for i, share := range shares {
			along, norm = along+share[j]*left[i], norm+share[j]*share[j]
		}
		change := max(along/norm, -costs[j])
		costs[j] += change
		for i, share := range shares {
			left[i] -= change * share[j]
		}
	}
	for _, rest := range left {
		miss += rest * rest / float64(len(left))
	}
	return costs, math.Sqrt(miss)
}
