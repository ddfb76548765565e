package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
)

func newInspectCommand() *cobra.Command {
	var ptx bool
	command := &cobra.Command{
		Use:     "inspect MODEL",
		Short:   "List a model's inputs and outputs, and the kernels that it compiles to",
		Example: "  kncli inspect model.onnx",
		Args:    oneModel,
		RunE: work(func(command *cobra.Command, args []string) error {
			if ptx {
				return printPTX(command.OutOrStdout(), args[0])
			}
			return inspect(command, args)
		}),
	}
	command.Flags().BoolVar(&ptx, "ptx", false, "print instead the PTX of each step on a GPU, which need not be present")
	return command
}

func inspect(command *cobra.Command, args []string) error {
	model, err := kn.Open(args[0])
	if err != nil {
		return err
	}
	defer model.Close()
	printList(command.OutOrStdout(), "inputs", model.Inputs())
	printList(command.OutOrStdout(), "outputs", model.Outputs())
	printList(command.OutOrStdout(), "kernels", model.Kernels())
	return nil
}

func printList[T any](w io.Writer, title string, items []T) {
	fmt.Fprintf(w, "%s (%d)\n", title, len(items))
	for _, item := range items {
		fmt.Fprintf(w, "  %s\n", printable(fmt.Sprint(item)))
	}
}
