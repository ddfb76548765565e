package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/demo"
	"github.com/kn/kn/internal/verify/measure"
)

const demoDuration = 100 * time.Millisecond

type demoFlags struct{ backend backendFlags }

func newDemoCommand() *cobra.Command {
	var f demoFlags
	command := &cobra.Command{
		Use:       "demo [" + strings.Join(demo.Figures, "|") + "]",
		Short:     "Draw a figure, and have a small built-in network name it",
		Example:   "  kncli demo\n  kncli demo triangle --backend ref",
		ValidArgs: demo.Figures,
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		PreRunE:   func(*cobra.Command, []string) error { return f.backend.check() },
		RunE:      f.backend.work(f.run),
	}
	f.backend.addTo(command)
	return command
}

func (f *demoFlags) run(command *cobra.Command, args []string, backend *kn.Backend) error {
	model, err := demo.Open(modelOptions(command, kn.WithBackend(backend))...)
	if err != nil {
		return err
	}
	defer model.Close()

	random := rand.New(rand.NewPCG(rand.Uint64(), 0))
	drawn := demo.Figures[random.IntN(len(demo.Figures))]
	if len(args) > 0 {
		drawn = args[0]
	}
	image := demo.Draw(drawn, random)
	ctx, stdout := command.Context(), command.OutOrStdout()
	seen, probability, err := demo.Predict(ctx, model, image)
	if err != nil {
		return err
	}
	operators, err := demo.Operators()
	if err != nil {
		return err
	}
	var runs measure.Timer
	inputs, outputs := demo.Inputs(image), kn.Tensors{}
	if err := runs.Repeat(demoDuration, func() error { return model.RunInto(ctx, inputs, outputs) }); err != nil {
		return err
	}

	fmt.Fprintf(stdout, "Input: a %s, drawn just now\n%v\n", drawn, image)
	fmt.Fprintf(stdout, "Prediction: %s (%.1f%%)\n\n", seen, 100*probability)
	kernels := model.Kernels()
	fmt.Fprintf(stdout, "Fusion: %d ONNX operations run as %d kernels\n", len(operators), len(kernels))
	fmt.Fprintf(stdout, "  before: %s\n", tally(operators))
	fmt.Fprintf(stdout, "  after:  %s\n\n", strings.Join(kernels, "\n          "))
	fmt.Fprintf(stdout, "Time: %v a run on %s (the median of %d)\n",
		measure.Round(runs.Median()), backend.Name(), runs.Runs())
	return nil
}

// tally returns text such as "2 Conv, 1 Relu", in order of first appearance.
func tally(names []string) string {
	var distinct []string
	counts := map[string]int{}
	for _, name := range names {
		if counts[name]++; counts[name] == 1 {
			distinct = append(distinct, name)
		}
	}
	for i, name := range distinct {
		distinct[i] = fmt.Sprintf("%d %s", counts[name], name)
	}
	return strings.Join(distinct, ", ")
}
