package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/measure"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

// A sample is a small model under construction, with its inputs.
type sample struct {
	*onnxtest.Model
	inputs kn.Tensors
	random *rand.Rand
	// n is the factor by which the work is to be enlarged.
	n int
}

// An operatorCase returns the outputs of its model.
type operatorCase struct {
	name  string
	build func(s *sample) []string
}

const sampleOpset, enlargement = 23, 10

// draw returns a tensor whose elements are uniform in [low, high), and are cut down to its type.
func (s *sample) draw(t dtype.Type, low, high float64, dims ...int) *tensor.Tensor {
	x := tensor.Zeros(dtype.F64, dims...)
	values, _ := tensor.Data[float64](x) // x carries the error on
	for i := range values {
		if values[i] = low + (high-low)*s.random.Float64(); !t.IsFloat() {
			values[i] = math.Floor(values[i])
		}
	}
	return x.Cast(t)
}

// feed adds an input.
func (s *sample) feed(x *tensor.Tensor) string {
	name, sizes := fmt.Sprint("x", len(s.inputs)), []any{}
	for _, size := range x.Dims() {
		sizes = append(sizes, size)
	}
	s.inputs[name] = x
	return s.Input(name, x.DType(), sizes...)
}

// of adds an input with values that every operator takes: small, and for numbers above 0.
func (s *sample) of(t dtype.Type, dims ...int) string {
	switch {
	case t == dtype.Bool:
		return s.feed(s.draw(t, 0, 2, dims...))
	case t.IsFloat():
		return s.feed(s.draw(t, 0.05, 0.95, dims...))
	}
	return s.feed(s.draw(t, 1, 100, dims...))
}

func (s *sample) x(dims ...int) string { return s.feed(s.draw(dtype.F32, -1, 1, dims...)) }

func (s *sample) indices(end int, dims ...int) string {
	return s.feed(s.draw(dtype.I64, 0, float64(end), dims...))
}

func (s *sample) weight(dims ...int) *tensor.Tensor { return s.draw(dtype.F32, -0.1, 0.1, dims...) }

func (c operatorCase) at(n int) *sample {
	s := &sample{onnxtest.New(sampleOpset), kn.Tensors{}, rand.New(rand.NewPCG(1, 2)), n}
	s.Output(c.build(s)...)
	return s
}

// A trial is kn's own run of a sample.
type trial struct {
	outputs kn.Tensors
	median  time.Duration
	bytes   uint64 // that the first run allocates, with the outputs
}

func (s settings) try(of *sample) (t trial, err error) {
	model, err := kn.OpenBytes(of.Encode(), kn.WithThreads(s.threads))
	if err != nil {
		return t, err
	}
	defer model.Close()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if t.outputs, err = model.Run(context.Background(), of.inputs); err != nil {
		return t, err
	}
	runtime.ReadMemStats(&after)
	var timer measure.Timer
	err = timer.Repeat(s.duration/2, func() error { return model.RunInto(context.Background(), of.inputs, t.outputs) })
	return trial{t.outputs, timer.Median(), after.TotalAlloc - before.TotalAlloc}, err
}

// An operatorRow is a line of the table.
type operatorRow struct {
	name                     string
	ours, theirs             time.Duration
	timeGrowth, memoryGrowth float64
}

func (r operatorRow) ratio() float64 { return float64(r.theirs) / float64(r.ours) }

func (s settings) race(c operatorCase) (row operatorRow, err error) {
	usual := c.at(1)
	small, err := s.try(usual)
	if err != nil {
		return row, err
	}
	large, err := s.try(c.at(enlargement))
	if err != nil {
		return row, err
	}
	dir, err := os.MkdirTemp("", "kn-bench")
	if err != nil {
		return row, err
	}
	defer func() { err = cmp.Or(err, os.RemoveAll(dir)) }()
	if err := usual.save(cases.Case(dir), small.outputs); err != nil {
		return row, err
	}
	s.dataSet, s.footprint = 0, false
	r, err := s.compare(cases.Case(dir))
	if err != nil {
		return row, err
	}
	return operatorRow{
		c.name, r.times[ofKN].Median(), r.times[ofORT].Median(),
		float64(large.median) / float64(small.median), float64(large.bytes) / float64(small.bytes),
	}, nil
}

// save writes a case. Its outputs only give the engines the sizes of theirs.
func (s *sample) save(c cases.Case, outputs kn.Tensors) error {
	err := cmp.Or(os.WriteFile(c.Model(), s.Encode(), 0o666), os.Mkdir(c.DataSet(0), 0o777))
	for role, tensors := range map[string]kn.Tensors{"input": s.inputs, "output": outputs} {
		for k, name := range slices.Sorted(maps.Keys(tensors)) {
			path := filepath.Join(c.DataSet(0), fmt.Sprintf("%s_%d.pb", role, k))
			err = cmp.Or(err, tensorio.WriteFile(path, tensors[name], name))
		}
	}
	return err
}

// sweepOperators races the cases whose names match, and prints them with the worst first.
func (s settings) sweepOperators(stdout io.Writer) (failures error) {
	pattern, err := regexp.Compile(s.operators)
	if err != nil {
		return err
	}
	version, err := startORT()
	if err != nil {
		return err
	}
	var rows []operatorRow
	logs := 0.0
	for _, c := range slices.DeleteFunc(catalogue(), func(c operatorCase) bool { return !pattern.MatchString(c.name) }) {
		if row, err := s.race(c); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", c.name, err))
		} else {
			rows, logs = append(rows, row), logs+math.Log(row.ratio())
		}
	}
	if len(rows) == 0 {
		return cmp.Or(failures, fmt.Errorf("no case matches %q", s.operators))
	}
	slices.SortFunc(rows, func(a, b operatorRow) int { return cmp.Compare(a.ratio(), b.ratio()) })
	fmt.Fprintf(stdout, "ONNX Runtime %s; threads: %d; median times\n\n", version, s.threads)
	fmt.Fprintf(stdout, "| case | kn, µs | ORT, µs | ORT/kn | time at %[1]dx | memory at %[1]dx |\n", enlargement)
	fmt.Fprintln(stdout, "| --- | --: | --: | --: | --: | --: |")
	for _, r := range rows {
		fmt.Fprintf(stdout, "| %s | %d | %d | %.2f | %.1f | %.1f |\n",
			r.name, r.ours.Microseconds(), r.theirs.Microseconds(), r.ratio(), r.timeGrowth, r.memoryGrowth)
	}
	fmt.Fprintf(stdout, "| geometric mean of %d | | | %.2f | | |\n", len(rows), math.Exp(logs/float64(len(rows))))
	return failures
}
