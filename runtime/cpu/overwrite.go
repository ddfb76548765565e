package cpu

import (
	"slices"

	"github.com/kn/kn/kernels"
)

// A portUse says which unit first writes each output, and which last reads each input.
type portUse struct {
	firstWriter map[int]int
	lastReader  map[int]int
}

func findPortUse(plan *kernels.Plan, units []unit) portUse {
	use := portUse{map[int]int{}, map[int]int{}}
	for i, u := range units {
		for _, s := range plan.Steps[u.first : u.last+1] {
			for _, v := range s.Views() {
				if v.Buffer.Home == kernels.Input {
					use.lastReader[v.Buffer.Port] = i
				}
			}
			if _, written := use.firstWriter[s.Out.Buffer.Port]; s.Out.Buffer.Home == kernels.Output && !written {
				use.firstWriter[s.Out.Buffer.Port] = i
			}
		}
	}
	return use
}

// CanOverwrite implements backend.Overwriter. The input must be done with before the output is first written,
// except that a map may do both, if it reads each element only to compute the one that replaces it.
func (p *program) CanOverwrite(input, output int) bool {
	reader, isRead := p.ports.lastReader[input]
	writer := p.ports.firstWriter[output]
	if !isRead || reader != writer {
		return !isRead || reader < writer
	}
	s := p.plan.Steps[p.units[writer].first]
	return s.Op == nil && !slices.ContainsFunc(s.Operands, func(v kernels.View) bool {
		inStep := v.DType.Size() == s.Out.DType.Size() && v.Offset == s.Out.Offset && v.SameStrides(s.Out)
		return v.Buffer.Home == kernels.Input && v.Buffer.Port == input && !inStep
	})
}
