package exec

import (
	"context"
	"errors"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/limits"
)

// A call is what a variant is chosen by.
type call struct {
	overridden []int
	inputs     []array.Array
	// known is what probes have found out about the data. While it is nil, a variant that may be right will do.
	known variant.Answers
}

// mayServe reports whether a variant suits what is known of the data, and has something to add if it is a probe.
func (c call) mayServe(r variant.Reliance) bool {
	if c.known == nil {
		return r.Asks == "" || len(r.Answers) == 0
	}
	_, isAnswered := c.known[r.Asks]
	return r.IsMet(c.known) && !isAnswered
}

// runOnData runs a model in which data decides a rank or a setting. It begins with the variant that was used last,
// since most runs decide alike and then compute nothing twice. If that fails, probes find the right one.
func (f *Family) runOnData(ctx context.Context, last *member, state *State, c call, outputs []array.Array) error {
	if last.draws || last.Asks != "" {
		ctx = f.options.Seeder.pin(ctx)
	}
	if last.Asks == "" {
		const usualOutputs = 32 // so that the list is on the stack
		absent := make([]int, 0, usualOutputs)
		for i, out := range outputs {
			if !out.DType.Valid() {
				absent = append(absent, i)
			}
		}
		err := f.runMember(ctx, last, state, c.inputs, outputs)
		if !errors.Is(err, backend.ErrInput) && !errors.Is(err, limits.ErrExceeded) {
			return err
		}
		for _, i := range absent {
			outputs[i] = array.Array{}
		}
		ctx = f.options.Seeder.pin(ctx)
	}
	m, err := f.probe(ctx, state, c)
	if err != nil {
		return err
	}
	defer f.members.release(m)
	return f.runMember(ctx, m, state, c.inputs, outputs)
}

// probe runs one probe after another, until it has the variant that is right for the data. The caller must release that.
func (f *Family) probe(ctx context.Context, state *State, c call) (*member, error) {
	for c.known = (variant.Answers{}); ; {
		m, err := f.acquire(ctx, c)
		if err != nil || m.Asks == "" {
			return m, err
		}
		if c.known[m.Asks], err = f.ask(ctx, m, state, c.inputs); err != nil {
			return nil, err
		}
	}
}

// ask runs a probe, and releases it.
func (f *Family) ask(ctx context.Context, m *member, state *State, inputs []array.Array) (array.Array, error) {
	defer f.members.release(m)
	answer := make([]array.Array, 1)
	err := f.runMember(ctx, m, state, inputs, answer)
	return answer[0], err
}
