//go:build gpu

package cudatest

import "github.com/kn/kn/internal/cuda/libcuda"

var openHardware = libcuda.Open
