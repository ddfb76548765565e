package importer

import (
	"errors"
	"fmt"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/exec/variant"
)

// A prober settles what only running the model can tell, from the answers in the example.
type prober struct {
	reliance variant.Reliance
	keys     map[*ir.Value]string
	asked    map[uint64]int // how many keys each node has, by its identity
}

func newProber() prober {
	return prober{variant.Reliance{Answers: variant.Answers{}}, map[*ir.Value]string{}, map[uint64]int{}}
}

// A dataError stops an import at something that depends on data, and that one graph cannot leave open.
// A branch around it may still be decided, a loop unrolled, or the value found by a probe.
type dataError struct {
	text  string
	value *ir.Value // what must be known, or nil if it is the way through the branch or the loop
}

func (e *dataError) Error() string { return e.text }

func (*dataError) Unwrap() error { return errors.ErrUnsupported }

func dataDecidesf(format string, args ...any) {
	ir.Failf("%w", &dataError{text: fmt.Sprintf(format, args...)})
}

// unanswered returns the value that an import stopped at, if a probe can end with it at this point.
func unanswered(err error) *ir.Value {
	if e, ok := errors.AsType[*dataError](err); ok && e.value != nil && e.value.InScope() {
		return e.value
	}
	return nil
}

// needsItsWay reports whether a branch or a loop that failed could be imported once the way through it is known.
func needsItsWay(err error) bool {
	_, isOfData := errors.AsType[*dataError](err)
	return isOfData && unanswered(err) == nil
}

// keyOf names a value by the node that first asks for it, so that it has the same key in every variant.
func (im *importer) keyOf(v *ir.Value) string {
	if im.keys[v] == "" {
		node := im.identity()
		im.keys[v] = fmt.Sprint(node, "/", im.asked[node])
		im.asked[node]++
	}
	return im.keys[v]
}

// probed returns what a probe has found for v, and makes the graph fail where that is wrong.
func (im *importer) probed(v *ir.Value, what string) array.Array {
	answer, isKnown := im.example.Answers[im.keyOf(v)]
	if !isKnown {
		ir.Failf("%w", &dataError{"data decides " + what + ", so the model has no single graph", v})
	}
	im.reliance.Answers[im.keyOf(v)] = answer
	im.enforce(v, answer, what)
	return answer
}

// buildOrProbe is build, but gives a probe instead of failing for want of an answer.
func (im *importer) buildOrProbe() (variant.Variant, error) {
	built, err := im.build()
	if v := unanswered(err); v != nil {
		return im.probeFor(v), nil
	}
	return built, err
}

func (im *importer) probeFor(v *ir.Value) variant.Variant {
	probe := im.variantSoFar()
	probe.Graph.Outputs, probe.Asks = []ir.Port{{Name: "answer", Value: v}}, im.keys[v]
	return probe
}
