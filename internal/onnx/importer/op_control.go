package importer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/core/quota"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

func (n *node) subgraph(name string) *onnxpb.Graph {
	g := n.required(name, onnxpb.GraphKind).Graph
	if g == nil {
		ir.Failf("the attribute %q holds no graph", name)
	}
	return g
}

// inline imports a subgraph, which sees the current scope, and returns its outputs.
func (im *importer) inline(g *onnxpb.Graph, args ...value) []value {
	outer, source := im.scope, im.Source
	defer func() { im.scope, im.Source = outer, source }()
	im.scope = im.newScope(outer, g)
	// Old files list a subgraph's initializers after its inputs.
	isWeight := func(in onnxpb.ValueInfo) bool { return im.scope.values[in.Name] != nil }
	inputs := slices.DeleteFunc(slices.Clone(g.Inputs), isWeight)
	if len(inputs) != len(args) {
		ir.Failf("the subgraph %q takes %d inputs, but is given %d", g.Name, len(inputs), len(args))
	}
	for i, in := range inputs {
		im.scope.define(in.Name, args[i])
	}
	return im.importNodes(g.Nodes, namesOf(g.Outputs))
}

func (im *importer) condition(v value) *ir.Value {
	condition := im.Sole("the condition", asTensor(v, "the condition"))
	if condition.DType != dtype.Bool {
		ir.Failf("the condition must be bool, not %v", condition.DType)
	}
	return condition
}

// ifOp imports only the branch taken if the condition is constant, or follows from the example. Exporters use such
// branches for ranks, so the other one is often ill-typed.
func ifOp(n *node) []value {
	condition := n.condition(n.in(0))
	branches := [2]*onnxpb.Graph{n.subgraph("else_branch"), n.subgraph("then_branch")}
	if a, ok := n.constant(condition); ok {
		return n.inline(branches[a.At(0).Int()])
	}
	const what = "the condition"
	q := n.askAboutSettings(condition)
	if q == nil {
		var results []value
		if err := ir.Try(func() { results = n.branch(condition, branches, false) }); !needsItsWay(err) {
			return ir.Must(results, err)
		}
	}
	// Without an example, branches that give the same types are as good left to the run.
	if q != nil && q.Lacks(n.example, what) != nil {
		var results []value
		err := ir.Try(func() { results = n.branch(condition, branches, true) })
		if _, overLimit := errors.AsType[*quota.Excess](err); err == nil || overLimit {
			return ir.Must(results, err)
		}
	}
	return n.inline(branches[min(n.settle(condition, q, what).At(0).Int(), 1)])
}

// branch imports both branches, of which the one for false comes first.
func (im *importer) branch(condition *ir.Value, branches [2]*onnxpb.Graph, sameTypes bool) []value {
	var regions [2]*ir.Region
	var forms [2][]form
	trace := func(i int, common []form) {
		regions[i] = im.Trace(nil, func([]*ir.Value) []*ir.Value {
			return im.enclosed(func() []*ir.Value {
				results := im.inline(branches[i])
				if forms[i] = im.formsOf(results); common == nil {
					return im.takeApart(results, forms[i])
				}
				return im.takeApart(results, common)
			})
		})
	}
	trace(0, nil)
	trace(1, nil)
	common, _ := widen(forms[0], forms[1])
	for i := range regions {
		if _, changed := widen(forms[i], common); changed {
			trace(i, common)
		}
	}
	for i, v := range regions[0].Results {
		if other := regions[1].Results[i]; v.Rank() != other.Rank() || sameTypes && !v.Equal(other.Type) {
			dataDecidesf("the branches give %v and %v, which differ in rank", other.Type, v.Type)
		}
	}
	results, _ := putTogether(im.If(condition, regions[1], regions[0]), common)
	return results
}

func asValues(tensors []*ir.Value) []value {
	values := make([]value, len(tensors))
	for i, v := range tensors {
		values[i] = v
	}
	return values
}

func asTensors(values []value, what string) []*ir.Value {
	tensors := make([]*ir.Value, len(values))
	for i, v := range values {
		tensors[i] = asTensor(v, fmt.Sprintf("%s %d", what, i))
	}
	return tensors
}

// operandsFrom returns the inputs from one on, which must all be given.
func (n *node) operandsFrom(first int) (operands []value) {
	for i := first; i < len(n.inputs); i++ {
		operands = append(operands, n.operand(i))
	}
	return operands
}

func loopOp(n *node) []value {
	body, initial, trips := n.subgraph("body"), n.operandsFrom(2), ir.Endless
	if len(body.Inputs) < 2 || len(body.Outputs) <= len(initial) {
		ir.Failf("the body has %d inputs and %d outputs for %d carried values",
			len(body.Inputs), len(body.Outputs), len(initial))
	}
	if n.has(0) {
		count := n.scalar(0)
		if sizes, ok := n.knownSizes(count); ok {
			trips = sizes[0].Max(zero)
		} else {
			trips = n.sizeOf(n.between(n.Cast(count, dtype.I64), 0, ir.MaxBound), "the number of trips")
		}
	}
	var start *ir.Value
	if n.has(1) {
		start = n.condition(n.in(1))
	}
	asStated := func(scalar *ir.Value, info onnxpb.ValueInfo) value {
		return n.Reshape(scalar, ir.WithRank(nil, min(outputPort(info).Rank(), 1)))
	}
	outputs := n.loop(trips, start, initial, func(index *ir.Value, carried []value) (*ir.Value, []value, []*ir.Value) {
		defer n.enterTrip(index)()
		counters := []value{asStated(index, body.Inputs[0]), asStated(n.Number(dtype.Bool, 1), body.Inputs[1])}
		results := n.inline(body, slices.Concat(counters, carried)...)
		var proceed *ir.Value
		if n.has(1) || !n.has(0) { // ONNX has a loop with only a count ignore the body's condition
			proceed = n.condition(results[0])
		}
		return proceed, results[1 : 1+len(carried)], asTensors(results[1+len(carried):], "scan output")
	})
	for _, info := range body.Outputs[min(1+len(outputs), len(body.Outputs)):] {
		outputs = append(outputs, n.emptyStack(info))
	}
	return outputs
}

// emptyStack returns a scan output of a loop without trips, from the type that the body states.
func (im *importer) emptyStack(info onnxpb.ValueInfo) *ir.Value {
	stated, dims := outputPort(info), []int{0}
	if !stated.DType.Valid() {
		ir.Failf("there is no trip, and the body states no type for %q", info.Name)
	}
	for _, size := range stated.Shape {
		n, _ := size.Int()
		dims = append(dims, n)
	}
	return im.Const(array.Over(stated.DType, nil, dims...))
}

// perValue returns an attribute with an entry for each of count values, all 0 by default.
func (n *node) perValue(name string, count int) []int {
	list := n.attrInts(name, make([]int, count)...)
	if len(list) != count {
		ir.Failf("the attribute %q has %d entries for %d values", name, len(list), count)
	}
	return slices.Clone(list)
}

// moveAxis makes axis from of x axis to of the result, and keeps the others in order.
func (im *importer) moveAxis(x *ir.Value, from, to int) *ir.Value {
	order := array.OtherAxes(x.Rank(), []int{x.Axis(from)})
	return im.Permute(x, slices.Insert(order, x.Axis(to), x.Axis(from))...)
}

func (im *importer) directed(x *ir.Value, direction int) *ir.Value {
	if direction != 0 && direction != 1 {
		ir.Failf("a direction is %d, but must be 0 or 1", direction)
	}
	if direction == 1 {
		return im.Flip(x, 0)
	}
	return x
}

func scanOp(n *node) []*ir.Value {
	if n.opset >= 9 {
		return n.scan(asTensors(n.operandsFrom(0), "input"), "scan_input_directions")
	}
	// Opset 8 gives every value a batch axis, and starts with the lengths of the sequences, which are left unread.
	batches := asTensors(n.operandsFrom(1), "input")
	spec := ir.LoopSpec{Trips: n.atLeastRanked(1, 1).Shape[0], Scanned: batches}
	return n.Loop(spec, func(index *ir.Value, _, sample []*ir.Value) []*ir.Value {
		defer n.enterTrip(index)()
		return n.scan(sample, "directions")
	})
}

func (n *node) scan(inputs []*ir.Value, directionsName string) []*ir.Value {
	body, count := n.subgraph("body"), n.requiredInt("num_scan_inputs")
	states := len(inputs) - count
	if count < 1 || states < 0 || len(body.Outputs) < states {
		ir.Failf("%d of %d inputs cannot be scanned by a body with %d outputs", count, len(inputs), len(body.Outputs))
	}
	spec := ir.LoopSpec{Carried: inputs[:states], SameShapes: true}
	axes, directions := n.perValue("scan_input_axes", count), n.perValue(directionsName, count)
	for i, x := range inputs[states:] {
		spec.Scanned = append(spec.Scanned, n.directed(n.moveAxis(x, axes[i], 0), directions[i]))
	}
	spec.Trips = spec.Scanned[0].Shape[0]
	results := n.Loop(spec, func(index *ir.Value, carried, slice []*ir.Value) []*ir.Value {
		defer n.enterTrip(index)()
		return n.enclosed(func() []*ir.Value {
			return asTensors(n.inline(body, asValues(slices.Concat(carried, slice))...), "output")
		})
	})
	stacks := results[states:]
	axes, directions = n.perValue("scan_output_axes", len(stacks)), n.perValue("scan_output_directions", len(stacks))
	outputs := slices.Clone(results[:states])
	for i, y := range stacks {
		outputs = append(outputs, n.moveAxis(n.directed(y, directions[i]), 0, axes[i]))
	}
	return outputs
}

// anyOf reports whether some element along the given axes is true.
func (im *importer) anyOf(mask *ir.Value, axes ...int) *ir.Value {
	return im.Reduce(elem.ReduceMax, mask, axes...)
}
