package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/atomicfile"
)

type profileFlags struct {
	benchFlags
	runs  int
	trace string
}

func newProfileCommand() *cobra.Command {
	var f profileFlags
	command := &cobra.Command{
		Use:   "profile MODEL [INPUT]...",
		Short: "Time each kernel of a model",
		Long: "Show each kernel's median time, its share, its speed and the nodes it came from.\n" +
			"Inputs not given are made up.",
		Example:           "  kncli profile model.onnx --dim batch=8 --threads 1 --trace trace.json",
		Args:              modelAndInputs,
		ValidArgsFunction: completeModelAndInputs,
		PreRunE: func(*cobra.Command, []string) error {
			if f.runs < 1 {
				return fmt.Errorf("--runs is %d, but must be at least 1", f.runs)
			}
			return cmp.Or(f.backend.check(), f.inputs.check())
		},
		RunE: f.backend.work(f.run),
	}
	f.addInputsTo(command)
	command.Flags().IntVar(&f.runs, "runs", 10, "take the median of `N` runs")
	command.Flags().StringVar(&f.trace, "trace", "", "write the last run to `FILE` as a Chrome trace")
	completeWith(command, "runs", cobra.NoFileCompletions)
	return command
}

func (f *profileFlags) run(command *cobra.Command, args []string, backend *kn.Backend) error {
	if err := checkOptionalFile(f.trace); err != nil {
		return err
	}
	if err := locateFirst(command, args); err != nil {
		return err
	}
	model, err := openModel(command, args[0], kn.WithBackend(backend))
	if err != nil {
		return err
	}
	defer model.Close()
	inputs, err := f.gatherInputs(command, model, args)
	if err != nil {
		return err
	}
	defer working(command, "timing the kernels of %s", args[0])()
	profile, err := model.Profile(command.Context(), inputs, f.runs)
	if err != nil {
		return f.explain(err, model.Inputs(), inputs)
	}
	if fmt.Fprint(command.OutOrStdout(), profile); f.trace == "" {
		return nil
	}
	return atomicfile.SaveFile(command.Context(), f.trace, profile.WriteTrace)
}
