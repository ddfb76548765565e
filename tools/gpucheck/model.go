package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/cuda/driver"
	"github.com/kn/kn/internal/cuda/engine"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/measure"
)

func timeModel(device driver.Driver, c cases.Case) error {
	dataSets, err := c.DataSets()
	if err != nil {
		return err
	}
	b, err := engine.Open(device, 0, engine.Options{})
	if err != nil {
		return err
	}
	defer b.Close()
	start := time.Now()
	m, err := kn.Open(c.Model(), kn.WithBackend(b))
	if err != nil {
		return err
	}
	defer m.Close()
	report(c.Name()+" open", time.Since(start), nil)
	for _, dataSet := range dataSets {
		inputs, err := cases.ReadInputs(dataSet, m.Inputs(), nil)
		if err != nil {
			return err
		}
		name := fmt.Sprint(c.Name(), " batch ", inputs[m.Inputs()[0].Name].Dims()[0])
		median, err := timeDataSet(m, dataSet, inputs)
		report(name, median, err)
		profile, err := m.Profile(context.Background(), inputs, 3)
		if err != nil {
			return err
		}
		fmt.Print(profile)
	}
	return nil
}

// timeDataSet checks the results of the last timed run, which is the replay of a graph.
func timeDataSet(m *kn.Model, dataSet string, inputs kn.Tensors) (time.Duration, error) {
	names := cases.Names(m.Outputs())
	want, err := cases.ReadOutputs(dataSet, m.Outputs())
	if err != nil {
		return 0, err
	}
	var timer measure.Timer
	got := kn.Tensors{}
	once := func() error { return m.RunInto(context.Background(), inputs, got) }
	if err := errors.Join(once(), timer.Repeat(*duration, once)); err != nil {
		return 0, err
	}
	return timer.Median(), cases.Agree(names, got, want, cases.NearPeak(0))
}
