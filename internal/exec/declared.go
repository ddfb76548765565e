package exec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/exec/variant"
)

// CheckInputs returns the error that a graph with these ports would give for the types and sizes of the inputs.
func CheckInputs(ports []variant.Port, inputs []array.Array) error {
	var declared ir.Builder
	if err := ir.Try(func() {
		for _, p := range ports {
			declared.Input(p.Name, p.Type)
		}
	}); err != nil {
		return err
	}
	table := newSizeTable()
	signature, _ := newSignature(declared.Graph(), &table)
	return signature.read(inputs, make([]int, len(table.sizes)))
}

// stated returns what the file says of the inputs of a run, with their own ranks where it states none.
func (f *Family) stated(overridden []int, inputs []array.Array) []variant.Port {
	ports := slices.Clone(f.source.Inputs)
	for _, i := range overridden {
		ports = append(ports, f.source.Optional[i])
	}
	return variant.WithRanks(ports, inputs, 0)
}

// declare returns the inputs of the variant for a run, and the ties that it does without. It fails if there can be none.
func (f *Family) declare(overridden []int, inputs []array.Array) ([]variant.Port, []variant.Tie, error) {
	ports, broken := variant.Untie(f.stated(overridden, inputs), inputs)
	return ports, broken, CheckInputs(ports, inputs)
}

// blameTies begins an error of sizes with the tie that the inputs break, if any, since that is the likely cause.
func (f *Family) blameTies(err error, overridden []int, inputs []array.Array) error {
	if broken := CheckInputs(f.stated(overridden, inputs), inputs); broken != nil {
		return fmt.Errorf("%w; with the sizes as they are: %w", broken, err)
	}
	return err
}

// explain returns the error of a run of m, with any tie that the inputs break.
func (f *Family) explain(err error, m *member, inputs []array.Array) error {
	if len(m.broken) == 0 || !errors.Is(err, backend.ErrInput) {
		return err
	}
	if _, ofSizes := m.Measure(inputs); ofSizes != nil {
		return f.blameTies(err, m.overridden, inputs)
	}
	return fmt.Errorf("%w (and by the file, %w)", err, CheckInputs(f.stated(m.overridden, inputs), inputs))
}
