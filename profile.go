package kn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kn/kn/internal/core/backend"
)

// Profile says where the time of a run goes.
type Profile struct {
	// Kernels are in the order in which they first ran.
	Kernels []KernelProfile

	lastRun []backend.TraceEvent
}

// KernelProfile is what one kernel does in a run.
type KernelProfile struct {
	// Name is text for people, which may change.
	Name string
	// Sources are the ONNX nodes, or the lines of Go, that the kernel was made from.
	Sources []string
	// Launches is more than 1 within a loop. The figures below are totals over all of them.
	Launches int
	// Time is the median over the runs.
	Time time.Duration
	// Operations counts the arithmetic of the plain algorithm, even where a short cut does less.
	Operations float64
	// Bytes counts the memory that must be read and written, each element once.
	Bytes float64
}

// Profile runs the model once to warm up and then the given number of times, timing each kernel.
// On a GPU the times are the device's own. The ref backend records no kernels.
func (m *Model) Profile(ctx context.Context, inputs Tensors, runs int) (*Profile, error) {
	if runs < 1 {
		return nil, fmt.Errorf("a profile needs at least 1 run, not %d", runs)
	}
	outputs := Tensors{}
	if err := m.RunInto(ctx, inputs, outputs); err != nil {
		return nil, err
	}
	var log backend.Trace
	var p Profile
	places, times := map[any]int{}, [][]time.Duration{}
	for run := range runs {
		log.Events = log.Events[:0]
		if err := m.RunInto(backend.WithTrace(ctx, &log), inputs, outputs); err != nil {
			return nil, err
		}
		for _, e := range log.Events {
			i, known := places[e.Kernel]
			if !known {
				i, places[e.Kernel] = len(times), len(times)
				p.Kernels = append(p.Kernels, KernelProfile{Name: e.Name, Sources: e.Source.Names()})
				times = append(times, make([]time.Duration, runs))
			}
			if times[i][run] += e.End.Sub(e.Start); run == 0 {
				k := &p.Kernels[i]
				k.Launches, k.Operations, k.Bytes = k.Launches+1, k.Operations+e.Operations, k.Bytes+e.Bytes
			}
		}
	}
	if len(p.Kernels) == 0 {
		return nil, errors.New("no kernel was recorded: there was nothing to compute, or the backend is ref")
	}
	for i := range p.Kernels {
		slices.Sort(times[i])
		p.Kernels[i].Time = times[i][runs/2]
	}
	p.lastRun = log.Events
	return &p, nil
}

// String returns a table with a line for each kernel and one for the total.
func (p *Profile) String() string {
	if p == nil {
		return "no profile"
	}
	total := KernelProfile{Name: "total"}
	for _, k := range p.Kernels {
		total.Time, total.Operations, total.Bytes = total.Time+k.Time, total.Operations+k.Operations, total.Bytes+k.Bytes
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%10s\t%6s\t%7s\t%6s\tkernel\tsources\n", "µs", "share", "GFLOP/s", "GB/s")
	for _, k := range append(slices.Clip(p.Kernels), total) {
		ns, sources := float64(max(k.Time, 1)), ""
		if len(k.Sources) > 0 {
			sources = fmt.Sprintf("%q", k.Sources[0])
		}
		if len(k.Sources) > 1 {
			sources += fmt.Sprintf(" and %d more", len(k.Sources)-1)
		}
		fmt.Fprintf(table, "%10.1f\t%5.1f%%\t%7.1f\t%6.1f\t%s\t%s\n",
			ns/1e3, 100*ns/float64(max(total.Time, 1)), k.Operations/ns, k.Bytes/ns, k.Name, sources)
	}
	_ = table.Flush() // a strings.Builder does not fail
	return text.String()
}

// WriteTrace writes the last run in Chrome's trace event format, which Perfetto and chrome://tracing show.
func (p *Profile) WriteTrace(w io.Writer) error {
	if p == nil || w == nil {
		return errors.New("the profile or the writer is nil")
	}
	events := make([]map[string]any, len(p.lastRun))
	microseconds := func(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
	for i, e := range p.lastRun {
		events[i] = map[string]any{
			"name": e.Name, "ph": "X", "pid": 1, "tid": 1,
			"ts": microseconds(e.Start.Sub(p.lastRun[0].Start)), "dur": microseconds(e.End.Sub(e.Start)),
			"args": map[string]any{"sources": e.Source.Names(), "operations": e.Operations, "bytes": e.Bytes},
		}
	}
	return json.NewEncoder(w).Encode(map[string]any{"traceEvents": events})
}
