//go:build !nocuda

package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/runtime/cuda"
)

func openCUDA(*backendFlags) (*kn.Backend, error) { return cuda.Open(0) }

func listDevices(command *cobra.Command, _ []string) error {
	devices, err := cuda.Devices()
	if err == nil && len(devices) == 0 {
		err = cuda.ErrNoDevice
	}
	for i, d := range devices {
		fmt.Fprintf(command.OutOrStdout(), "%d: %s, compute capability %d.%d, %d multiprocessors, %d MiB\n",
			i, d.Name, d.Major, d.Minor, d.Multiprocessors, d.Memory>>20)
		if d.Err != nil {
			fmt.Fprintf(command.OutOrStdout(), "   %v\n", d.Err)
		}
	}
	return err
}
