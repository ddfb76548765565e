package sample

import (
	"maps"
	"slices"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

const (
	// maxAssumed is the largest size that is made up.
	maxAssumed = 4096
	// maxEvaluations bounds the search on a graph with very many checks or symbols.
	maxEvaluations = 1 << 22
)

// A fitter changes sizes, one at a time, until a graph's checks hold.
type fitter struct {
	checks      []ir.Check
	sizes       map[string]int
	evaluations int
}

// fit changes the free sizes as little as it can, and returns the first check that still fails. It suits the
// subgraphs too if it can, though a run may never reach them.
func fit(g *ir.Graph, sizes map[string]int, free []string) error {
	if all, tried := allChecks(g), maps.Clone(sizes); len(all) > len(g.Checks) && satisfy(all, tried, free) == nil {
		maps.Copy(sizes, tried)
	}
	return satisfy(g.Checks, sizes, free)
}

func allChecks(g *ir.Graph) []ir.Check {
	checks := slices.Clone(g.Checks)
	for _, n := range g.Nodes {
		for _, subgraph := range n.Subgraphs() {
			checks = append(checks, allChecks(subgraph)...)
		}
	}
	return checks
}

func satisfy(checks []ir.Check, sizes map[string]int, free []string) error {
	f := &fitter{sizes: sizes}
	isUnknown := func(name string) bool { _, known := sizes[name]; return !known }
	for _, c := range checks {
		if !slices.ContainsFunc(symbolsOf(c), isUnknown) { // otherwise only a run can tell
			f.checks = append(f.checks, c)
		}
	}
	for {
		first := f.firstFailure(len(f.checks))
		if first == len(f.checks) {
			return nil
		}
		c := f.checks[first]
		symbols := symbolsOf(c)
		mended := false
		// A size that follows from others, such as a mask's length, tends to be declared after them.
		for i := len(free) - 1; i >= 0 && !mended; i-- {
			mended = slices.Contains(symbols, free[i]) && f.mend(free[i], first)
		}
		if !mended {
			return ir.Try(func() {
				values := ir.NewSizes(sizes).Ints([]shape.Size{c.A, c.B})
				ir.Failf("%w", c.Source.Wrap(c.Violation(values[0], values[1])))
			})
		}
	}
}

func symbolsOf(c ir.Check) []string { return append(c.A.Symbols(), c.B.Symbols()...) }

// mend looks for a value of one size, larger if possible, with which the checks up to the given one hold.
func (f *fitter) mend(name string, failing int) bool {
	start := f.sizes[name]
	for step := 1; step < maxAssumed && f.evaluations < maxEvaluations; step++ {
		if f.sizes[name] = start + step; start+step > maxAssumed {
			f.sizes[name] = maxAssumed - step // from start-1 down to 1
		}
		if f.holds(f.checks[failing]) && f.firstFailure(failing) == failing {
			return true
		}
	}
	f.sizes[name] = start
	return false
}

// firstFailure returns the position of the first check that fails, or end if none before it does.
func (f *fitter) firstFailure(end int) int {
	for i, c := range f.checks[:end] {
		if !f.holds(c) {
			return i
		}
	}
	return end
}

func (f *fitter) holds(c ir.Check) bool {
	f.evaluations++
	a, errA := c.A.Eval(f.sizes)
	b, errB := c.B.Eval(f.sizes)
	return errA == nil && errB == nil && c.Holds(a, b)
}
