package inspect

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/kn/kn/cmd/kncli/internal/drawing"
	"github.com/kn/kn/internal/core/ir"
	"github.com/kn/kn/internal/exec"
	"github.com/kn/kn/kernels"
)

// A compiledLister joins the stages of a compiled model into one listing: of their graphs, or of their plans.
type compiledLister struct {
	*lister
	isPlan          bool
	slots           map[int]operand
	buffers         []buffer
	kernels, stages int
}

// A buffer is a place in the arena, and the first and the last kernel that touch it. Each stage lays it out anew.
type buffer struct {
	name                              string
	stage, offset, bytes, first, last int
}

// whole lists the outermost routine, which was compiled from g.
func (c *compiledLister) whole(r exec.Routine, g *ir.Graph) *Listing {
	l := c.routine(r, func(i int) value { return c.port(g.Inputs[i]) })
	for i, p := range g.Outputs {
		l.outputs[i].value = c.port(p)
	}
	return l
}

// loopInput describes an input of a subgraph. Only a loop's body has any.
func loopInput(i int) value {
	if i == 0 {
		return value{typ: "the index"}
	}
	return value{typ: fmt.Sprint("operand ", i-1)}
}

func (c *compiledLister) routine(r exec.Routine, input func(i int) value) *Listing {
	l := &Listing{}
	for i, slot := range r.Inputs {
		c.slots[slot] = c.input(l, input(i))
	}
	for _, s := range r.Stages {
		if s.Program != nil {
			c.stage(l, s)
		}
		for _, control := range s.Controls {
			l.nodes = append(l.nodes, c.control(control))
		}
	}
	for _, slot := range r.Outputs {
		l.outputs = append(l.outputs, output{from: c.slots[slot]})
	}
	return l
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
		n.bodies = append(n.bodies, c.routine(body, loopInput))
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
	c.stages++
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
				c.buffers = append(c.buffers, buffer{named[b].name, c.stages, offset, placement.Ends[b.ID] - offset, c.kernels, 0})
			}
		}
		if i, placed := places[b]; placed {
			c.buffers[i].last = c.kernels
		}
		return named[b]
	}
	for _, step := range plan.Steps {
		c.kernels++
		name, views := kernels.Name(step.Op, step.Program), step.Views()
		n := node{op: fmt.Sprintf("#%d %s", c.kernels, name), origin: originOf(step.Source), style: styleOf(name)}
		for _, v := range views[:len(views)-1] {
			n.operands = append(n.operands, touch(v))
		}
		n.results = []value{{touch(step.Out).name, step.Out.String()}}
		if placement != nil {
			n.results[0].typ = placement.Resolve(step.Out).Describe()
			if operations := placement.Event(step).Operations; operations > 0 {
				n.attributes = []string{fmt.Sprintf("operations=%.0f", operations)}
			}
		}
		if i, placed := places[step.Out.Buffer]; placed {
			n.notes = []string{fmt.Sprintf("%s at offset %d", humanize.IBytes(uint64(c.buffers[i].bytes)), c.buffers[i].offset)}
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
