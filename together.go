package kn

import (
	"context"
	"sync"

	"github.com/kn/kn/internal/core/backend"
)

// A Step is one run of an instance, for [RunTogether].
type Step struct {
	Context         context.Context
	Instance        *Instance
	Inputs, Outputs Tensors // as for [Instance.RunInto]
}

// RunTogether takes a step with each of several instances of one model, and returns an error or nil for each. Their
// results are as if each ran alone, at its own sizes. But on the CPU they share the reading of the weights, which is most
// of what a language model's token costs.
func RunTogether(steps ...Step) []error {
	errs, party := make([]error, len(steps)), backend.NewParty(len(steps))
	var running sync.WaitGroup
	for i, s := range steps {
		if s.Context == nil || len(steps) == 1 {
			party.Leave()
			errs[i] = s.Instance.RunInto(s.Context, s.Inputs, s.Outputs)
			continue
		}
		running.Go(func() {
			defer party.Leave()
			errs[i] = s.Instance.RunInto(party.Join(s.Context), s.Inputs, s.Outputs)
		})
	}
	running.Wait()
	return errs
}
