package variant

import (
	"fmt"
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// A Port is an input or an output as a file states it.
type Port struct {
	Name string
	ir.Type
	// AnyRank says that the file states no shape.
	AnyRank bool
}

// PortsOf describes inputs or outputs of a graph.
func PortsOf(list []ir.Port) []Port {
	ports := make([]Port, len(list))
	for i, p := range list {
		ports[i] = Port{Name: p.Name, Type: p.Value.Type}
	}
	return ports
}

// TypesOf returns what [Example.Types] needs for a graph with these inputs.
func TypesOf(ports []Port) map[string]ir.Type {
	types := map[string]ir.Type{}
	for _, p := range ports {
		types[p.Name] = p.Type
	}
	return types
}

// OwnSize returns a symbol for one axis of an input that is not yet taken, and takes it.
func OwnSize(input string, axis int, taken map[string]bool) shape.Size {
	name := fmt.Sprintf("%s.%d", input, axis)
	for taken[name] {
		name += "'"
	}
	taken[name] = true
	return shape.Symbol(name)
}

func symbolsOf(ports []Port) map[string]bool {
	taken := map[string]bool{}
	for _, p := range ports {
		for _, size := range p.Shape {
			if name, isSymbol := size.Name(); isSymbol {
				taken[name] = true
			}
		}
	}
	return taken
}

// WithRanks returns the ports with a shape for each that has none: that of its input, or the given rank if the input
// is the zero Array.
func WithRanks(ports []Port, inputs []array.Array, otherwise int) []Port {
	ports, taken := slices.Clone(ports), symbolsOf(ports)
	for i, p := range ports {
		if !p.AnyRank {
			continue
		}
		rank := len(inputs[i].Dims)
		if !inputs[i].DType.Valid() {
			rank = otherwise
		}
		for axis := range rank {
			p.Shape = append(p.Shape, OwnSize(p.Name, axis, taken))
		}
		ports[i].Shape, ports[i].AnyRank = p.Shape, false
	}
	return ports
}

// A Tie is the axes of the inputs to which a file gives one name.
type Tie []struct{ input, axis int }

// Ties returns those with more than one axis.
func Ties(ports []Port) (ties []Tie) {
	places := map[shape.Size]int{}
	for input, p := range ports {
		for axis, size := range p.Shape {
			if _, isSymbol := size.Name(); !isSymbol {
				continue
			}
			if _, seen := places[size]; !seen {
				places[size], ties = len(ties), append(ties, nil)
			}
			ties[places[size]] = append(ties[places[size]], struct{ input, axis int }{input, axis})
		}
	}
	return slices.DeleteFunc(ties, func(t Tie) bool { return len(t) == 1 })
}

// IsBroken reports whether the inputs differ on those of the axes that they have.
func (t Tie) IsBroken(inputs []array.Array) bool {
	last := -1
	for _, at := range t {
		if dims := inputs[at.input].Dims; at.axis < len(dims) {
			if last >= 0 && dims[at.axis] != last {
				return true
			}
			last = dims[at.axis]
		}
	}
	return false
}

// Untie returns the ties that the inputs break, and ports in which each axis of those has a symbol of its own.
func Untie(ports []Port, inputs []array.Array) (untied []Port, broken []Tie) {
	broken = slices.DeleteFunc(Ties(ports), func(t Tie) bool { return !t.IsBroken(inputs) })
	untied, taken := slices.Clone(ports), symbolsOf(ports)
	for _, t := range broken {
		for _, at := range t[1:] {
			p := &untied[at.input]
			p.Shape = slices.Clone(p.Shape)
			p.Shape[at.axis] = OwnSize(p.Name, at.axis, taken)
		}
	}
	return untied, broken
}
