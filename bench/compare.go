package main

import (
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/measure"
)

// A result holds the figures for one case.
type result struct {
	times       [len(engines)]measure.Timer
	footprints  [len(engines)]footprint
	allocations float64 // in one of kn's runs
	operations  float64 // likewise
	peak        measure.Timer
}

func (s settings) compare(c cases.Case) (*result, error) {
	j, err := s.describe(c)
	if err != nil {
		return nil, err
	}
	r := &result{}
	if err := s.time(j, r); err != nil || !s.footprint {
		return r, err
	}
	for i, e := range engines {
		if r.footprints[i], err = measureFootprint(j, i); err != nil {
			return nil, fmt.Errorf("%s: %w", e.name, err)
		}
	}
	return r, nil
}

func (s settings) describe(c cases.Case) (job, error) {
	model, err := kn.Open(c.Model())
	if err != nil {
		return job{}, err
	}
	defer model.Close()
	return job{
		Model: c.Model(), DataSet: c.DataSet(s.dataSet), Threads: s.threads,
		Inputs: cases.Names(model.Inputs()), Outputs: cases.Names(model.Outputs()),
	}, nil
}

// time checks that the engines agree, and then lets them take turns, so that both meet the same noise.
func (s settings) time(j job, r *result) error {
	var sessions [len(engines)]session
	var outputs [len(engines)]kn.Tensors
	for i, e := range engines {
		inputs, results, err := j.tensors()
		if err != nil {
			return err
		}
		if sessions[i], err = e.open(j, inputs, results); err == nil {
			defer sessions[i].Close()
			err = sessions[i].Run()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", e.name, err)
		}
		outputs[i] = results
	}
	if err := cases.Agree(j.Outputs, outputs[ofKN], outputs[ofORT], cases.NearPeak(s.tolerance)); err != nil {
		return fmt.Errorf("kn disagrees with ORT: %w", err)
	}

	runtime.GC() // or the garbage from loading would be collected during someone's turn
	for round := range s.rounds {
		for turn := range engines {
			i := (round + turn) % len(engines)
			if err := s.takeTurn(sessions[i], &r.times[i]); err != nil {
				return fmt.Errorf("%s: %w", engines[i].name, err)
			}
		}
		if err := timePeak(&r.peak); err != nil {
			return err
		}
	}
	var err error
	ours := sessions[ofKN].(*knSession)
	if r.operations, err = countOperations(ours.Model, ours.inputs); err != nil {
		return err
	}
	r.allocations, err = allocationsPerRun(sessions[ofKN])
	return err
}

func (s settings) takeTurn(active session, timer *measure.Timer) error {
	if s.threads > 1 {
		if err := waitUntilIdle(); err != nil {
			return err
		}
	}
	// An untimed run wakes the workers, and takes the caches back from the other engine.
	if err := active.Run(); err != nil {
		return err
	}
	return timer.Repeat(s.duration/time.Duration(s.rounds), active.Run)
}

// waitUntilIdle returns once the workers of the last turn have stopped spinning. Forbidding them to spin instead
// would slow their own engine down.
func waitUntilIdle() error {
	const window, patience = 20 * time.Millisecond, 250 // the window spans a tick of the kernel's clock
	for range patience {
		before := processorTime()
		time.Sleep(window)
		if processorTime()-before < window/20 {
			return nil
		}
	}
	return errors.New("some thread stays busy between turns")
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// allocationsPerRun is not testing.AllocsPerRun, which would leave the workers a single thread to share.
func allocationsPerRun(s session) (float64, error) {
	const runs = 5
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range runs {
		if err := s.Run(); err != nil {
			return 0, err
		}
	}
	runtime.ReadMemStats(&after)
	return float64(after.Mallocs-before.Mallocs) / runs, nil
}
