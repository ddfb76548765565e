package crosscheck

import (
	"math"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/graph"
	"github.com/kn/kn/internal/verify/cases"
	"github.com/kn/kn/internal/verify/diverge"
	"github.com/kn/kn/tensor"
)

// A gap is how far a tensor is from the right one: in its worst element, and as a root mean square. Each is at most 1.
type gap struct{ worst, typical float64 }

// unitOf returns the magnitude below which errors count as absolute. It is the largest in want, but at most 1, or the
// huge values of an attention mask would hide all the others.
func unitOf(want *tensor.Tensor) float64 { return min(cases.NearPeak(1)(want).Absolute, 1) }

func gapBetween(got, want *tensor.Tensor) (g gap) {
	gotValues, errGot := tensor.Data[float64](got.Cast(dtype.F64))
	wantValues, errWant := tensor.Data[float64](want.Cast(dtype.F64))
	if errGot != nil || errWant != nil || !slices.Equal(got.Dims(), want.Dims()) {
		return gap{1, 1}
	}
	unit, relative := unitOf(want), 1.0
	if !want.DType().IsFloat() { // a step of a quantised value is the same error everywhere
		unit, relative = cases.NearPeak(1)(want).Absolute+1, 0
	}
	for i, w := range wantValues {
		if v := gotValues[i]; v != w && (!math.IsNaN(v) || !math.IsNaN(w)) {
			e := math.Abs(v-w) / (relative*math.Abs(w) + unit)
			if !(e < 1) {
				e = 1
			}
			g.worst, g.typical = max(g.worst, e), g.typical+e*e
		}
	}
	g.typical = math.Sqrt(g.typical / float64(max(len(wantValues), 1)))
	return g
}

const (
	jitteryRounds = 4
	// margin allows for chance: a backend's errors and the jittery ones are different draws.
	margin = 3
	// hopeless is a factor that further rounds will not make up.
	hopeless = 30
)

// A baseline is the reference's outputs of a graph, and how far rounding has been seen to move each.
type baseline struct {
	graph        *graph.Graph
	inputs, want kn.Tensors
	moved        map[string]gap
	rounds       int
}

func (t *Trial) newBaseline(g *graph.Graph, inputs kn.Tensors) (*baseline, error) {
	want, err := t.evaluate(diverge.Reference, g, inputs)
	return &baseline{graph: g, inputs: inputs, want: want, moved: map[string]gap{}}, err
}

// isRounding reports whether rounding can explain an output that is not within its tolerance. It makes as few
// jittery runs as it needs.
func (t *Trial) isRounding(b *baseline, name string, got *tensor.Tensor) bool {
	for g := gapBetween(got, b.want[name]); ; b.rounds++ {
		moved := b.moved[name]
		if moved.worst > 0 && g.worst <= margin*moved.worst && g.typical <= margin*moved.typical {
			return true
		}
		if b.rounds == jitteryRounds || b.rounds >= 2 && moved.typical > 0 && g.typical > hopeless*moved.typical {
			return false
		}
		// A run that fails, as when an index moves out of range, tells nothing.
		outputs, _ := t.evaluate(jitteryTarget(b.rounds), b.graph, b.inputs)
		for name, output := range outputs {
			old, now := b.moved[name], gapBetween(output, b.want[name])
			b.moved[name] = gap{max(old.worst, now.worst), max(old.typical, now.typical)}
		}
	}
}
