package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/cases"
	"github.com/kn/kn/internal/measure"
	"github.com/kn/kn/shape"
)

type benchFlags struct {
	backend  backendFlags
	inputs   inputFlags
	sizes    sizeFlag
	duration time.Duration
	json     bool
	profile  string
}

// benchReport is what --json prints. Scripts depend on its names.
type benchReport struct {
	Backend   string  `json:"backend"`
	MedianMS  float64 `json:"median_ms"`
	MinMS     float64 `json:"min_ms"`
	Runs      int     `json:"runs"`
	LoadMS    float64 `json:"load_ms"`
	PeakRSSMB float64 `json:"peak_rss_mb"`
}

func newBenchCommand() *cobra.Command {
	f := benchFlags{sizes: sizeFlag{}}
	command := &cobra.Command{
		Use:   "bench MODEL",
		Short: "Time a model",
		Long:  "Time whole runs of a model into outputs that are already allocated. Inputs not given are made up.",
		Example: "  kncli bench model.onnx --dim batch=8 --threads 1\n" +
			"  kncli bench model.onnx --data test_data_set_0 --time 10s --json",
		Args: oneModel,
		PreRunE: func(*cobra.Command, []string) error {
			if f.duration < 0 {
				return fmt.Errorf("--time is %v, but cannot be negative", f.duration)
			}
			return cmp.Or(f.backend.check(), f.inputs.check())
		},
		RunE: f.backend.work(f.run),
	}
	f.addInputsTo(command)
	flags := command.Flags()
	flags.DurationVar(&f.duration, "time", 2*time.Second, "keep running for `DURATION`")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	flags.StringVar(&f.profile, "cpuprofile", "", "write a pprof profile of the timed runs to `FILE`")
	return command
}

// addInputsTo adds the flags that say what is run, and where.
func (f *benchFlags) addInputsTo(command *cobra.Command) {
	f.inputs.addTo(command)
	f.backend.addTo(command)
	command.Flags().Var(f.sizes, "dim", "give a symbolic size of the made-up inputs a value other than 1; may be repeated")
}

func (f *benchFlags) run(command *cobra.Command, args []string, backend *kn.Backend) error {
	start := time.Now()
	model, err := openModel(command, args[0], kn.WithBackend(backend))
	if err != nil {
		return err
	}
	defer model.Close()
	opening := time.Since(start)

	inputs, err := f.gatherInputs(command, model.Inputs())
	if err != nil {
		return err
	}
	ctx, outputs := command.Context(), kn.Tensors{}
	runOnce := func() error { return model.RunInto(ctx, inputs, outputs) }
	var first, steady measure.Timer
	if err := first.Repeat(0, runOnce); err != nil {
		return err
	}
	if err := profiled(f.profile, func() error { return steady.Repeat(f.duration, runOnce) }); err != nil {
		return err
	}
	return f.report(command, backend, &steady, opening+first.Min())
}

func (f *benchFlags) gatherInputs(command *cobra.Command, ports []kn.Port) (kn.Tensors, error) {
	inputs, err := f.inputs.read(ports)
	if err != nil {
		return nil, err
	}
	drawn, err := cases.DrawMissing(inputs, ports, f.sizes)
	for _, name := range drawn {
		t := inputs[name]
		command.PrintErrf("made up %s: %v%v\n", printable(name), t.DType(), shape.FromInts(t.Dims()))
	}
	return inputs, err
}

func (f *benchFlags) report(command *cobra.Command, backend *kn.Backend, runs *measure.Timer, load time.Duration) error {
	peak, err := measure.PeakMegabytes()
	if err != nil {
		return err
	}
	if f.json {
		return json.NewEncoder(command.OutOrStdout()).Encode(benchReport{
			Backend: backend.Name(), MedianMS: measure.Milliseconds(runs.Median()), MinMS: measure.Milliseconds(runs.Min()),
			Runs: runs.Runs(), LoadMS: measure.Milliseconds(load), PeakRSSMB: peak,
		})
	}
	fmt.Fprintf(command.OutOrStdout(), "median  %v\nmin     %v\nruns    %d on %s\nload    %v\nmemory  %.1f MB at peak\n",
		measure.Round(runs.Median()), measure.Round(runs.Min()), runs.Runs(), backend.Name(), measure.Round(load), peak)
	return nil
}

// profiled runs body, under the CPU profiler if there is a path for the profile.
func profiled(path string, body func() error) (err error) {
	if path == "" {
		return body()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return body()
}

// A sizeFlag gathers the values of --dim.
type sizeFlag map[string]int

func (sizeFlag) String() string { return "" }

func (sizeFlag) Type() string { return "NAME=N" }

func (f sizeFlag) Set(text string) error {
	split := strings.LastIndex(text, "=")
	n, err := strconv.Atoi(text[split+1:])
	if split < 1 || err != nil || n < 0 {
		return errors.New("it must be NAME=N, where N is a whole number")
	}
	name := text[:split]
	if _, taken := f[name]; taken {
		return fmt.Errorf("%s is given twice", name)
	}
	f[name] = n
	return nil
}
