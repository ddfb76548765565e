// Bench runs kn and ONNX Runtime in turn on a folder of cases, and prints their times as a Markdown table.
// See README.md.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kn/kn/internal/verify/cases"
)

type settings struct {
	only      string
	dataSet   int
	threads   int
	duration  time.Duration
	rounds    int
	tolerance float64
	footprint bool
	chart     string
	grow      string
	operators string
}

func main() { os.Exit(execute(os.Args[1:], os.Stdout, os.Stderr)) }

// execute returns the exit status: 1 if a case failed, and 2 for bad usage.
func execute(args []string, stdout, stderr io.Writer) int {
	var err error
	if job, isChild := os.LookupEnv(jobVariable); isChild {
		err = reportFootprint(job, stdout)
	} else if s, dirs, ok := parse(args, stderr); ok {
		err = s.benchmark(dirs, stdout, stderr)
	} else {
		return 2
	}
	if err != nil {
		fmt.Fprintln(stderr, "bench:", err)
		return 1
	}
	return 0
}

func parse(args []string, stderr io.Writer) (s settings, dirs []string, ok bool) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&s.only, "cases", "", "run only the cases with these `NAMES`, separated by commas")
	flags.IntVar(&s.dataSet, "set", 0, "use test_data_set_`N`")
	flags.IntVar(&s.threads, "threads", 1, "give each engine `N` threads")
	flags.DurationVar(&s.duration, "time", 3*time.Second, "time each engine for `DURATION` on each case")
	flags.IntVar(&s.rounds, "rounds", 10, "divide that time into `N` turns")
	flags.Float64Var(&s.tolerance, "tolerance", 0,
		"let the engines differ by this `FRACTION` of an output's largest magnitude (default 1e-4 for f32)")
	flags.BoolVar(&s.footprint, "footprint", false, "add each engine's load time and peak memory, in a process of its own")
	flags.StringVar(&s.chart, "chart", "", "also draw the ratios in `FILE`, as SVG")
	flags.StringVar(&s.grow, "grow", "", "time a sweep in which the sizes named `SYMBOLS` grow by one at each step, instead")
	flags.StringVar(&s.operators, "operators", "", "instead of folders, run the single operators whose names match `REGEXP`")
	flags.Usage = func() {
		fmt.Fprintln(stderr, "Usage: bench/run DIR... [FLAG]...\n\nEach DIR is a case or a folder of cases.")
		flags.PrintDefaults()
	}
	// Package flag stops at the first other argument, but flags are welcome on both sides of the folders.
	for len(args) > 0 {
		if flags.Parse(args) != nil {
			return s, nil, false
		}
		if args = flags.Args(); len(args) > 0 {
			dirs, args = append(dirs, args[0]), args[1:]
		}
	}
	switch {
	case (len(dirs) == 0) == (s.operators == ""):
		flags.Usage()
	case s.threads < 1 || s.rounds < 1:
		fmt.Fprintln(stderr, "bench: -threads and -rounds must be 1 or more")
	default:
		ok = true
	}
	return s, dirs, ok
}

func (s settings) choose(dirs []string) ([]cases.Case, error) {
	var all []cases.Case
	for _, dir := range dirs {
		found, err := cases.Find(dir)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	if s.only == "" {
		return all, nil
	}
	var chosen []cases.Case
	for name := range strings.SplitSeq(s.only, ",") {
		i := slices.IndexFunc(all, func(c cases.Case) bool { return c.Name() == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no case named %q in %s", name, strings.Join(dirs, ", "))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func (s settings) benchmark(dirs []string, stdout, stderr io.Writer) error {
	if s.operators != "" {
		return s.sweepOperators(stdout)
	}
	chosen, err := s.choose(dirs)
	if err != nil {
		return err
	}
	version, err := startORT()
	if err != nil {
		return err
	}
	if s.grow != "" {
		for _, c := range chosen {
			err = errors.Join(err, s.growing(c, stdout))
		}
		return err
	}
	t := newTable(stdout, s, version)
	for _, c := range chosen {
		if r, err := s.compare(c); err != nil {
			fmt.Fprintf(stderr, "bench: %s: %v\n", c.Name(), err)
			t.addFailure(c.Name())
		} else {
			t.add(c.Name(), r)
		}
	}
	t.finish()
	if len(t.ratios) < len(chosen) {
		return errors.New("not every case could be timed")
	}
	if s.chart == "" {
		return nil
	}
	title := fmt.Sprintf("kn's speed over ONNX Runtime %s's (threads: %d)", version, s.threads)
	return os.WriteFile(s.chart, []byte(chart(title, t.names, t.ratios)), 0o666)
}
