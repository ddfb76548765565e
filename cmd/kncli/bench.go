package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime/pprof"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/internal/atomicfile"
	"github.com/kn/kn/internal/core/printable"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/measure"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/shape"
)

type benchFlags struct {
	backend  backendFlags
	inputs   inputFlags
	tokens   tokenFlags
	duration time.Duration
	json     bool
	profile  string
	// openSizes is the --dim flags that would set the sizes which were taken to be 1.
	openSizes []string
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
	var f benchFlags
	command := &cobra.Command{
		Use:   "bench MODEL [INPUT]...",
		Short: "Time a model",
		Long:  "Time whole runs of a model into outputs that are already allocated. Inputs not given are made up.",
		Example: "  kncli bench model.onnx --dim batch=8 --threads 1\n" +
			"  kncli bench model.onnx --data test_data_set_0 --time 10s --json\n" +
			"  kncli bench ./chat-model --prompt-tokens 128 --new-tokens 128",
		Args:              modelAndInputs,
		ValidArgsFunction: completeModelAndInputs,
		PreRunE: func(command *cobra.Command, args []string) error {
			if f.duration < 0 {
				return fmt.Errorf("--time is %v, but cannot be negative", f.duration)
			}
			return cmp.Or(f.backend.check(), f.inputs.check(), f.tokens.check(command, args))
		},
		RunE: f.backend.work(f.run),
	}
	f.addInputsTo(command)
	f.tokens.addTo(command)
	flags := command.Flags()
	flags.DurationVar(&f.duration, "time", 2*time.Second, "keep running for `DURATION`")
	flags.BoolVar(&f.json, "json", false, "print one JSON object")
	flags.StringVar(&f.profile, "cpuprofile", "", "write a pprof profile of the timed runs to `FILE`")
	completeWith(command, "time", cobra.NoFileCompletions)
	return command
}

// addInputsTo adds the flags that say what is run, and where.
func (f *benchFlags) addInputsTo(command *cobra.Command) {
	f.inputs.addTo(command)
	f.backend.addTo(command)
}

func (f *benchFlags) run(command *cobra.Command, args []string, backend *kn.Backend) error {
	if err := checkOptionalFile(f.profile); err != nil {
		return err
	}
	if f.tokens.prompt > 0 {
		return f.timeTokens(command, args[0], backend)
	}
	if err := locateFirst(command, args); err != nil {
		return err
	}
	start := time.Now()
	model, err := openModel(command, args[0], kn.WithBackend(backend))
	if err != nil {
		return err
	}
	defer model.Close()
	opening := time.Since(start)

	inputs, err := f.gatherInputs(command, model, args)
	if err != nil {
		return err
	}
	defer working(command, "timing %s for %v", args[0], f.duration)()
	ctx, outputs := command.Context(), kn.Tensors{}
	runOnce := func() error { return model.RunInto(ctx, inputs, outputs) }
	var first, steady measure.Timer
	if err := first.Repeat(0, runOnce); err != nil {
		return f.explain(err, model.Inputs(), inputs)
	}
	if err := profiled(ctx, f.profile, func() error { return steady.Repeat(f.duration, runOnce) }); err != nil {
		return err
	}
	return f.report(command, backend, &steady, opening+first.Min())
}

// gatherInputs takes the arguments of the command, of which the first is the model.
func (f *benchFlags) gatherInputs(command *cobra.Command, model *kn.Model, args []string) (kn.Tensors, error) {
	ports := model.Inputs()
	inputs, err := f.inputs.read(command, ports, model.OptionalInputs(), args[1:]...)
	if err != nil {
		return nil, err
	}
	sizes := map[string]int(f.inputs.sizes)
	if slices.ContainsFunc(ports, func(p kn.Port) bool { return p.AnyRank && !cases.IsContainer(p) && inputs[p.Name] == nil }) {
		given := func(_, _ []kn.Port) (kn.Tensors, error) { return inputs, nil }
		fitted, err := sample.Open(args[0], sample.Request{Inputs: given, Sizes: sizes, Limits: limitsOf(command)})
		if err != nil {
			return nil, err
		} else if err := fitted.Err(); err != nil {
			return nil, err
		}
		command.PrintErrf("assumed %s\n", fitted.Assumptions())
		ports, sizes = fitted.Ports(), fitted.Sizes
	}
	symbols, free, err := cases.SettleSymbols(inputs, ports, sizes)
	if err != nil {
		return nil, err
	}
	for _, name := range free {
		symbols[name], f.openSizes = 1, append(f.openSizes, "--dim "+shellWord(name+"=N"))
	}
	if err := checkRoomToDraw(command, ports, inputs, symbols); err != nil {
		return nil, err
	}
	drawn, err := cases.DrawMissing(inputs, ports, symbols)
	for _, name := range drawn {
		command.PrintErrf("made up %s: %s\n", printable.Text(name), describe(inputs[name]))
	}
	if len(drawn) > 0 && len(free) > 0 {
		command.PrintErrf("open sizes are 1 (%s would set others)\n", strings.Join(f.openSizes, " "))
	}
	return inputs, err
}

// explain adds, to the error of a run, that what was made up may be at fault.
func (f *benchFlags) explain(err error, ports []kn.Port, inputs kn.Tensors) error {
	if len(f.openSizes) == 0 || errors.Is(err, limits.ErrExceeded) {
		return f.inputs.explain(err, ports, inputs)
	}
	return fmt.Errorf("%w\nThe model may need other sizes than 1: give %s. 'kncli inspect' finds some that it accepts",
		err, strings.Join(f.openSizes, " "))
}

// checkRoomToDraw refuses sizes that are too large before the inputs are made up. The run would do so only after.
func checkRoomToDraw(command *cobra.Command, ports []kn.Port, given kn.Tensors, symbols map[string]int) error {
	var total shape.Size
	for _, port := range ports {
		if given[port.Name] == nil {
			total = total.Add(port.Shape.Count().Mul(shape.Fixed(port.DType.Size())))
		}
	}
	size, err := total.Eval(symbols)
	if err != nil {
		size = math.MaxInt // it overflowed
	}
	return boundsOf(command).CheckMemory("the total of the made-up inputs", int64(size))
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
func profiled(ctx context.Context, path string, body func() error) error {
	if path == "" {
		return body()
	}
	var profile bytes.Buffer
	if err := pprof.StartCPUProfile(&profile); err != nil {
		return err
	}
	err := body()
	if pprof.StopCPUProfile(); err != nil {
		return err
	}
	return atomicfile.SaveFile(ctx, path, func(w io.Writer) error {
		_, err := profile.WriteTo(w)
		return err
	})
}

// checkOptionalFile refuses, before the work, a path that could not be written.
func checkOptionalFile(path string) error {
	switch path {
	case "":
		return nil
	case toStdout:
		return errors.New("- is not a file, and stdout has the report: give a path")
	}
	return atomicfile.CheckFile(path)
}
