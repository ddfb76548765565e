package importer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

// MissingOperators is the error that lists, sorted, all of a model's operators that are not in the table.
type MissingOperators []string

func (m MissingOperators) Error() string { return "unsupported operators: " + strings.Join(m, ", ") }

// unsupportedf fails for something that ONNX allows and kn does not do.
func unsupportedf(format string, args ...any) {
	ir.Failf("%w: %s", errors.ErrUnsupported, fmt.Sprintf(format, args...))
}

func (m *Model) checkOperators() error {
	missing := map[string]bool{}
	err := ir.Try(func() {
		called := &calledFunctions{seen: map[*onnxpb.Function]bool{}}
		m.findMissing(m.proto.Graph.Nodes, m.opset, missing, called)
		for len(called.list) > 0 {
			f := called.list[0]
			called.list = called.list[1:]
			m.findMissing(f.Nodes, m.opsetOf(f), missing, called)
		}
	})
	if len(missing) == 0 {
		return err
	}
	return MissingOperators(slices.Sorted(maps.Keys(missing)))
}

// calledFunctions gathers the functions that a model uses. The others may hold anything.
type calledFunctions struct {
	list []*onnxpb.Function // still to be searched
	seen map[*onnxpb.Function]bool
}

func (m *Model) findMissing(nodes []*onnxpb.Node, opset int, missing map[string]bool, called *calledFunctions) {
	for _, n := range nodes {
		function := m.functionOf(n, opset)
		switch op, own := m.operatorOf(n, opset); {
		case function != nil:
			if !called.seen[function] {
				called.list, called.seen[function] = append(called.list, function), true
			}
		case op.lower == nil:
			missing[operatorName{n.Domain, n.Op}.String()] = true
		case !op.isIn(own):
			missing[fmt.Sprintf("%v (opset %d)", operatorName{n.Domain, n.Op}, own)] = true
		}
		for _, g := range subgraphs(n) {
			m.findMissing(g.Nodes, opset, missing, called)
		}
	}
}
