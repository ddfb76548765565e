package kn

import (
	"maps"
	"slices"
	"strings"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/backend"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/exec/variant"
	"github.com/kn/kn/tensor"
)

// containers are the sequences and optionals among a model's inputs and outputs. The caller has a tensor for each item,
// and the graph has two for each container.
type containers struct {
	inputs, outputs []variant.Container
	limits          quota.Limits
}

func (c containers) has(link Link) bool {
	return slices.ContainsFunc(c.inputs, func(c variant.Container) bool { return c.Name == link.input }) ||
		slices.ContainsFunc(c.outputs, func(c variant.Container) bool { return c.Name == link.output })
}

func portOf(c variant.Container) Port {
	p := describe([]variant.Port{c.Port})[0]
	p.IsSequence, p.IsOptional = c.IsSequence, c.IsOptional
	return p
}

// asCallerSees returns a copy of the graph's ports, with one for each container.
func asCallerSees(ports []Port, containers []variant.Container) []Port {
	ports = slices.Clone(ports)
	for _, c := range containers {
		at := slices.IndexFunc(ports, func(p Port) bool { return p.Name == c.Name })
		ports = slices.Replace(ports, at, at+2, portOf(c))
	}
	return clonePorts(ports)
}

// takeItems removes the items of a container from a map, and returns them.
func takeItems(tensors Tensors, c variant.Container) (items []*tensor.Tensor) {
	for port := portOf(c); c.IsSequence || len(items) == 0; {
		name := port.Item(len(items))
		item := tensors[name]
		if delete(tensors, name); item == nil {
			break
		}
		items = append(items, item)
	}
	return items
}

// pack returns the inputs as the graph takes them.
func (m *Model) pack(inputs Tensors) (Tensors, error) {
	if len(m.containers.inputs) == 0 {
		return inputs, nil
	}
	packed := maps.Collect(maps.All(inputs))
	for _, c := range m.containers.inputs {
		var items []array.Array
		for i, item := range takeItems(packed, c) {
			a, err := (*array.Handle)(item).Unwrap()
			if err != nil {
				return nil, backend.BadInputf("input %q: %w", portOf(c).Item(i), err)
			}
			items = append(items, a)
		}
		if err := m.checkNoStrays(packed, c); err != nil {
			return nil, err
		}
		elements, sizes, err := c.Pack(items, m.containers.limits)
		if err != nil {
			return nil, err
		}
		packed[c.Name], packed[c.SizesName()] = wrap(elements), wrap(sizes)
	}
	return packed, nil
}

// checkNoStrays fails for what is left of a container among the inputs, once its items are taken.
func (m *Model) checkNoStrays(inputs Tensors, c variant.Container) error {
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		isPort := func(p Port) bool { return p.Name == name }
		if name == c.Name || name == c.SizesName() || strings.HasPrefix(name, c.Name+"[") && !slices.ContainsFunc(m.inputs, isPort) {
			if !c.IsSequence {
				return backend.BadInputf("unknown input %q: %q is one tensor, or left out", name, c.Name)
			}
			return backend.BadInputf("unknown input %q: the items of the sequence are %q, %q and so on, without a gap",
				name, portOf(c).Item(0), portOf(c).Item(1))
		}
	}
	return nil
}

func wrap(a array.Array) *tensor.Tensor { return (*tensor.Tensor)(array.Wrap(a, nil)) }

// unpack stores the items of each output that is a container. It gets the graph's outputs in their order.
func (m *Model) unpack(results []array.Array, outputs Tensors) error {
	for _, c := range m.containers.outputs {
		at := slices.IndexFunc(m.outputs, func(p Port) bool { return p.Name == c.Name })
		items, err := variant.Unpack(results[at], results[at+1])
		if err != nil {
			return err
		}
		delete(outputs, c.Name)
		delete(outputs, c.SizesName())
		for i, item := range items {
			outputs[portOf(c).Item(i)] = wrap(item)
		}
	}
	return nil
}
