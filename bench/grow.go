package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	ort "github.com/yalue/onnxruntime_go"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/measure"
	"github.com/kn/kn/tensor"
)

// A sweep runs a model at sizes that grow by one at every step, as a decoder's past does, up to those of a data set.

type step struct{ inputs, outputs kn.Tensors }

// growingSteps cuts the inputs short on the axes with the given symbols, starting from where the shortest is empty.
func growingSteps(model *kn.Model, whole kn.Tensors, symbols []string) ([]step, error) {
	var steps []step
	for cut, last := 0, false; !last; cut++ {
		s, found := step{kn.Tensors{}, kn.Tensors{}}, false
		for _, port := range model.Inputs() {
			t := whole[port.Name]
			for axis, size := range port.Shape {
				if name, _ := size.Name(); slices.Contains(symbols, name) && t.Err() == nil {
					n := t.Dims()[axis] - cut
					t, found, last = t.Slice(axis, 0, n, 1), true, last || n == 0
				}
			}
			s.inputs[port.Name] = t.Clone()
		}
		if !found {
			return nil, fmt.Errorf("no input has an axis named by %q", symbols)
		}
		sizes, err := model.OutputShapes(s.inputs)
		if err != nil {
			return nil, err
		}
		for _, port := range model.Outputs() {
			s.outputs[port.Name] = tensor.Zeros(port.DType, sizes[port.Name]...)
		}
		steps = append(steps, s)
	}
	slices.Reverse(steps)
	return steps, nil
}

// sweepSession makes a function a session that owns nothing.
type sweepSession func() error

func (s sweepSession) Run() error { return s() }
func (sweepSession) Close() error { return nil }

func (s settings) growing(c cases.Case, out io.Writer) error {
	j, err := s.describe(c)
	if err != nil {
		return err
	}
	whole, _, err := j.tensors()
	if err != nil {
		return err
	}
	model, err := kn.Open(j.Model, kn.WithThreads(j.Threads))
	if err != nil {
		return err
	}
	defer model.Close()
	var steps [len(engines)][]step
	for i := range steps {
		if steps[i], err = growingSteps(model, whole, strings.Split(s.grow, ",")); err != nil {
			return err
		}
	}
	theirs, closeTheirs, err := ortSweep(j, steps[ofORT])
	defer closeTheirs()
	if err != nil {
		return err
	}
	eachStep := func(do func(step) error) sweepSession {
		return func() (err error) {
			for _, step := range steps[ofKN] {
				err = errors.Join(err, do(step))
			}
			return err
		}
	}
	ours := eachStep(func(s step) error { return model.RunInto(context.Background(), s.inputs, s.outputs) })
	// With more steps than the 64 bindings that a model keeps, each of these binds afresh.
	binding := eachStep(func(s step) error { _, err := model.OutputShapes(s.inputs); return err })

	var times [3]measure.Timer
	for range s.rounds {
		for i, active := range []session{ours, theirs, binding} {
			if err := s.takeTurn(active, &times[i]); err != nil {
				return err
			}
		}
	}
	for i, step := range steps[ofKN] {
		if err := cases.Agree(j.Outputs, step.outputs, steps[ofORT][i].outputs, cases.NearPeak(s.tolerance)); err != nil {
			return fmt.Errorf("kn disagrees with ORT at step %d: %w", i, err)
		}
	}
	knTime, ortTime, bindTime := times[0].Median(), times[1].Median(), times[2].Median()
	fmt.Fprintf(out, "%s, %d steps: kn %v, ORT %v, ORT/kn %s; binding sizes is %.1f%% of kn's time\n", c.Name(), len(steps[ofKN]),
		measure.Round(knTime), measure.Round(ortTime), formatRatio(float64(ortTime)/float64(knTime)), 100*float64(bindTime)/float64(knTime))
	return nil
}

// ortSweep returns a session that runs all the steps, and what frees it even after an error.
func ortSweep(j job, steps []step) (_ session, free func(), err error) {
	values := &ortSession{}
	var dynamic *ort.DynamicAdvancedSession
	free = func() {
		if _ = values.Close(); dynamic != nil {
			_ = dynamic.Destroy()
		}
	}
	for _, s := range steps {
		err = errors.Join(err, values.add(j.Inputs, s.inputs, inputValue), values.add(j.Outputs, s.outputs, sharedValue))
	}
	if err != nil {
		return nil, free, err
	}
	err = withOptions(j, func(options *ort.SessionOptions) (err error) {
		dynamic, err = ort.NewDynamicAdvancedSession(j.Model, j.Inputs, j.Outputs, options)
		return err
	})
	return sweepSession(func() (err error) {
		for step := range slices.Chunk(values.values, len(j.Inputs)+len(j.Outputs)) {
			err = errors.Join(err, dynamic.Run(step[:len(j.Inputs)], step[len(j.Inputs):]))
		}
		return err
	}), free, err
}
