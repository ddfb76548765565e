package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/cases"
	"github.com/kn/kn/internal/compare"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/cuda/engine"
	"github.com/kn/kn/internal/measure"
	"github.com/kn/kn/shape"
)

// timeKernels has a counterpart in workloads.py, with the same names.
func timeKernels(device driver.Driver, n int, times map[string]float64) error {
	product := func(t dtype.Type) *graph.Graph {
		g := graph.New()
		g.Output("y", g.MatMul(g.Input("a", t, shape.Of(n, n)), g.Input("b", t, shape.Of(n, n))))
		return g
	}
	// The chain has four times the elements, to be well beyond the cache.
	chain := graph.New()
	x := chain.Input("x", dtype.F32, shape.Of(2*n, 2*n))
	scaled := chain.Add(chain.Mul(x, chain.Scalar(dtype.F32, 1.5)), chain.Scalar(dtype.F32, 0.25))
	chain.Output("y", chain.Add(chain.Mul(chain.Sigmoid(scaled), chain.Relu(x)), x))

	for _, w := range []struct {
		name      string
		graph     *graph.Graph
		tf32      bool
		tolerance float64
	}{
		{"gemm f32", product(dtype.F32), false, 1e-4},
		{"gemm tf32", product(dtype.F32), true, compare.Default(dtype.F16).Relative}, // the two have as many bits
		{"gemm f16", product(dtype.F16), false, compare.Default(dtype.F16).Relative},
		{"chain", chain, false, 1e-4},
	} {
		watch := &stopwatch{Driver: device}
		if err := checkAgainstCPU(watch, w.graph, w.tf32, w.tolerance); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		times[w.name] = measure.Milliseconds(watch.total)
	}
	return nil
}

func checkAgainstCPU(device driver.Driver, g *graph.Graph, tf32 bool, tolerance float64) error {
	b, err := engine.Open(device, 0, tf32)
	if err != nil {
		return err
	}
	defer b.Close()
	inputs := kn.Tensors{}
	evaluate := func(options ...kn.Option) (kn.Tensors, error) {
		m, err := kn.Compile(g, options...)
		if err != nil {
			return nil, err
		}
		defer m.Close()
		if _, err := cases.DrawMissing(inputs, m.Inputs(), nil); err != nil {
			return nil, err
		}
		return m.Run(context.Background(), inputs)
	}
	got, gpuErr := evaluate(kn.WithBackend(b))
	want, cpuErr := evaluate()
	if err := cmp.Or(gpuErr, cpuErr); err != nil {
		return err
	}
	return cases.Agree([]string{"y"}, got, want, cases.NearPeak(tolerance))
}

// A stopwatch is a driver that repeats each launch, and adds up the device's time for one of each.
// A kernel never reads what it writes, so repeating it changes nothing.
type stopwatch struct {
	driver.Driver
	total time.Duration
}

type timedContext struct {
	driver.Context
	watch *stopwatch
}

func (w *stopwatch) Open(ordinal int) (driver.Context, error) {
	c, err := w.Driver.Open(ordinal)
	return timedContext{c, w}, err
}

func (c timedContext) Launch(s driver.Stream, f driver.Function, shape driver.Launch, args []uint64) (err error) {
	const repeats = 20
	var events [2]driver.Event
	for i := range events { // the first round warms up
		if events[i], err = c.NewEvent(); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, c.DestroyEvent(events[i])) }()
		for range repeats {
			err = cmp.Or(err, c.Context.Launch(s, f, shape, args))
		}
		if err = cmp.Or(err, c.RecordEvent(s, events[i])); err != nil {
			return err
		}
	}
	elapsed, err := c.Elapsed(events[0], events[1])
	c.watch.total += elapsed / repeats
	return err
}
