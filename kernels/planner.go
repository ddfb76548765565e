package kernels

import (
	"slices"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/shape"
)

// New plans a graph without control flow, whose only composites are those that [Step] lists, ir.Activation, ir.Fused
// and ir.Spaced.
func New(g *ir.Graph) (*Plan, error) {
	p := planner{
		plan: &Plan{}, uses: g.Uses(), views: make([]View, g.ValueCount),
		producers: make([]*Step, g.ValueCount), constants: map[*ir.Data]View{}, roomy: map[*ir.Node]View{},
	}
	err := ir.Try(func() {
		for i, port := range g.Inputs {
			v := p.allocate(port.Value.Type, nil)
			v.Buffer.Home, v.Buffer.Port = Input, i
			p.views[port.Value.ID] = v
		}
		for _, n := range g.Live() {
			if _, isInput := n.Op.(ir.Input); !isInput {
				p.source = n.Source
				p.views[n.Results[0].ID] = p.node(n)
			}
		}
		for i, port := range g.Outputs {
			p.source = port.Value.Node.Source
			p.output(i, p.views[port.Value.ID])
		}
		p.plan.findLifetimes()
	})
	return p.plan, p.source.Wrap(err)
}

type planner struct {
	plan      *Plan
	uses      ir.Uses
	views     []View  // by value ID
	producers []*Step // by value ID: the step whose Out is exactly that value, if there is one
	constants map[*ir.Data]View
	roomy     map[*ir.Node]View // for an ir.Spaced whose operand has been computed in its place
	source    *ir.Source
}

// allocate returns a dense view of a new arena buffer. A nil order is row-major.
func (p *planner) allocate(t ir.Type, order []int) View {
	if order == nil {
		order = array.Axes(t.Rank())
	}
	b := &Buffer{ID: len(p.plan.Buffers), DType: t.DType, Len: t.Shape.Count()}
	p.plan.Buffers = append(p.plan.Buffers, b)
	return View{Type: t, Buffer: b, Strides: denseStrides(t.Shape, order)}
}

func (p *planner) emit(s Step) *Step {
	s.Source = p.source
	p.plan.Steps = append(p.plan.Steps, &s)
	return &s
}

func (p *planner) copyTo(dst, src View) View {
	p.emit(Step{Operands: []View{src}, Out: dst})
	return dst
}

// dense returns v packed in the given order, copying it if need be. A nil order is row-major.
func (p *planner) dense(v View, order []int) View {
	if order == nil {
		order = array.Axes(v.Rank())
	}
	if v.IsDense(order) {
		return v
	}
	return p.copyTo(p.allocate(v.Type, order), v)
}

// unit returns v with stride 1 on an axis, copying it if need be.
func (p *planner) unit(v View, axis int) View {
	if v.IsUnit(axis) {
		return v
	}
	return p.dense(v, withLast(v.Order(), axis))
}

// output lets the producer write the caller's memory where it can, and otherwise copies.
func (p *planner) output(port int, v View) {
	b := v.Buffer
	if b.Home != Arena || v.Offset != zero || b.Len != v.Shape.Count() || !v.IsDense(array.Axes(v.Rank())) {
		b = p.copyTo(p.allocate(v.Type, nil), v).Buffer
	}
	b.Home, b.Port = Output, port
}

func (p *planner) node(n *ir.Node) View {
	result, args := n.Results[0], make([]View, len(n.Args))
	for i, arg := range n.Args {
		args[i] = p.views[arg.ID]
	}
	switch op := n.Op.(type) {
	case ir.Constant:
		return p.constant(op.Data, result.Type)
	case ir.Reshape:
		return p.reshape(args[0], result)
	case ir.Broadcast:
		return args[0].broadcast(op)
	case ir.Permute:
		return args[0].Permute(op.Order)
	case ir.Slice:
		return args[0].slice(op)
	case ir.Concat:
		return p.concat(op, n, args)
	case ir.Spaced:
		return p.spaced(op, n, args[0])
	case ir.Pad:
		return p.pad(op, result, args[0], args[1])
	case ir.Gather:
		return p.gather(op, result.Type, args[0], args[1])
	case ir.Interpolate:
		return p.interpolate(op, result.Type, args)
	case ir.Elementwise:
		return p.fused(ir.Fused{Program: []ir.Instruction{{Op: op, Args: array.Axes(len(args)), DType: result.DType}}}, result, args)
	case ir.Fused:
		return p.fused(op, result, args)
	default:
		return p.fused(ir.Fused{Head: op, HeadArgs: len(args)}, result, args)
	}
}

// reshape copies only if it must, and then keeps the innermost axis innermost if the result has that axis too.
func (p *planner) reshape(x View, result *ir.Value) View {
	if v, ok := x.reshape(result.Shape); ok {
		return v
	}
	inner := slices.IndexFunc(array.Axes(x.Rank()), func(axis int) bool { return x.Strides[axis] == one && x.Shape[axis] != one })
	for axis, size := range result.Shape {
		if inner >= 0 && size == x.Shape[inner] && result.Shape[:axis].Count() == x.Shape[:inner].Count() && !slices.Contains(p.uses[result.ID], nil) {
			out := p.allocate(result.Type, withLast(array.Axes(result.Rank()), axis))
			if place, ok := out.reshape(x.Shape); ok {
				p.copyTo(place, x)
				return out
			}
		}
	}
	v, _ := p.dense(x, nil).reshape(result.Shape)
	return v
}

func (p *planner) constant(d *ir.Data, t ir.Type) View {
	v, ok := p.constants[d]
	if !ok {
		v = p.allocate(t, nil)
		v.Buffer.Home, v.Buffer.Data = Constant, d
		p.constants[d] = v
	}
	return v
}

// freeOrder returns the order for a result that could have any.
func (p *planner) freeOrder(result *ir.Value, operands []View) []int {
	if slices.Contains(p.uses[result.ID], nil) {
		return nil
	}
	return commonOrder(result.Rank(), operands)
}

func (p *planner) fused(op ir.Fused, result *ir.Value, args []View) View {
	s := Step{Op: op.Head, Args: args[:op.HeadArgs], Program: op.Program, Operands: args[op.HeadArgs:]}
	var order []int
	switch head, last := op.Head, result.Rank()-1; head := head.(type) {
	case nil:
		order = p.freeOrder(result, s.Operands)
	case ir.MatMul:
		s.Args[0] = p.unit(s.Args[0], last)
	case ir.Conv:
		if head.Slides(s.Args[1].Type) {
			s.Args[0] = p.unit(s.Args[0], 1)
		}
		order = ChannelsLast(result.Rank())
	case ir.ByteProduct:
		for i := ir.ByteOffsets; i < len(s.Args); i++ {
			s.Args[i] = p.dense(s.Args[i], nil)
		}
		if order = byteProductOrder(head, result.Rank()); head.IsDepthwise(s.Args[ir.ByteWeights].Type) {
			s.Args[0] = p.dense(s.Args[0], order)
		}
	case ir.Pool:
		s.Args[0], order = p.unit(s.Args[0], 1), ChannelsLast(result.Rank())
	case ir.OverlapAdd:
		if AddsRuns(head, s.Args[0].Type) {
			s.Args[0], order = p.unit(s.Args[0], 1), ChannelsLast(result.Rank())
		}
	case ir.Softmax, ir.Normalize, ir.Attention, ir.MaskedAttention:
		s.Args[0] = p.unit(s.Args[0], last)
		order = withLast(s.Args[0].Order(), last)
	case ir.GatherAlong, ir.ScatterAlong:
	case ir.Reduce:
		order = s.Args[0].Permute(array.OtherAxes(s.Args[0].Rank(), head.Axes)).Order()
	default:
		for i, arg := range s.Args {
			s.Args[i] = p.dense(arg, nil)
		}
	}
	s.Out = p.allocate(result.Type, order)
	p.producers[result.ID] = p.emit(s)
	return s.Out
}

// gather works on x in the order in which it lies, so that picking rows of an image does not transpose it.
func (p *planner) gather(op ir.Gather, result ir.Type, x, indices View) View {
	order := x.Order()
	x, indices = p.dense(x, order), p.dense(indices, nil)
	var resultOrder []int
	for _, axis := range order {
		switch {
		case axis < op.Axis:
			resultOrder = append(resultOrder, axis)
		case axis > op.Axis:
			resultOrder = append(resultOrder, axis+indices.Rank()-1)
		default:
			resultOrder = append(resultOrder, array.Axes(axis + indices.Rank())[axis:]...)
		}
	}
	out := p.allocate(result, resultOrder)
	p.emit(Step{Op: ir.Gather{Axis: slices.Index(order, op.Axis)}, Args: []View{x.Permute(order), indices}, Out: out.Permute(resultOrder)})
	return out
}

// interpolate keeps the order of x, as gather does.
func (p *planner) interpolate(op ir.Interpolate, result ir.Type, args []View) View {
	order := args[0].Order()
	args = []View{p.dense(args[0], order).Permute(order), p.dense(args[1], nil), p.dense(args[2], nil)}
	out := p.allocate(result, order)
	p.emit(Step{Op: ir.Interpolate{Axis: slices.Index(order, op.Axis)}, Args: args, Out: out.Permute(order)})
	return out
}

func (p *planner) concat(op ir.Concat, n *ir.Node, parts []View) View {
	out, kept := p.placeConcat(op, n.Results[0], parts)
	start := zero
	for i, part := range parts {
		place := out.rows(op.Axis, start, part.Shape[op.Axis])
		switch producer := p.producers[n.Args[i].ID]; {
		case i == 0 && kept != zero:
			p.copyFrom(op.Axis, kept.Min(part.Shape[op.Axis]), place, part)
		case len(p.uses[n.Args[i].ID]) == 1 && canWrite(producer, place):
			producer.Out = place
		default:
			p.copyTo(place, part)
		}
		start = start.Add(part.Shape[op.Axis])
	}
	return out
}

// placeConcat returns the memory for a concat, and how many of its rows are there already.
func (p *planner) placeConcat(op ir.Concat, result *ir.Value, parts []View) (out View, kept shape.Size) {
	for _, reader := range p.uses[result.ID] {
		if reader == nil {
			continue
		}
		if spaced, ok := reader.Op.(ir.Spaced); ok && spaced.Axis == op.Axis {
			p.roomy[reader] = p.allocate(reader.Results[0].Type, nil)
			return p.roomy[reader].rows(op.Axis, zero, result.Shape[op.Axis]), spaced.Kept
		}
	}
	return p.allocate(result.Type, p.freeOrder(result, parts)), zero
}

func (p *planner) spaced(op ir.Spaced, n *ir.Node, x View) View {
	out, isComputed := p.roomy[n]
	if !isComputed {
		out = p.allocate(n.Results[0].Type, nil)
		p.copyFrom(op.Axis, op.Kept, out, x)
	}
	return out
}

// copyFrom copies the rows of src from one on.
func (p *planner) copyFrom(axis int, first shape.Size, dst, src View) {
	count := src.Shape[axis].Sub(first)
	p.copyTo(dst.rows(axis, first, count), src.rows(axis, first, count))
}

// canWrite reports whether a step could have the given view as its Out, within what [Step] promises.
func canWrite(s *Step, out View) bool {
	if s == nil || !s.Out.Shape.Equal(out.Shape) {
		return false
	}
	var order []int
	switch op := s.Op.(type) {
	case nil:
		return true
	case ir.ByteProduct:
		order = byteProductOrder(op, out.Rank())
	case ir.MatMul:
		order = array.Axes(out.Rank())
	case ir.Conv, ir.Pool:
		order = ChannelsLast(out.Rank())
	default:
		return false
	}
	last := len(order) - 1
	return out.IsUnit(order[last]) && len(out.Permute(order[:last]).Runs()) <= 1
}

// pad fills the border slab by slab, so that no element is written twice.
func (p *planner) pad(op ir.Pad, result *ir.Value, x, value View) View {
	out := p.allocate(result.Type, p.freeOrder(result, []View{x}))
	inner := out
	for axis, size := range x.Shape {
		for _, slab := range [][2]shape.Size{{zero, op.Before[axis]}, {op.Before[axis].Add(size), op.After[axis]}} {
			if slab[1] != zero {
				border := inner.rows(axis, slab[0], slab[1])
				p.copyTo(border, value.broadcast(ir.Broadcast{Shape: border.Shape}))
			}
		}
		inner = inner.rows(axis, op.Before[axis], size)
	}
	p.copyTo(inner, x)
	return out
}
