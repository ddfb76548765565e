// Command growth checks that ten times the nodes take at most 15 times the time and memory, to load and to run.
//
//	go run ./tools/growth [-nodes N] [-repeat N] [-backends cpu,ref] [GRAPH]...
//
// Each measurement is a process of its own, with one thread. Times are processor time.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/measure"
	"github.com/kn/kn/runtime/ref"
)

const scale, mostGrowth = 10, 15

var (
	nodes    = flag.Int("nodes", 20_000, "nodes in the smaller graph")
	repeat   = flag.Int("repeat", 1, "measurements of each graph, of which the least counts")
	backends = flag.String("backends", "cpu,ref", "where to run")
	patience = flag.Duration("timeout", 10*time.Minute, "for one measurement")
	profile  = flag.String("profile", "", "write a processor profile of the last measurement to this `file`")
	check    = flag.Bool("check", true, "fail if a figure grows too much")
	model    = flag.String("model", "", "measure this `file` once, and print the figures as JSON")
)

// figures are the seconds from opening the file to the end of the first run, those of a later run, and the peak memory.
type figures struct{ Load, Run, Megabytes float64 }

func main() {
	flag.Parse()
	log.SetFlags(0)
	run := compareAll
	if *model != "" {
		run = measureModel
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func compareAll() error {
	dir, err := os.MkdirTemp("", "growth")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	fmt.Printf("%-12s %-4s %24s %24s %24s\n", "graph", "", "load, s", "run, ms", "memory, MB")
	var failures []error
	tried := 0
	for _, g := range graphs {
		if flag.NArg() > 0 && !slices.Contains(flag.Args(), g.name) {
			continue
		}
		var paths [2]string
		for i, count := range []int{*nodes, scale * *nodes} {
			b := &builder{Model: onnxtest.New(18), nodes: count}
			b.x, paths[i] = b.Input("x", dtype.F32, "batch", 4), filepath.Join(dir, fmt.Sprint(i, ".onnx"))
			g.build(b)
			if err := os.WriteFile(paths[i], b.Encode(), 0o600); err != nil {
				return err
			}
		}
		for backend := range strings.SplitSeq(*backends, ",") {
			if err := compare(g.name, backend, paths); err != nil {
				failures = append(failures, fmt.Errorf("%s on %s: %w", g.name, backend, err))
			}
		}
		tried++
	}
	if tried < flag.NArg() {
		return fmt.Errorf("one of %q is not the name of a graph", flag.Args())
	}
	return errors.Join(failures...)
}

func compare(name, backend string, paths [2]string) error {
	none := figures{math.Inf(1), math.Inf(1), math.Inf(1)}
	best := [2]figures{none, none}
	for i := range 2 * *repeat {
		f, err := measureApart(paths[i%2], backend)
		if err != nil {
			return err
		}
		b := &best[i%2]
		*b = figures{min(b.Load, f.Load), min(b.Run, f.Run), min(b.Megabytes, f.Megabytes)}
	}
	small, large, worst := best[0], best[1], 0.0
	fmt.Printf("%-12s %-4s", name, backend)
	for _, pair := range [][2]float64{
		{small.Load, large.Load}, {1000 * small.Run, 1000 * large.Run}, {small.Megabytes, large.Megabytes},
	} {
		fmt.Printf(" %8.4g %8.4g %5.1fx", pair[0], pair[1], pair[1]/pair[0])
		worst = max(worst, pair[1]/pair[0])
	}
	if fmt.Println(); *check && worst > mostGrowth {
		return fmt.Errorf("a figure grew %.1f times", worst)
	}
	return nil
}

func measureApart(path, backend string) (f figures, err error) {
	self, err := os.Executable()
	if err != nil {
		return f, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), *patience)
	defer cancel()
	child := exec.CommandContext(ctx, self, "-model", path, "-backends", backend, "-profile", *profile)
	child.Env, child.Stderr = append(os.Environ(), "GOMAXPROCS=1"), os.Stderr
	text, err := child.Output()
	if err != nil {
		return f, errors.Join(err, ctx.Err())
	}
	return f, json.Unmarshal(text, &f)
}

func measureModel() error {
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	option, known := map[string]kn.Option{"cpu": nil, "ref": kn.WithBackend(ref.New())}[*backends]
	if !known {
		return fmt.Errorf("the backend %q is neither cpu nor ref", *backends)
	}
	var m *kn.Model
	var f figures
	var err error
	inputs, outputs := kn.Tensors{}, kn.Tensors{}
	run := func() error { return m.RunInto(context.Background(), inputs, outputs) }
	f.Load, err = seconds(0, func() (err error) {
		if m, err = kn.Open(*model, option); err != nil {
			return err
		}
		if _, err := cases.DrawMissing(inputs, m.Inputs(), nil); err != nil {
			return err
		}
		return run()
	})
	if err != nil {
		return err
	}
	if f.Run, err = seconds(f.Load/4, run); err != nil {
		return err
	}
	if f.Megabytes, err = measure.PeakMegabytes(); err != nil {
		return err
	}
	return errors.Join(m.Close(), json.NewEncoder(os.Stdout).Encode(f))
}

// seconds calls f at least once and for at least so long, and returns the mean processor time of a call.
func seconds(atLeast float64, f func() error) (float64, error) {
	start, err := measure.ProcessorTime()
	for calls := 1.0; err == nil; calls++ {
		if err = f(); err != nil {
			break
		}
		var now time.Duration
		if now, err = measure.ProcessorTime(); (now - start).Seconds() >= atLeast {
			return (now - start).Seconds() / calls, err
		}
	}
	return 0, err
}
