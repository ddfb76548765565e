package importer

import (
	"slices"
	"strings"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/elem"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/shape"
)

// The inputs of the recurrent operators.
const (
	inputWeights = 1 + iota
	stateWeights
	biases
	sequenceLengths
	firstState // and then the cell of an LSTM
	_
	peepholes
)

// A cellKind is what sets RNN, GRU and LSTM apart.
type cellKind struct {
	ir.Cell     // what it is, unless the node asks for more
	activations []string
	// prepare returns what is added to the product with the input, and the function that makes one step.
	prepare func(d *direction) (bias *ir.Value, step cellStep)
}

// A cellStep returns the next states [batch, hidden], given the projected input [batch, gates*hidden].
type cellStep func(x *ir.Value, states []*ir.Value) []*ir.Value

// A weighting is the way in which a layer keeps its two matrices, and multiplies by them.
type weighting struct {
	isQuantized bool
	depthAxis   int // the axis that a product sums over, where 0 is the direction
	// product gets the matrix from the given input as [depth, gates*hidden].
	product func(d *direction, input int, x, matrix *ir.Value) *ir.Value
}

var floatWeighting = weighting{false, 2, func(d *direction, _ int, x, matrix *ir.Value) *ir.Value { return d.MatMul(x, matrix) }}

// A direction holds the parameters of one pass over the sequence.
type direction struct {
	*node
	weighting
	index                int
	hidden               shape.Size
	recurrence           *ir.Value // [hidden, gates*hidden]
	inputBias, stateBias *ir.Value // [gates*hidden]
	functions            []func(*ir.Value) *ir.Value
}

// gates returns count gates from the first on, of those that lie side by side on the last axis.
func (d *direction) gates(v *ir.Value, first, count int) *ir.Value {
	return d.Narrow(v, -1, d.hidden.Mul(shape.Fixed(first)), d.hidden.Mul(shape.Fixed(count)))
}

// activate applies one of the direction's functions to a gate, within the limit that the node may set.
func (d *direction) activate(function int, gate *ir.Value) *ir.Value {
	if d.hasAttribute("clip") {
		gate = d.between(gate, -d.attrFloat("clip", 0), d.attrFloat("clip", 0))
	}
	return d.functions[function](gate)
}

var rnnCell = cellKind{ir.PlainCell, []string{"Tanh"}, func(d *direction) (*ir.Value, cellStep) {
	return d.Add(d.inputBias, d.stateBias), func(x *ir.Value, states []*ir.Value) []*ir.Value {
		return []*ir.Value{d.activate(0, d.Add(d.MatMul(states[0], d.recurrence), x))}
	}
}}

// The gates of a GRU are update, reset and candidate.
var gruCell = cellKind{ir.GRUCell, []string{"Sigmoid", "Tanh"}, func(d *direction) (*ir.Value, cellStep) {
	resetLast := d.flag("linear_before_reset")
	bias, recurrence, candidateRecurrence := d.inputBias, d.recurrence, d.gates(d.recurrence, 2, 1)
	if !resetLast {
		bias, recurrence = d.Add(bias, d.stateBias), d.gates(recurrence, 0, 2)
	}
	return bias, func(x *ir.Value, states []*ir.Value) []*ir.Value {
		h := states[0]
		fromState := d.MatMul(h, recurrence)
		if resetLast {
			fromState = d.Add(fromState, d.stateBias)
		}
		gate := func(i int) *ir.Value { return d.activate(0, d.Add(d.gates(fromState, i, 1), d.gates(x, i, 1))) }
		var candidate *ir.Value
		if resetLast {
			candidate = d.Mul(gate(1), d.gates(fromState, 2, 1))
		} else {
			candidate = d.MatMul(d.Mul(gate(1), h), candidateRecurrence)
		}
		candidate = d.activate(1, d.Add(candidate, d.gates(x, 2, 1)))
		update := gate(0)
		return []*ir.Value{d.Add(d.Mul(d.from(1, update), candidate), d.Mul(update, h))}
	}
}}

// The gates of an LSTM are input, output, forget and candidate.
var lstmCell = cellKind{ir.LSTMCell, []string{"Sigmoid", "Tanh", "Tanh"}, func(d *direction) (*ir.Value, cellStep) {
	coupled := d.flag("input_forget")
	var peep *ir.Value
	if d.has(peepholes) {
		peep = d.parameter(peepholes, d.hidden.Mul(shape.Fixed(3)))
	}
	return d.Add(d.inputBias, d.stateBias), func(x *ir.Value, states []*ir.Value) []*ir.Value {
		sums := d.Add(d.product(d, stateWeights, states[0], d.recurrence), x)
		gate := func(i int, cell *ir.Value) *ir.Value {
			if peep == nil {
				return d.activate(0, d.gates(sums, i, 1))
			}
			return d.activate(0, d.Add(d.gates(sums, i, 1), d.Mul(cell, d.gates(peep, i, 1))))
		}
		input, forget := gate(0, states[1]), gate(2, states[1])
		if coupled {
			forget = d.from(1, input)
		}
		cell := d.Add(d.Mul(forget, states[1]), d.Mul(input, d.activate(1, d.gates(sums, 3, 1))))
		return []*ir.Value{d.Mul(gate(1, cell), d.functions[2](cell)), cell}
	}
}}

// directions returns, for each pass, whether it runs backwards.
func (n *node) directions() []bool {
	passes := map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}}
	return pick(n, "direction", "forward", passes)
}

// parameter returns this direction's part of an input [directions, sizes...], or zeros if that is left out.
func (d *direction) parameter(input int, sizes ...shape.Size) *ir.Value {
	t := elem.Computed(d.in(0).DType)
	if !d.has(input) {
		return d.Broadcast(d.Number(t, 0), sizes)
	}
	v := d.in(input)
	if input >= firstState && input < peepholes && d.flag("layout") {
		v = d.Permute(v, 1, 0, 2)
	}
	return d.wide(d.element(d.Conform(v, slices.Concat(shape.Of(len(d.directions())), sizes)), 0, d.index))
}

// matrix returns this direction's weights as [depth, width].
func (d *direction) matrix(input int, width shape.Size) *ir.Value {
	depth := d.ranked(input, 3).Shape[d.depthAxis]
	if input == stateWeights {
		depth = d.hidden
	}
	if d.depthAxis == 1 {
		return d.parameter(input, depth, width)
	}
	return d.Transpose(d.parameter(input, width, depth))
}

func recurrent(kind cellKind) lowering { return recurrentWith(kind, floatWeighting) }

func recurrentWith(kind cellKind, w weighting) lowering {
	return several(func(n *node) []*ir.Value {
		n.irrelevant("output_sequence")
		x, batchFirst := n.wide(n.ranked(0, 3)), n.flag("layout")
		if batchFirst {
			x = n.Permute(x, 1, 0, 2)
		}
		hidden := n.ranked(stateWeights, 3).Shape[w.depthAxis]
		if n.hasAttribute("hidden_size") {
			hidden = n.Unify("the hidden_size", hidden, shape.Fixed(n.requiredInt("hidden_size")))
		}
		functions := n.gateFunctions(kind.activations, len(n.directions()))
		passes := make([][]*ir.Value, 1+kind.States())
		for i, backwards := range n.directions() {
			d := &direction{node: n, weighting: w, index: i, hidden: hidden, functions: functions[i*len(kind.activations):]}
			for j, v := range d.run(kind, x, backwards) {
				passes[j] = append(passes[j], n.Unsqueeze(v, -3))
			}
		}
		results := make([]*ir.Value, len(passes))
		for j, parts := range passes {
			y := n.Concat(-3, parts...)
			if batchFirst {
				y = n.Permute(y, slices.Concat([]int{-2}, []int{-4, -3, -1}[min(j, 1):])...)
			}
			results[j] = n.Cast(y, n.in(0).DType)
		}
		return results
	})
}

// run returns every output [time, batch, hidden], and then the last states. The input is projected before the loop,
// all steps in one product.
func (d *direction) run(kind cellKind, x *ir.Value, backwards bool) []*ir.Value {
	width := d.hidden.Mul(shape.Fixed(kind.Gates()))
	d.recurrence = d.matrix(stateWeights, width)
	both := d.splitInto(d.parameter(biases, width.Mul(two)), 0, shape.Shape{width, width})
	d.inputBias, d.stateBias = both[0], both[1]
	if d.isUsual(kind, x) {
		return d.runUsual(kind, x, backwards)
	}
	bias, step := kind.prepare(d)
	spec := ir.LoopSpec{Trips: x.Shape[0], Reverse: backwards, SameShapes: true}
	spec.Scanned = []*ir.Value{d.Add(d.product(d, inputWeights, x, d.matrix(inputWeights, width)), bias)}
	for i := range kind.States() {
		spec.Carried = append(spec.Carried, d.parameter(firstState+i, x.Shape[1], d.hidden))
	}
	lengths := d.optional(sequenceLengths)
	if lengths != nil {
		lengths = d.Unsqueeze(d.Conform(d.Cast(lengths, dtype.I64), x.Shape[1:2]), 1)
	}
	body := func(time *ir.Value, states, projected []*ir.Value) []*ir.Value {
		next := step(projected[0], states)
		if lengths == nil {
			return append(next, next[0])
		}
		// Beyond its length, a sample keeps its states and gives zeros.
		active := d.Binary(elem.Less, time, lengths)
		output := d.Select(active, next[0], d.Like(x, 0))
		for i, old := range states {
			next[i] = d.Select(active, next[i], old)
		}
		return append(next, output)
	}
	var results []*ir.Value
	if spec.Trips == one { // a streaming model needs no loop
		results = body(d.Dim(zero), spec.Carried, []*ir.Value{d.Squeeze(spec.Scanned[0], 0)})
		results[kind.States()] = d.Unsqueeze(results[kind.States()], 0)
	} else {
		results = d.Loop(spec, body)
	}
	return slices.Concat(results[kind.States():], results[:kind.States()])
}

// isUsual reports whether the pass is an [ir.Recurrence] of more than one step.
func (d *direction) isUsual(kind cellKind, x *ir.Value) bool {
	names := d.attribute("activations", onnxpb.StringsKind)
	usualNames := slices.Repeat(kind.activations, 2)
	switch {
	case x.Shape[0] == one || d.isQuantized || d.has(sequenceLengths) || d.hasAttribute("clip"):
		return false
	case names != nil && !slices.EqualFunc(names.Strings, usualNames[:len(names.Strings)], strings.EqualFold):
		return false
	case kind.Cell == ir.LSTMCell:
		return !d.has(peepholes) && !d.flag("input_forget")
	}
	return kind.Cell != ir.GRUCell || d.flag("linear_before_reset")
}

func (d *direction) runUsual(kind cellKind, x *ir.Value, backwards bool) []*ir.Value {
	var states []*ir.Value
	for i := range kind.States() {
		states = append(states, d.Unsqueeze(d.parameter(firstState+i, x.Shape[1], d.hidden), 0))
	}
	projected := d.Add(d.MatMul(x, d.matrix(inputWeights, d.recurrence.Shape[1])), d.inputBias)
	all := d.Apply(ir.Recurrence{Cell: kind.Cell, Reverse: backwards}, projected, d.recurrence, d.stateBias, d.Concat(0, states...))
	results := []*ir.Value{d.Narrow(all, 0, zero, x.Shape[0])}
	for i := range states {
		results = append(results, d.Squeeze(d.Narrow(all, 0, x.Shape[0].Add(shape.Fixed(i)), one), 0))
	}
	return results
}

// gateFunctions returns the activations of all directions. Each takes, in turn, the alphas and betas that it needs.
func (n *node) gateFunctions(defaults []string, directions int) (functions []func(*ir.Value) *ir.Value) {
	names, count := slices.Repeat(defaults, directions), len(defaults)*directions
	if a := n.attribute("activations", onnxpb.StringsKind); a != nil && len(a.Strings) > 0 {
		names = a.Strings
	}
	// The default that ONNX states for RNN has two names, whatever the direction.
	if len(names) != count && len(names) != 2*len(defaults) {
		ir.Failf("there are %d activations, but %d are needed", len(names), count)
	}
	given := [][]float64{n.attrFloats("activation_alpha"), n.attrFloats("activation_beta")}
	for _, name := range names[:count] {
		f := findActivation(name)
		parameters := make([]float64, len(f.defaults))
		for i, otherwise := range f.defaults {
			if parameters[i] = float64(otherwise); len(given[i]) > 0 {
				parameters[i], given[i] = given[i][0], given[i][1:]
			}
		}
		functions = append(functions, func(x *ir.Value) *ir.Value { return f.apply(n.importer, x, parameters) })
	}
	return functions
}

// findActivation ignores case, as ONNX Runtime does and some exporters rely on.
func findActivation(name string) activation {
	for known, f := range activations {
		if strings.EqualFold(known, name) {
			return f
		}
	}
	ir.Failf("%q is not an activation", name)
	return activation{}
}
