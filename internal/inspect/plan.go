package inspect

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/kn/kn/internal/drawing"
	"github.com/kn/kn/internal/exec"
	"github.com/kn/kn/internal/ir"
	"github.com/kn/kn/kernels"
)

// A compiledLister joins the stages of a compiled model into one listing: of their graphs, or of their plans.
type compiledLister struct {
	lister
	isPlan          bool
	slots           map[int]operand
	buffers         []buffer
	kernels, arenas int
}

// A buffer is a place in an arena, and the first and the last kernel that touch it. Each stage has its own arena.
type buffer struct {
	name                              string
	arena, offset, bytes, first, last int
}

// routine lists r. Unless g is nil, r is the whole of it, and the ports take their names from there.
func (c *compiledLister) routine(r exec.Routine, g *ir.Graph) *Listing {
	l := &Listing{}
	for i, slot := range r.Inputs {
		c.slots[slot] = c.input(l, port(g, i, true).name, port(g, i, true).typ)
	}
	for _, s := range r.Stages {
		if s.Program != nil {
			c.stage(l, s)
		}
		for _, control := range s.Controls {
			l.nodes = append(l.nodes, c.control(control))
		}
	}
	for i, slot := range r.Outputs {
		l.outputs = append(l.outputs, output{port(g, i, false), c.slots[slot]})
	}
	return l
}

func port(g *ir.Graph, i int, isInput bool) value {
	if g == nil {
		return value{}
	}
	ports := g.Outputs
	if isInput {
		ports = g.Inputs
	}
	return value{ports[i].Name, ports[i].Value.Type.String()}
}

func (c *compiledLister) operands(slots []int) (operands []operand) {
	for _, slot := range slots {
		operands = append(operands, c.slots[slot])
	}
	return operands
}

func (c *compiledLister) stage(l *Listing, s exec.Stage) {
	var outputs []operand
	if c.isPlan {
		outputs = c.plan(l, s)
	} else {
		outputs = c.nodes(l, s.Program.(recorded).graph, c.operands(s.Inputs))
	}
	for i, slot := range s.Outputs {
		c.slots[slot] = outputs[i]
	}
}

func (c *compiledLister) control(control exec.Control) node {
	n := node{op: control.Kind, origin: originOf(control.Source), operands: c.operands(control.Inputs), style: drawing.Control}
	if control.Symbol != "" {
		n.notes = []string{control.Symbol}
	} else if control.Kind == "loop" && control.Trips >= 0 {
		n.notes = []string{fmt.Sprint("trips=", control.Trips)}
	}
	for i, body := range control.Bodies {
		n.bodies = append(n.bodies, c.routine(body, nil))
		n.bodies[i].title = bodyTitles[control.Kind][i]
	}
	for _, slot := range control.Outputs {
		c.slots[slot] = operand{name: c.newName()}
		n.results = append(n.results, value{name: c.slots[slot].name})
	}
	return n
}

// plan adds a node for each kernel of a stage, and returns the outputs. The values are whole buffers.
func (c *compiledLister) plan(l *Listing, s exec.Stage) []operand {
	plan, placement := planOf(s), placementOf(s)
	inputs, outputs := c.operands(s.Inputs), make([]operand, len(s.Outputs))
	named, places := map[*kernels.Buffer]operand{}, map[*kernels.Buffer]int{}
	c.arenas++
	touch := func(v kernels.View) operand {
		b := v.Buffer
		switch {
		case b.Home == kernels.Input:
			return inputs[b.Port]
		case b.Home == kernels.Constant:
			return operand{constant: storedText(v)}
		case named[b].name != "":
		case b.Home == kernels.Output:
			named[b] = operand{name: c.newName()}
			outputs[b.Port] = named[b]
		default:
			if named[b] = (operand{name: c.newName()}); placement != nil {
				offset := placement.Offsets[b.ID]
				places[b] = len(c.buffers)
				c.buffers = append(c.buffers, buffer{named[b].name, c.arenas, offset, placement.Ends[b.ID] - offset, c.kernels, 0})
			}
		}
		if i, placed := places[b]; placed {
			c.buffers[i].last = c.kernels
		}
		return named[b]
	}
	for _, step := range plan.Steps {
		c.kernels++
		name, views := kernelName(step.Op, step.Program), step.Views()
		n := node{op: fmt.Sprintf("#%d %s", c.kernels, name), origin: originOf(step.Source), style: styleOf(name)}
		for _, v := range views[:len(views)-1] {
			n.operands = append(n.operands, touch(v))
		}
		n.results = []value{{touch(step.Out).name, step.Out.Type.String()}}
		if placement != nil {
			n.results[0].typ = placement.Resolve(step.Out).Describe()
			if operations := placement.Event(step).Operations; operations > 0 {
				n.attributes = []string{fmt.Sprintf("operations=%.0f", operations)}
			}
		}
		if i, placed := places[step.Out.Buffer]; placed {
			n.notes = []string{fmt.Sprintf("%s at %d", humanize.IBytes(uint64(c.buffers[i].bytes)), c.buffers[i].offset)}
		}
		l.nodes = append(l.nodes, n)
	}
	return outputs
}

// storedText returns the type of a view without the axes along which it repeats.
func storedText(v kernels.View) string {
	stored := ir.Type{DType: v.DType}
	for axis, size := range v.Shape {
		if !v.IsRepeated(axis) {
			stored.Shape = append(stored.Shape, size)
		}
	}
	return stored.String()
}
