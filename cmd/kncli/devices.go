package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/cuda/engine"
)

func newDevicesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "devices",
		Short: "List the NVIDIA GPUs",
		Long:  "List the NVIDIA GPUs. --backend cuda uses the first; CUDA_VISIBLE_DEVICES says which that is.",
		Args:  cobra.NoArgs,
		RunE:  work(listDevices),
	}
}

// printPTX needs no GPU.
func printPTX(w io.Writer, path string) error {
	model, err := kn.Open(path, kn.WithBackend(engine.Listing()))
	if err != nil {
		return err
	}
	defer model.Close()
	modules := model.Kernels()
	if len(modules) == 0 {
		return fmt.Errorf("%s has no kernels, or none until a run has settled its structure", path)
	}
	for _, module := range modules {
		fmt.Fprintln(w, module)
	}
	return nil
}
