package main

import "github.com/spf13/cobra"

func newDevicesCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "devices",
		Short:             "List the NVIDIA GPUs",
		Long:              "List the NVIDIA GPUs. --backend cuda uses the first; CUDA_VISIBLE_DEVICES says which that is.",
		Example:           "  kncli devices",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              work(listDevices),
	}
}
