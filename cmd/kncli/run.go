package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/cases"
)

type runFlags struct {
	backend backendFlags
	inputs  inputFlags
	outputs outputFlags
}

func newRunCommand() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run a model on tensor files",
		Long:  "Run a model on tensor files. Without -o, print the type, the sizes and the first values of each output.",
		Example: "  kncli run model.onnx -i image=cat.npy -o logits.npy\n" +
			"  kncli run model.onnx --data test_data_set_0 -o results --format pb",
		Args: oneModel,
		PreRunE: func(*cobra.Command, []string) error {
			return cmp.Or(f.backend.check(), f.inputs.check(), f.outputs.check())
		},
		RunE: f.backend.work(f.run),
	}
	f.inputs.addTo(command)
	f.outputs.addTo(command)
	f.backend.addTo(command)
	return command
}

func (f *runFlags) run(command *cobra.Command, args []string, backend *kn.Backend) error {
	model, err := openModel(command, args[0], kn.WithBackend(backend))
	if err != nil {
		return err
	}
	defer model.Close()

	names := cases.Names(model.Outputs())
	if err := f.outputs.checkRoom(names); err != nil {
		return err
	}
	inputs, err := f.inputs.read(model.Inputs())
	if err != nil {
		return err
	}
	outputs, err := model.Run(command.Context(), inputs)
	if err != nil {
		return err
	}
	return f.outputs.write(command.OutOrStdout(), names, outputs)
}
