// Package limits bounds what a model or a tensor file may ask of the machine.
//
// The defaults are far above real models, and stop only files that are damaged or absurd. A service that takes files
// or sizes from strangers should lower them. Give a [Set] to the WithLimits option of kn, onnx, tensorio or imageio.
package limits

import (
	"errors"
	"sync"
)

// ErrExceeded is the error, for [errors.Is], when something is over a limit or cannot fit in memory.
// The refusal comes before the memory is allocated.
var ErrExceeded = errors.New("too large")

// A Set holds each limit. A field that is 0 takes its default.
type Set struct {
	// FileBytes is the size of one file: a model, its external data, tensors or an image. The default is 256 GiB.
	FileBytes int64
	// MemoryBytes is the total for a model: its weights, the working memory and results of all its runs in flight, and
	// what it keeps for later runs. A run waits to start, under its context, while other runs hold what it needs. It
	// fails if it can never fit, or if its data makes it outgrow the limit midway.
	//
	// It also bounds the contents of a file once decoded. The default is the machine's memory or, on Linux, its
	// control group's if less. A higher limit than the default has no effect.
	MemoryBytes int64
	// Rank is the number of axes of a tensor. The default is 32, and it cannot be over 64.
	Rank int
	// Nesting is how deep branches, loops and functions lie within each other. The default is 32, and it cannot be
	// over 1000.
	Nesting int
	// Nodes is the number of nodes in an ONNX file, with those of a function counted at each call.
	// The default is 2,000,000.
	Nodes int
}

var memory = sync.OnceValue(availableMemory)

// Defaults returns the default of each limit, on this machine.
func Defaults() Set {
	return Set{FileBytes: 256 << 30, MemoryBytes: memory(), Rank: 32, Nesting: 32, Nodes: 2_000_000}
}
