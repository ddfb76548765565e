// Command cancel measures how long a run takes to return once it is cancelled, and fails if that is over 50 ms.
// It needs an idle machine.
//
//	go run ./tools/cancel [-backend cpu|ref] [-only NAME,...] [MODEL[:SIZE=N,...]]...
//
// It tries one huge operation of each kind, endless loops, a run that must compile its variant, and any models given.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/measure"
	"github.com/kn/kn/runtime/cpu"
	"github.com/kn/kn/runtime/ref"
	"github.com/kn/kn/tensor"
)

const longestDelay = 50 * time.Millisecond

var (
	backend = flag.String("backend", "cpu", "cpu or ref")
	threads = flag.Int("threads", 0, "for cpu; 0 means all")
	only    = flag.String("only", "", "the built-in subjects to try, with commas between; by default all")
	power   = flag.Int("power", 25, "an operation handles 2 to this power of elements")
	trials  = flag.Int("trials", 6, "cancellations of later runs; half as many first runs are cancelled")
	window  = flag.Duration("window", 1500*time.Millisecond, "the latest moment at which a run is cancelled")
)

// A subject makes a model afresh, and has inputs for it.
type subject struct {
	open   func(kn.Option) (*kn.Model, error)
	inputs kn.Tensors
	sizes  map[string]int // for the inputs that are left to be drawn
}

func main() {
	flag.Parse()
	log.SetFlags(0)
	where, known := map[string]*kn.Backend{"cpu": cpu.New(cpu.WithThreads(*threads)), "ref": ref.New()}[*backend]
	if !known || *power < 16 || *power > 30 || *trials < 1 {
		log.Fatal("-backend must be cpu or ref, -power from 16 to 30, and -trials at least 1")
	}
	fmt.Printf("%10s %10s %10s %10s %10s  %s\n", "run, ms", "cancelled", "first, ms", "later, ms", "cpu, ms", "subject")
	var failures []error
	tried := 0
	try := func(name string, build func() (subject, error)) {
		s, err := build()
		if tried++; err == nil {
			err = s.report(name, kn.WithBackend(where))
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
	}
	builtIn := func(name string, build func() subject) {
		if *only == "" || slices.Contains(strings.Split(*only, ","), name) {
			try(name, func() (subject, error) { return build(), nil })
		}
	}
	for _, op := range operations {
		builtIn(op.name, func() subject { return built(op.build, 1<<*power) })
	}
	builtIn("loop", func() subject { return built(endless(false), 1) })
	builtIn("loop-large", func() subject { return built(endless(false), 1<<*power) })
	builtIn("loop-stack", func() subject { return built(endless(true), 1) })
	builtIn("nms", suppression)
	for _, op := range onnxOperations {
		builtIn(op.name, func() subject {
			m := onnxtest.New(18)
			return imported(m.Output(op.build(m, func(dims ...any) string { return m.Input("x", dtype.F32, dims...) }, 1<<*power)), kn.Tensors{})
		})
	}
	builtIn("variant", slowVariant)
	for _, argument := range flag.Args() {
		try(argument, func() (subject, error) { return fromFile(argument) })
	}
	if tried == 0 {
		log.Fatalf("no subject is named %q", *only)
	} else if err := errors.Join(failures...); err != nil {
		log.Fatal(err)
	}
}

func built(build func(*bench, int) graph.Value, n int) subject {
	b := newBench(build, n)
	return subject{open: func(o kn.Option) (*kn.Model, error) { return kn.Compile(b.Graph, o) }, inputs: b.inputs}
}

func imported(m *onnxtest.Model, inputs kn.Tensors) subject {
	files := m.FS()
	return subject{open: func(o kn.Option) (*kn.Model, error) { return kn.OpenFS(files, onnxtest.File, o) }, inputs: inputs}
}

func suppression() subject {
	m, boxes := onnxtest.New(18), 1<<(*power-8)
	m.Output(m.Op("NonMaxSuppression", m.Input("boxes", dtype.F32, 1, boxes, 4), m.Input("scores", dtype.F32, 1, 1, boxes),
		[]int{boxes}, []float64{0.9}))
	return imported(m, kn.Tensors{})
}

// slowVariant takes an axis from an input, and so its first run compiles all its layers.
func slowVariant() subject {
	m := onnxtest.New(18)
	x := m.Op("ReduceSum", m.Input("x", dtype.F32, 512, 512), m.Input("axes", dtype.I64, 1))
	for range 1 << (*power - 14) {
		x = m.Op("Softmax", m.Op("Mul", x, 2.0))
	}
	return imported(m.Output(x), kn.Tensors{"axes": tensor.Of([]int64{0})})
}

func fromFile(argument string) (subject, error) {
	path, settings := argument, ""
	if colon := strings.LastIndex(argument, ":"); colon >= 0 && strings.Contains(argument[colon:], "=") {
		path, settings = argument[:colon], argument[colon+1:]
	}
	s := subject{func(o kn.Option) (*kn.Model, error) { return kn.Open(path, o) }, kn.Tensors{}, map[string]int{}}
	for setting := range strings.FieldsFuncSeq(settings, func(r rune) bool { return r == ',' }) {
		name, number, _ := strings.Cut(setting, "=")
		var err error
		if s.sizes[name], err = strconv.Atoi(number); err != nil {
			return s, err
		}
	}
	return s, nil
}

// A tally has the worst delays so far, by the clock and in processor time.
type tally struct {
	clock, processor time.Duration
	cancelled        int
}

// cancelAfter runs the model, cancels it after a while unless it has ended, and returns how long it ran.
func (t *tally) cancelAfter(wait time.Duration, m *kn.Model, inputs kn.Tensors) (time.Duration, error) {
	type moment struct {
		clock     time.Time
		processor time.Duration
	}
	now := func() moment {
		processor, _ := measure.ProcessorTime() // 0 where the system does not tell
		return moment{time.Now(), processor}
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	start, cancelled := time.Now(), make(chan moment, 1)
	timer := time.AfterFunc(wait, func() {
		cancelled <- now()
		cancel()
	})
	_, err := m.Run(ctx, inputs)
	if end := now(); !timer.Stop() {
		from := <-cancelled
		t.clock, t.processor = max(t.clock, end.clock.Sub(from.clock)), max(t.processor, end.processor-from.processor)
		if t.cancelled++; errors.Is(err, context.Canceled) {
			err = nil
		}
	}
	return time.Since(start), err
}

// series makes one run that is as long as it may be, and then cancels others at a random moment in each part of that.
func (t *tally) series(trials int, run func(wait time.Duration) (time.Duration, error)) (time.Duration, error) {
	length, err := run(*window)
	for i := 0; i < trials && err == nil; i++ {
		_, err = run(time.Duration(float64(min(length, *window)) * (float64(i) + rand.Float64()) / float64(trials)))
	}
	return length, err
}

func (s subject) report(name string, option kn.Option) error {
	var m *kn.Model
	defer func() { m.Close() }()
	var first, later tally
	_, err := first.series(*trials/2, func(wait time.Duration) (_ time.Duration, err error) {
		if err = m.Close(); err != nil {
			return 0, err
		}
		if m, err = s.open(option); err != nil {
			return 0, err
		}
		if _, err := cases.DrawMissing(s.inputs, m.Inputs(), s.sizes); err != nil {
			return 0, err
		}
		debug.FreeOSMemory() // as in a new process, the run must fault in its pages
		return first.cancelAfter(wait, m, s.inputs)
	})
	if err != nil {
		return err
	}
	length, err := later.series(*trials, func(wait time.Duration) (time.Duration, error) {
		return later.cancelAfter(wait, m, s.inputs)
	})
	ms := measure.Milliseconds
	fmt.Printf("%10.0f %10d %10.1f %10.1f %10.1f  %s\n", ms(length), first.cancelled+later.cancelled,
		ms(first.clock), ms(later.clock), ms(max(first.processor, later.processor)), name)
	switch worst := max(first.clock, later.clock); {
	case err != nil:
		return err
	case first.cancelled+later.cancelled == 0:
		return errors.New("every run ended before it could be cancelled")
	case worst > longestDelay:
		return fmt.Errorf("a run took %v to stop", measure.Round(worst))
	}
	return nil
}
