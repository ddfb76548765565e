package cases

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/tensor"
)

// DrawMissing adds a tensor to inputs for each port that lacks one, and returns their names. A container gets one item.
//
// A symbolic size is taken from sizes or from the tensors already there, and is otherwise 1. Floats are seeded and
// uniform in [-1, 1), and strings are "text". Other elements are 1, which serves as an index, a mask and a divisor alike.
func DrawMissing(inputs kn.Tensors, ports []kn.Port, sizes map[string]int) (drawn []string, err error) {
	symbols, free, err := SettleSymbols(inputs, ports, sizes)
	if err != nil {
		return nil, err
	}
	for _, name := range free {
		symbols[name] = 1
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, port := range ports {
		if port = ItemPort(port, 0); inputs[port.Name] != nil {
			continue
		}
		dims := make([]int, len(port.Shape))
		for axis, size := range port.Shape {
			if dims[axis], err = size.Eval(symbols); err != nil {
				return nil, fmt.Errorf("input %q: %w", port.Name, err)
			}
		}
		t := Draw(random, port.DType, dims)
		if err := t.Err(); err != nil {
			return nil, fmt.Errorf("input %q: %w", port.Name, err)
		}
		inputs[port.Name], drawn = t, append(drawn, port.Name)
	}
	return drawn, nil
}

// SettleSymbols returns the symbols of the ports to which sizes or the inputs give a value, and the others in order.
func SettleSymbols(
	inputs kn.Tensors, ports []kn.Port, sizes map[string]int,
) (symbols map[string]int, free []string, err error) {
	symbols, listed := map[string]int{}, map[string]bool{}
	for _, port := range ports {
		for _, size := range port.Shape {
			for _, name := range size.Symbols() {
				if !listed[name] {
					free, listed[name] = append(free, name), true
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if !listed[name] {
			return nil, nil, fmt.Errorf("no input has a size named %q: the names are %q", name, free)
		}
		symbols[name] = sizes[name]
	}
	for _, port := range ports {
		dims := inputs[port.Name].Dims()
		if len(dims) != len(port.Shape) {
			continue // absent, or left for the run to refuse
		}
		for axis, size := range port.Shape {
			name, isSymbol := size.Name()
			if !isSymbol {
				continue
			}
			if n, asked := sizes[name]; asked && n != dims[axis] {
				return nil, nil, fmt.Errorf("%s cannot be %d: it is %d in the tensor given for %q",
					name, n, dims[axis], port.Name)
			}
			symbols[name] = dims[axis]
		}
	}
	return symbols, slices.DeleteFunc(free, func(name string) bool { _, known := symbols[name]; return known }), nil
}

// Draw returns a tensor as [DrawMissing] makes them.
func Draw(random *rand.Rand, t dtype.Type, dims []int) *tensor.Tensor {
	if t == dtype.String {
		return tensor.OfStrings([]string{"text"}).Reshape().Broadcast(dims...).Clone()
	}
	if !t.IsFloat() {
		return tensor.Scalar(true).Cast(t).Broadcast(dims...).Clone()
	}
	floats := tensor.Zeros(dtype.F32, dims...)
	values, _ := tensor.Data[float32](floats) // floats carries the error on
	for i := range values {
		values[i] = 2*random.Float32() - 1
	}
	if t == dtype.F32 {
		return floats
	}
	return floats.Cast(t)
}
