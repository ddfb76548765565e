package rows

import (
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

func (p *prover) control(n *ir.Node, args []state) []state {
	results := make([]state, len(n.Results))
	switch op := n.Op.(type) {
	case ir.Bind:
		requireShared(args[0])
	case ir.If:
		requireShared(args[0])
		then, otherwise := p.follow(op.Then, args[1:]), p.follow(op.Else, args[1:])
		for i := range results {
			results[i] = common([]state{then[i], otherwise[i]})
		}
	case ir.Loop:
		results = p.loop(op, args)
	case ir.Host:
		s := state{kind: shared}
		if len(args) > 0 {
			s = ofFirst(args, 1)
		}
		if len(op.Fresh) > 0 {
			requireShared(s)
		}
		results = slices.Repeat([]state{s}, len(results))
	}
	// A size that only running can tell might hide the number of rows.
	for i, v := range n.Results {
		isFresh := func(size shape.Size) bool { return slices.Contains(n.Op.(ir.Control).Defines(), size) }
		if _, binds := n.Op.(ir.Bind); !binds && slices.ContainsFunc(v.Shape, isFresh) && p.fit(results[i], v.Shape).kind == mixed {
			requireShared(state{})
		}
	}
	return results
}

func requireShared(s state) {
	if s.kind != shared {
		ir.Failf("the rows decide a size or a branch")
	}
}

// loop takes each carried value to stay as it begins, and fails if one trip does not bear that out.
func (p *prover) loop(op ir.Loop, args []state) []state {
	params := append([]state{{kind: shared}}, args...)
	for i := range op.Carried {
		params[1+i] = plain(args[i])
	}
	for i := op.Carried; i < op.Carried+op.Scanned; i++ {
		if params[1+i] = args[i].unless(0); params[1+i].kind == byRow {
			params[1+i].axis--
		}
	}
	results := p.follow(op.Body, params)
	if p.mentions(op.Trips) || op.While && params[1].kind != shared {
		requireShared(state{})
	}
	for i := range results {
		if results[i] = plain(results[i]); i < op.Carried && !results[i].liesLike(params[1+i]) {
			requireShared(state{})
		} else if i >= op.Carried && results[i].kind == byRow {
			results[i].axis++
		}
	}
	return results
}
