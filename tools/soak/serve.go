package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/bug"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/tensor"
)

// A model is a kn.Model, or in tests one with a fault.
type model interface {
	RunInto(ctx context.Context, inputs, outputs kn.Tensors) error
	io.Closer
}

type request struct{ inputs, want kn.Tensors }

// A mistake spoils some inputs, of which one is named, so that a run must fail in a certain way.
type mistake struct {
	name  string
	want  error
	spoil func(inputs kn.Tensors, name string)
}

var commonMistakes = []mistake{
	{"a missing input", kn.ErrInput, func(in kn.Tensors, name string) { delete(in, name) }},
	{"an unknown input", kn.ErrInput, func(in kn.Tensors, name string) { in[name+"?"] = in[name] }},
	{"a tensor with an error", kn.ErrInput, func(in kn.Tensors, name string) { in[name] = in[name].Reshape(-2) }},
	{"the wrong rank", kn.ErrInput, func(in kn.Tensors, name string) {
		in[name] = in[name].Reshape(append([]int{1}, in[name].Dims()...)...)
	}},
	{"the wrong type", kn.ErrInput, func(in kn.Tensors, name string) {
		other := dtype.U16
		if in[name].DType() == other {
			other = dtype.F32
		}
		in[name] = tensor.Zeros(other, in[name].Dims()...)
	}},
}

// A yielding context lets other goroutines run whenever it is asked. So all runs are in progress at once even on a
// few cores, and the model's pools reach their full size at the start.
type yielding struct{ context.Context }

func (c yielding) Err() error {
	runtime.Gosched()
	return c.Context.Err()
}

// A load is what the callers of a model ask of it.
type load struct {
	requests  []request
	mistakes  []mistake
	tolerance float64 // as a fraction of the largest element of a result

	right, refused, cancelled atomic.Int64
	recent                    atomic.Int64 // the duration of a run, from which deadlines are drawn
}

// serve makes so many runs, from several goroutines at once. It returns the first fault.
func (l *load) serve(m model, goroutines, runs int, seed uint64) error {
	var left atomic.Int64
	left.Store(int64(runs))
	faults := make([]error, goroutines)
	var group sync.WaitGroup
	for i := range goroutines {
		group.Go(func() {
			for random := rand.New(rand.NewPCG(seed, uint64(i))); left.Add(-1) >= 0; {
				if faults[i] = l.call(m, random); faults[i] != nil {
					left.Store(0)
				}
			}
		})
	}
	group.Wait()
	return cmp.Or(faults...)
}

// call makes one run: of ten, one has a mistake, two a deadline, and three their own memory for the results.
func (l *load) call(m model, random *rand.Rand) error {
	r, kind := l.requests[random.IntN(len(l.requests))], random.IntN(10)
	hurried, cancel := context.WithTimeout(context.Background(), time.Duration(random.Int64N(1+l.recent.Load())))
	defer cancel()
	ctx, outputs := context.Background(), kn.Tensors{}
	switch {
	case kind == 0 && len(r.inputs) > 0:
		wrong, inputs := l.mistakes[random.IntN(len(l.mistakes))], maps.Clone(r.inputs)
		wrong.spoil(inputs, slices.Sorted(maps.Keys(inputs))[random.IntN(len(inputs))])
		if errors.Is(wrong.want, context.DeadlineExceeded) {
			ctx = hurried
		}
		if err := m.RunInto(yielding{ctx}, inputs, outputs); !errors.Is(err, wrong.want) || errors.Is(err, bug.Err) {
			return errors.Join(fmt.Errorf("%s did not give the error: %w", wrong.name, wrong.want), err)
		}
		l.refused.Add(1)
		return nil
	case kind <= 2:
		ctx = hurried
	case kind <= 5:
		for name, t := range r.want {
			outputs[name] = tensor.Zeros(t.DType(), t.Dims()...)
		}
	}
	start := time.Now()
	err := m.RunInto(yielding{ctx}, r.inputs, outputs)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		l.cancelled.Add(1)
		return nil
	}
	if ctx != hurried {
		l.recent.Store(int64(min(time.Since(start), time.Duration(2*l.recent.Load())+time.Millisecond)))
	}
	l.right.Add(1)
	return l.judge(r, outputs, err)
}

func (l *load) judge(r request, got kn.Tensors, err error) error {
	if err != nil {
		return fmt.Errorf("a sound run failed: %w", err)
	}
	if err := cases.Agree(slices.Sorted(maps.Keys(r.want)), got, r.want, cases.NearPeak(l.tolerance)); err != nil {
		return fmt.Errorf("a result is wrong: %w", err)
	}
	return nil
}
