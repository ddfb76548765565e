package engine

import (
	"errors"
	"strconv"

	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/kernels"
	"github.com/kn/kn/kernels/ptx"
	"github.com/kn/kn/runtime"
)

// listedDevice is the GPU that a listing is for: an A100. It decides among kernels.
var listedDevice = ptx.Options{Multiprocessors: 108, SharedBytes: 163 << 10}

// Listing returns a backend that needs no driver and cannot run anything. A model compiled for it describes each step
// by the PTX that a GPU would be given, under a comment that names the step.
func Listing() *runtime.Backend { return backend.New[runtime.Backend](lister{}) }

type lister struct{}

func (lister) Name() string { return "ptx" }

func (lister) Target() backend.Target { return ptx.Target() }

func (lister) Device() backend.Device { return nil }

func (lister) Close() error { return nil }

func (lister) Prepare(g *ir.Graph, _ *backend.Owner) (backend.Program, error) {
	plan, err := kernels.New(g)
	if err != nil {
		return nil, err
	}
	texts := make(listing, len(plan.Steps))
	for i, step := range plan.Steps {
		routine, err := ptx.Generate(step, listedDevice)
		if err != nil {
			return nil, err
		}
		texts[i] = "// " + strconv.QuoteToASCII(step.String()) + "\n" + routine.Text
	}
	return texts, nil
}

type listing []string

func (q listing) Kernels() []string { return q }

func (listing) Close() error { return nil }

func (listing) Bind(*ir.Sizes) (backend.Bound, error) {
	return nil, errors.New("a listing of PTX cannot be run")
}
