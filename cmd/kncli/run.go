package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/tensorio"
)

type runFlags struct {
	backend backendFlags
	inputs  inputFlags
	values  []string
	seed    uint64
	top     topFlags
	outputs outputFlags
}

func newRunCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run MODEL [INPUT]...",
		Short: "Run a model on images, tensor files or values",
		Long: `Run a model. Without -o, print each output's name, type, shape and first values.

An INPUT is a PNG or JPEG image, a tensor file (.npy, .npz, .safetensors, .pb, .json, .csv), a value
such as 16000 or [[1,2,3]], or - for stdin. It feeds the inputs that it names, or else the only input
that -i has left.`,
		Example: `  kncli run model.onnx photo.jpg --top 5 --labels classes.txt \
      --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225
  kncli run model.onnx -i audio=clip.npy -i sr=16000 -o results.npz
  kncli run model.onnx '[[101,2023,102]]' --output hidden_state
  kncli run model.onnx --data test_data_set_0 -o results --format pb`,
		Args:              modelAndInputs,
		ValidArgsFunction: completeModelAndInputs,
		PreRunE:           func(command *cobra.Command, _ []string) error { return f.check(command) },
		RunE:              f.backend.work(f.run),
	}
	f.inputs.addTo(command)
	command.Flags().StringArrayVar(&f.values, "output", nil,
		"give the value with this `NAME`, even an intermediate one, in place of the outputs; may be repeated")
	completeWith(command, "output", completeValue)
	command.Flags().Uint64Var(&f.seed, "seed", 0, "draw random numbers from the seed `N` (default: a new one each time)")
	completeWith(command, "seed", cobra.NoFileCompletions)
	f.top.addTo(command)
	f.outputs.addTo(command)
	f.backend.addTo(command)
	return command
}

func (f *runFlags) check(command *cobra.Command) error {
	err := cmp.Or(f.backend.check(), f.inputs.check(), f.top.check(command), f.outputs.check(command))
	if err == nil && f.top.count > 0 && f.outputs.path == toStdout {
		return errors.New("--top and -o - cannot share stdout")
	}
	return err
}

func (f *runFlags) run(command *cobra.Command, args []string, backend *kn.Backend) error {
	if err := cmp.Or(f.outputs.checkPath(), f.top.readLabels(command)); err != nil {
		return err
	}
	if err := locateFirst(command, args); err != nil {
		return err
	}
	options := []kn.Option{kn.WithBackend(backend), kn.WithOutputs(f.values...)}
	if command.Flags().Changed("seed") {
		options = append(options, kn.WithSeed(f.seed))
	}
	model, err := openModel(command, args[0], options...)
	if err != nil {
		return f.explainValues(err)
	}
	defer model.Close()
	if err := f.outputs.checkRoom(model.Outputs()); err != nil {
		return err
	}
	inputs, err := f.inputs.read(command, model.Inputs(), model.OptionalInputs(), args[1:]...)
	if err != nil {
		return err
	}
	done := working(command, "running %s", args[0])
	outputs, err := model.Run(command.Context(), inputs)
	if done(); err != nil {
		return f.inputs.explain(err, model.Inputs(), inputs)
	}

	ports := cases.WithItems(model.Outputs(), outputs)
	if slices.ContainsFunc(model.Outputs(), cases.IsContainer) { // only now is it known how many tensors there are
		err = f.outputs.checkRoom(ports)
	}
	if err := cmp.Or(err, f.top.checkFit(cases.Names(ports), outputs)); err != nil {
		return err
	}
	if f.outputs.path != "" {
		if err := f.outputs.write(command, ports, outputs); err != nil || f.top.count == 0 {
			return err
		}
	}
	return f.top.print(command.OutOrStdout(), ports, outputs)
}

// explainValues helps whoever takes --output for the long form of -o.
func (f *runFlags) explainValues(err error) error {
	for _, name := range f.values {
		if _, isFile := tensorio.FormatOf(name); isFile {
			return fmt.Errorf("%w\n--output names a value in the model. To write a file, give -o %s", err, name)
		}
	}
	return err
}
