package sample

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/exec"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/internal/verify/cases"
)

// likelyRanks are tried in turn for the inputs that state none and are not given.
var likelyRanks = []int{2, 3, 4, 1, 5, 0}

func describe(stated []variant.Port) (ports []kn.Port) {
	for _, p := range stated {
		ports = append(ports, kn.Port{Name: p.Name, DType: p.DType, Shape: p.Shape, AnyRank: p.AnyRank})
	}
	return ports
}

// stated returns the inputs that are needed or given, and for each what is given, or the zero Array.
func (m *Model) stated() (ports []variant.Port, given []array.Array, err error) {
	ports = slices.Clone(m.File.Inputs)
	for _, p := range m.File.Optional {
		if m.Given[p.Name] != nil {
			ports = append(ports, p)
		}
	}
	given = make([]array.Array, len(ports))
	for _, name := range slices.Sorted(maps.Keys(m.Given)) {
		i := slices.IndexFunc(ports, func(p variant.Port) bool { return p.Name == name })
		if i < 0 {
			return nil, nil, fmt.Errorf("unknown input %q: the model's inputs are %q", name, cases.Names(describe(ports)))
		}
		if given[i], err = (*array.Handle)(m.Given[name]).Unwrap(); err != nil {
			return nil, nil, fmt.Errorf("input %q: %w", name, err)
		}
	}
	return ports, given, nil
}

// checkGiven vets the inputs that are not the zero Array.
func checkGiven(ports []variant.Port, inputs []array.Array) error {
	var fed []variant.Port
	var given []array.Array
	for i, in := range inputs {
		if in.DType.Valid() {
			fed, given = append(fed, ports[i]), append(given, in)
		}
	}
	return exec.CheckInputs(fed, given)
}
