package cpu

import "github.com/kn/kn/kernels"

// Plan and Placement are for tools that show a compiled model.

func (p *program) Plan() *kernels.Plan { return p.plan }

func (b *bound) Placement() *kernels.Placement { return b.placement }
