package importer

import "github.com/kn/kn/internal/onnx/onnxpb"

// An operator has the first and last opset of its domain in which it is supported.
type operator struct {
	name         string
	since, until int
	lower        lowering
}

type operatorName struct{ domain, name string }

func (n operatorName) String() string {
	if n.domain == "" {
		return n.name
	}
	return n.domain + "." + n.name
}

// operators is filled by the init of each domain's table, because operators with subgraphs refer back to it.
var operators = map[operatorName]operator{}

func register(domain string, table []operator) {
	for _, op := range table {
		operators[operatorName{domain, op.name}] = op
	}
}

// operatorOf returns a node's row of the table, or one without a lowering, and the opset that the node is in.
// That of the default domain is given, since a function may have its own.
func (m *Model) operatorOf(n *onnxpb.Node, defaultOpset int) (op operator, opset int) {
	if n.Domain == "" {
		return operators[operatorName{"", n.Op}], defaultOpset
	}
	opset = 1 // ONNX Runtime takes its own domain to be imported
	for _, imported := range m.proto.Opsets {
		if imported.Domain == n.Domain {
			opset = int(imported.Version)
		}
	}
	return operators[operatorName{n.Domain, n.Op}], opset
}

func (op operator) isIn(opset int) bool {
	return op.lower != nil && opset >= op.since && opset <= op.until
}
