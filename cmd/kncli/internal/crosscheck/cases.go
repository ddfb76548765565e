package crosscheck

import (
	"context"
	"fmt"

	"github.com/kn/kn"
	"github.com/kn/kn/cmd/kncli/internal/sample"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/diverge"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/tensorio"
)

// Explain looks for the node that made a target give a wrong output for a data set. It first makes sure that the
// reference gives the expected ones.
func Explain(
	ctx context.Context, c cases.Case, failure *cases.DataSetError, on diverge.Target, limit cases.Limit, set limits.Set,
) (*Culprit, error) {
	read := func(ports, optional []kn.Port) (kn.Tensors, error) {
		return cases.ReadInputs(failure.Path, ports, optional, tensorio.WithLimits(set))
	}
	model, err := sample.Open(c.Model(), sample.Request{Inputs: read, Limits: set})
	if err != nil {
		return nil, err
	}
	t, err := NewTrial(ctx, model, 0)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, p := range model.Graph.Outputs {
		names = append(names, p.Name)
	}
	expected, err := cases.ReadOutputs(failure.Path, cases.Ports(names...), tensorio.WithLimits(set))
	if err != nil {
		return nil, err
	}
	if err := cases.Agree(names, t.whole.want, expected, limit); err != nil {
		return nil, fmt.Errorf("ref does not give the expected outputs either: %w", err)
	}
	return t.Locate(on, failure)
}
