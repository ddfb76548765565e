//go:build nocuda

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
)

// Loading the driver needs a dynamic binary, which a system without glibc cannot start. The tag gives a static one.
var errNoCUDA = errors.New("this kncli was built with -tags nocuda")

func openCUDA(*backendFlags) (*kn.Backend, error) { return nil, errNoCUDA }

func listDevices(*cobra.Command, []string) error { return errNoCUDA }
