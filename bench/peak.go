package main

import (
	"context"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/measure"
	"github.com/kn/kn/kernels/simd"
)

// The core's peak is taken to be the speed of a product that stays in the first-level cache. It is timed between the
// engines' turns, because on a shared machine it drifts as they do.
const peakRows, peakDepth = 96, 256

func timePeak(timer *measure.Timer) error {
	set, err := simd.Select()
	if err != nil {
		return err
	}
	gemm, g := set.Gemm(dtype.F32), &simd.Gemm{
		A: make([]byte, 4*peakDepth), Rows: make([]int, peakRows), Segments: []simd.Segment{{Len: peakDepth}},
		B: make([]byte, 4*peakDepth*simd.PanelWidth), Cols: simd.PanelWidth,
		C: make([]byte, 4*peakRows*simd.PanelWidth), CStride: simd.PanelWidth,
	}
	return timer.Repeat(5*time.Millisecond, func() error { gemm(g); return nil })
}

// countOperations returns the arithmetic in one run, by the plain algorithms.
func countOperations(model *kn.Model, inputs kn.Tensors) (total float64, err error) {
	profile, err := model.Profile(context.Background(), inputs, 1)
	if err != nil {
		return 0, err
	}
	for _, k := range profile.Kernels {
		total += k.Operations
	}
	return total, nil
}

// shareOfPeak returns kn's rate of arithmetic as a fraction of what its threads could do.
func (r *result) shareOfPeak(threads int) float64 {
	peak := 2 * peakRows * peakDepth * simd.PanelWidth / r.peak.Median().Seconds()
	return r.operations / r.times[ofKN].Median().Seconds() / (peak * float64(threads))
}
