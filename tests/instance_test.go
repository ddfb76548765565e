package tests

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// A recurrence has the inputs "x", "pick" and "past", and the outputs "y" and "present". Its sizes are those of x, with
// rows along one axis. A pick other than 0 makes a run fail after the new rows are written.
type recurrence struct {
	dtype dtype.Type
	dims  []int
	axis  int
	grows bool
	step  func(g *graph.Graph, past, x graph.Value, axis int) (present, y graph.Value)
}

func (r recurrence) graph() *graph.Graph {
	g, sizes := graph.New(), shape.FromInts(r.dims)
	with := func(rows string) shape.Shape {
		return slices.Replace(slices.Clone(sizes), r.axis, r.axis+1, shape.Symbol(rows))
	}
	present, y := r.step(g, g.Input("past", r.dtype, with("past")), g.Input("x", r.dtype, with("fresh")), r.axis)
	g.Output("y", g.Gather(g.Unsqueeze(y, 0), g.Input("pick", dtype.I64, nil), 0))
	g.Output("present", present)
	return g
}

func (r recurrence) inputs(random *rand.Rand, rows int, pick int64) kn.Tensors {
	dims := slices.Replace(slices.Clone(r.dims), r.axis, r.axis+1, rows)
	return kn.Tensors{"x": cases.Draw(random, r.dtype, dims), "pick": tensor.Scalar(pick)}
}

func attend(g *graph.Graph, past, x graph.Value, axis int) (present, y graph.Value) {
	present = g.Concat(axis, past, g.Neg(x))
	return present, g.Attention(x, present, present, graph.AttentionOptions{})
}

func sumAll(g *graph.Graph, past, x graph.Value, axis int) (present, y graph.Value) {
	present = g.Concat(axis, past, x)
	return present, g.Add(g.ReduceSum(g.Reshape(present, shape.Shape{present.Shape().Count()}), 0), g.ReduceSum(past, axis))
}

var recurrences = map[string]recurrence{
	"attention":         {dtype.F32, []int{2, 3, 0, 16}, 2, true, attend},
	"attention in f16":  {dtype.F16, []int{2, 0, 16}, 1, true, attend},
	"on the first axis": {dtype.I32, []int{0, 5}, 0, true, sumAll},
	"on the last axis":  {dtype.I64, []int{3, 0}, 1, true, sumAll},
	"with no columns":   {dtype.F32, []int{0, 0}, 1, true, sumAll},
	"read in a later stage": {dtype.F32, []int{2, 0, 3}, 1, true, func(g *graph.Graph, past, x graph.Value, axis int) (_, _ graph.Value) {
		present, y := sumAll(g, past, x, axis)
		y = g.Loop(shape.Fixed(2), values{y}, func(_ graph.Value, y values) values { return values{g.Add(y[0], y[0])} })[0]
		return present, g.Add(y, g.Add(g.ReduceSum(present, axis), g.ReduceSum(past, axis)))
	}},
	"read in a branch": {dtype.F32, []int{2, 0}, 1, false, func(g *graph.Graph, past, x graph.Value, axis int) (_, _ graph.Value) {
		isLarge := g.Greater(g.ReduceSum(x, 0, 1), g.Scalar(dtype.F32, 0))
		present := g.If(isLarge, func() values { return values{g.Concat(axis, past, x)} }, func() values { return values{past} })[0]
		return present, g.ReduceSum(present, axis)
	}},
	"prepended": {dtype.F32, []int{2, 0}, 1, false, func(g *graph.Graph, past, x graph.Value, axis int) (_, _ graph.Value) {
		return g.Concat(axis, x, past), g.ReduceSum(past, axis)
	}},
	"the last input": {dtype.F32, []int{2, 0}, 1, false, func(_ *graph.Graph, past, x graph.Value, _ int) (_, _ graph.Value) {
		return x, past
	}},
}

func newInstance(t *testing.T, m *kn.Model) *kn.Instance {
	t.Helper()
	s, err := m.NewInstance(kn.Carry("present", "past"))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// follow does random things to an instance, and holds it to plain runs that pass the past by hand.
func (r recurrence) follow(t *testing.T, m *kn.Model, random *rand.Rand) {
	s := newInstance(t, m)
	defer s.Close()
	empty := r.inputs(random, 0, 0)["x"]
	past := empty
	for step := range 25 {
		in, got, length := r.inputs(random, random.IntN(4), 0), kn.Tensors{}, past.Dims()[r.axis]
		switch random.IntN(12) {
		case 0:
			s.Reset()
			past = empty
		case 1, 2:
			n := random.IntN(length + 1)
			if err := s.Truncate(n); err == nil {
				past = past.Slice(r.axis, 0, n, 1)
			} else if r.grows || !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("cutting %d rows to %d: %v", length, n, err)
			}
		case 3, 4:
			if _, err := s.Run(t.Context(), r.inputs(random, 1+random.IntN(9), 1)); err == nil && past.Len() > 0 {
				t.Error("a bad pick went unnoticed")
			} else if err == nil { // an empty result has no fault
				s.Reset()
				past = empty
			}
		case 5:
			past = r.inputs(random, 5, 0)["x"]
			in["past"] = past
		case 6, 7:
			got["present"] = nil
		}
		_, isWanted := got["present"]
		err := s.RunInto(t.Context(), in, got)
		in["past"] = past
		want, plainErr := m.Run(t.Context(), in)
		if err = errors.Join(err, plainErr); err == nil && (got["present"] != nil) != isWanted {
			t.Errorf("step %d gave %v", step, got)
		}
		for name := range got {
			err = errors.Join(err, compare.Tensors(got[name], want[name], compare.Tolerance{}))
		}
		if past = want["present"]; err != nil || r.grows && s.Len() != past.Dims()[r.axis] {
			t.Errorf("step %d left %d rows: %v", step, s.Len(), err)
			return
		}
	}
}

func TestInstancesAgreeWithPlainRuns(t *testing.T) {
	for name, r := range recurrences {
		t.Run(name, func(t *testing.T) {
			onEachBackend(t, func(t *testing.T, b *kn.Backend) {
				m := compile(t, r.graph(), kn.WithBackend(b))
				var instances sync.WaitGroup
				for seed := range uint64(3) {
					instances.Go(func() { r.follow(t, m, rand.New(rand.NewPCG(seed, 1))) })
				}
				instances.Wait()
			})
		})
	}
}

// swapping has two values of state, which change places, and one that it only hands on.
func swapping() *graph.Graph {
	g, sizes := graph.New(), shape.Of("batch", 2)
	a, b, fixed := g.Input("a", dtype.I32, sizes), g.Input("b", dtype.I32, sizes), g.Input("fixed", dtype.I32, nil)
	sum := g.Add(g.Add(a, g.Input("x", dtype.I32, sizes)), fixed)
	g.Output("next a", b)
	g.Output("next b", sum)
	g.Output("next fixed", fixed)
	g.Output("y", sum)
	return g
}

func TestRecurrentState(t *testing.T) {
	onEachBackend(t, func(t *testing.T, b *kn.Backend) {
		s, err := compile(t, swapping(), kn.WithBackend(b)).NewInstance(
			kn.Carry("next a", "a"), kn.Carry("next b", "b"), kn.Carry("next fixed", "fixed"))
		if err != nil {
			t.Fatal(err)
		}
		in, out := kn.Tensors{"x": tensor.Of([]int32{1, 2}, 1, 2), "fixed": tensor.Scalar[int32](10)}, kn.Tensors{}
		run := func() {
			if err := s.RunInto(t.Context(), in, out); err != nil {
				t.Fatal(err)
			}
		}
		for _, want := range [][]int32{{11, 12}, {11, 12}, {22, 24}, {22, 24}, {33, 36}} {
			run()
			delete(in, "fixed")
			if got, _ := tensor.Data[int32](out["y"]); !slices.Equal(got, want) || len(out) != 1 {
				t.Errorf("got %v, want only %v", out, want)
			}
		}
		if b.Name() == "cpu" && testing.AllocsPerRun(10, run) > 0 {
			t.Error("a steady run allocates")
		}
		_, err = s.Run(t.Context(), kn.Tensors{"x": tensor.Zeros(dtype.I32, 3, 2)})
		wantError(t, err, kn.ErrInput)
	})
}

var wide = recurrence{dtype.F32, []int{4, 0, 1024}, 1, true, func(g *graph.Graph, past, x graph.Value, axis int) (_, _ graph.Value) {
	present := g.Concat(axis, past, x)
	return present, g.ReduceMax(present, axis)
}}

const wideRowBytes = 4 * 1024 * 4

func TestATokenWritesOnlyItsOwnRows(t *testing.T) {
	const past, tokens = 100, 50
	m, random := compile(t, wide.graph()), rand.New(rand.NewPCG(1, 2))
	s, out, token := newInstance(t, m), kn.Tensors{}, wide.inputs(random, 1, 0)
	err := errors.Join(s.RunInto(t.Context(), wide.inputs(random, past, 0), out), s.RunInto(t.Context(), token, out))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range tokens {
		err = errors.Join(err, s.RunInto(t.Context(), token, out))
	}
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / tokens; err != nil || each >= wideRowBytes {
		t.Errorf("a token allocates %d bytes: %v", each, err)
	}

	var log backend.Trace
	err = s.RunInto(backend.WithTrace(t.Context(), &log), token, out)
	copied := 0.0
	for _, e := range log.Events {
		if strings.HasPrefix(e.Name, "copy") {
			copied += e.Bytes / 2 // read, and written
		}
	}
	if err != nil || copied != wideRowBytes {
		t.Errorf("a token copies %v bytes: %v", copied, err)
	}
}

func TestInstancesCountTowardsTheLimit(t *testing.T) {
	const rowsInLimit = 100
	random := rand.New(rand.NewPCG(1, 2))
	m := compile(t, wide.graph(), kn.WithLimits(limits.Set{MemoryBytes: rowsInLimit * wideRowBytes}))
	feed := func(s *kn.Instance, rows int) error {
		_, err := s.Run(t.Context(), wide.inputs(random, rows, 0))
		return err
	}
	first, second := newInstance(t, m), newInstance(t, m)
	if err := feed(first, 70); err != nil { // which leaves no room to spare
		t.Fatal(err)
	}
	wantError(t, feed(second, 40), limits.ErrExceeded) // at once, though the first could make way
	wantError(t, feed(first, 1), limits.ErrExceeded)
	if err := errors.Join(first.Truncate(60), feed(first, 10), feed(second, 20)); err != nil || first.Len() != 70 {
		t.Fatalf("the first has %d rows: %v", first.Len(), err)
	}
	if err := errors.Join(first.Close(), feed(second, 40)); err != nil || second.Len() != 60 {
		t.Errorf("the second has %d rows: %v", second.Len(), err)
	}
}

func TestACancelledRunLeavesTheInstance(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s := newInstance(t, compile(t, wide.graph()))
	want, err := s.Run(t.Context(), wide.inputs(random, 200, 0))
	for looks := range int32(12) {
		if _, err := s.Run(newCountdown(t, looks), wide.inputs(random, 150, 0)); err == nil {
			wantError(t, s.Truncate(351), kn.ErrInput)
			_ = s.Truncate(200) // the length is checked below
		} else {
			wantError(t, err, context.Canceled)
		}
		got, runErr := s.Run(t.Context(), wide.inputs(random, 0, 0))
		if err := errors.Join(err, runErr, compare.Tensors(got["y"], want["y"], compare.Tolerance{})); err != nil || s.Len() != 200 {
			t.Errorf("after %d looks there are %d rows: %v", looks, s.Len(), err)
		}
	}
}

func TestMisusedInstances(t *testing.T) {
	m := compile(t, wide.graph())
	for words, links := range map[string][]kn.Link{
		`unknown output "later"`: {kn.Carry("later", "past")},
		`unknown input "before"`: {kn.Carry("present", "before")},
		"carried twice":          {kn.Carry("present", "past"), kn.Carry("y", "past")},
		"cannot be carried":      {kn.Carry("present", "pick")},
	} {
		if _, err := m.NewInstance(links...); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	s, open := newInstance(t, m), newInstance(t, m)
	wantError(t, s.Truncate(-1), kn.ErrInput)
	wantError(t, errors.Join(s.Close(), s.Close(), s.Truncate(0)), kn.ErrClosed)
	wantError(t, errors.Join(m.Close(), open.Truncate(0)), kn.ErrClosed)
	wantError(t, (*kn.Instance)(nil).Truncate(0), kn.ErrClosed)
}

// An encoder's keys are such a state: fed once, and then only handed on.
func TestWhatIsCarriedIsNotCountedAsDelivered(t *testing.T) {
	handOn := wide
	handOn.step = func(g *graph.Graph, past, x graph.Value, _ int) (_, _ graph.Value) { return past, g.Neg(x) }
	onEachBackend(t, func(t *testing.T, b *kn.Backend) {
		random, rows := rand.New(rand.NewPCG(1, 2)), 60
		if b.Name() == "cuda" { // which holds the input that is fed, too
			rows = 40
		}
		s := newInstance(t, compile(t, handOn.graph(), kn.WithBackend(b), kn.WithLimits(limits.Set{MemoryBytes: 100 * wideRowBytes})))
		in := wide.inputs(random, 0, 0)
		in["past"] = wide.inputs(random, rows, 0)["x"]
		for range 3 {
			if _, err := s.Run(t.Context(), in); err != nil {
				t.Fatal(err)
			}
			delete(in, "past")
		}
	})
}

// A stalled context holds up the run that looks at it, until it is resumed.
type stalled struct {
	context.Context
	reached func()
	resumed chan struct{}
}

func (c stalled) Err() error {
	c.reached()
	<-c.resumed
	return nil
}

func TestARunWaitsForItsTurnUnderItsContext(t *testing.T) {
	s, in := newInstance(t, compile(t, wide.graph())), wide.inputs(rand.New(rand.NewPCG(1, 2)), 1, 0)
	waiting, cancel := context.WithCancel(t.Context())
	slow, finished := stalled{t.Context(), cancel, make(chan struct{})}, make(chan error)
	go func() {
		_, err := s.Run(slow, in)
		finished <- err
	}()
	<-waiting.Done()
	_, err := s.Run(waiting, in)
	wantError(t, err, context.Canceled)
	close(slow.resumed)
	if err := <-finished; err != nil || s.Len() != 1 {
		t.Errorf("the first run left %d rows: %v", s.Len(), err)
	}
}

// Rows that were cut off, or that a failed run wrote, still lie beyond those that count.
func TestStaleRowsAreNotRead(t *testing.T) {
	for _, name := range []string{"attention", "attention in f16"} {
		onEachBackend(t, func(t *testing.T, b *kn.Backend) {
			r, random := recurrences[name], rand.New(rand.NewPCG(1, 2))
			m := compile(t, r.graph(), kn.WithBackend(b))
			s, first, spoilt, next := newInstance(t, m), r.inputs(random, 21, 0), r.inputs(random, 20, 0), r.inputs(random, 1, 0)
			spoilt["x"] = tensor.Scalar(nan).Cast(r.dtype).Broadcast(spoilt["x"].Dims()...)
			kept := kn.Tensors{"present": nil}
			err := errors.Join(s.RunInto(t.Context(), first, kept), s.RunInto(t.Context(), spoilt, kn.Tensors{}), s.Truncate(21))
			got, runErr := s.Run(t.Context(), next)
			next["past"] = kept["present"]
			want, plainErr := m.Run(t.Context(), next)
			if err := errors.Join(err, runErr, plainErr, compare.Tensors(got["y"], want["y"], compare.Tolerance{})); err != nil {
				t.Error(name, err)
			}
		})
	}
}

func TestATokenAtAKnownLengthAllocatesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	s, out, token := newInstance(t, compile(t, wide.graph(), kn.WithThreads(1))), kn.Tensors{}, wide.inputs(random, 1, 0)
	err := s.RunInto(t.Context(), wide.inputs(random, 10, 0), out)
	allocations := testing.AllocsPerRun(10, func() { err = cmp.Or(err, s.RunInto(t.Context(), token, out), s.Truncate(10)) })
	if err != nil || allocations > 0 {
		t.Errorf("a token makes %v allocations: %v", allocations, err)
	}
}
