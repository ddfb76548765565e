package inspect

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/kn/kn/cmd/kncli/internal/drawing"
	"github.com/kn/kn/internal/core/printable"
)

// A Listing is a graph in words, whichever stage of compiling it is from. It holds names as the file has them.
type Listing struct {
	title   string
	inputs  []value
	nodes   []node
	outputs []output
	buffers []buffer // of a plan and all within it
}

// A value has a name, and a type unless that is unknown.
type value struct{ name, typ string }

// An operand names a value or, if constant is set, describes a constant. One that is left out is empty.
type operand struct{ name, constant string }

type output struct {
	value
	from operand
}

type node struct {
	op string
	// origin is the name of the node, or of those that it was made from.
	origin   string
	operands []operand
	// Several nodes of a plan may write parts of one result.
	results []value
	// attributes are all shown in text; notes are also worth their room in a picture.
	attributes, notes []string
	style             drawing.Style
	bodies            []*Listing
}

func (v value) String() string { return joined(": ", printable.Text(v.name), v.typ) }

func (o operand) String() string {
	return cmp.Or(joined(" ", printable.Text(o.name), o.constant), "-")
}

func texts[T fmt.Stringer](items []T) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.String()
	}
	return texts
}

// WriteText writes a line for each node.
func (l *Listing) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "#", printable.Line(l.title))
	l.writeNodes(out, "")
	if len(l.buffers) > 0 {
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
		fmt.Fprint(table, "\nbuffer\tstage\toffset\tbytes\tkernels\t\n")
		for _, b := range l.buffers {
			fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d-%d\t\n", b.name, b.stage, b.offset, b.bytes, b.first, b.last)
		}
		_ = table.Flush() // out keeps the error
	}
	return out.Flush()
}

func (l *Listing) writeNodes(out io.Writer, indent string) {
	line := func(parts ...string) { fmt.Fprintln(out, indent+printable.Line(joined(" ", parts...))) }
	for _, in := range l.inputs {
		line("input", in.String())
	}
	for _, n := range l.nodes {
		call := fmt.Sprintf("%s(%s)", n.op, strings.Join(texts(n.operands), ", "))
		line(joined("  # ", joined(" ", joined(" = ", strings.Join(texts(n.results), ", "), call),
			joined(" ", n.attributes...), joined(", ", n.notes...)), n.origin))
		for _, body := range n.bodies {
			line(" ", body.title+":")
			body.writeNodes(out, indent+"    ")
		}
	}
	for _, o := range l.outputs {
		if o.name == o.from.name {
			line("output", o.String())
		} else {
			line("output", joined(" = ", o.String(), o.from.String()))
		}
	}
}

// Diagram returns the picture of the listing. Constants are lines in the boxes that read them.
func (l *Listing) Diagram() drawing.Diagram {
	d, _ := l.diagram()
	return d
}

// A sketch is a diagram that is being made.
type sketch struct {
	drawing.Diagram
	writers map[string][]int // the boxes, by the name of the value
	outside []string         // the values that are read but not made
}

// diagram also returns the values that the listing takes from the graphs around it.
func (l *Listing) diagram() (drawing.Diagram, []string) {
	s := &sketch{Diagram: drawing.Diagram{Title: l.title}, writers: map[string][]int{}}
	for i, in := range l.inputs {
		s.add(portBox(in, fmt.Sprint("input ", i)), nil, in)
	}
	for _, n := range l.nodes {
		box, reads := n.box()
		s.add(box, reads, n.results...)
	}
	for i, o := range l.outputs {
		if box := portBox(o.value, fmt.Sprint("output ", i)); o.from.constant != "" {
			box.Lines = append(box.Lines, o.from.constant)
			s.add(box, nil)
		} else {
			s.add(box, []string{o.from.name})
		}
	}
	return s.Diagram, s.outside
}

func portBox(v value, role string) drawing.Box {
	box := drawing.Box{Title: cmp.Or(v.name, role), Tip: []string{joined(": ", role, v.String())}, Style: drawing.Port}
	if v.typ != "" {
		box.Lines = []string{v.typ}
	}
	return box
}

func (s *sketch) add(box drawing.Box, reads []string, results ...value) {
	for _, name := range reads {
		if s.writers[name] == nil {
			s.outside = append(s.outside, name)
			s.add(portBox(value{name, "from outside"}, "value"), nil, value{name: name})
		}
	}
	position, linked := len(s.Boxes), map[int]bool{}
	s.Boxes = append(s.Boxes, box)
	for _, name := range reads {
		for _, from := range s.writers[name] {
			if !linked[from] {
				s.Edges, linked[from] = append(s.Edges, drawing.Edge{From: from, To: position}), true
			}
		}
	}
	for _, v := range results {
		s.writers[v.name] = append(s.writers[v.name], position)
	}
}

func (n node) box() (box drawing.Box, reads []string) {
	box = drawing.Box{Title: n.op, Style: n.style, Tip: []string{joined(" ", n.op, n.origin)}}
	if n.origin != "" && n.style != drawing.Moving { // most nodes of a transformer only move data, and should not stand out
		box.Lines = []string{ending(n.origin)}
	}
	var constants []string
	for _, o := range n.operands {
		if box.Tip = append(box.Tip, "operand "+o.String()); o.constant != "" {
			constants = append(constants, o.constant)
		} else if o.name != "" {
			reads = append(reads, o.name)
		}
	}
	if len(constants) > 0 {
		box.Lines = append(box.Lines, strings.Join(constants, " "))
	}
	for _, v := range n.results {
		if box.Tip = append(box.Tip, "result "+v.String()); strings.HasPrefix(v.name, "%") {
			box.Lines = append(box.Lines, "→ "+v.String())
		} else if v.typ != "" {
			box.Lines = append(box.Lines, "→ "+v.typ)
		}
	}
	box.Lines, box.Tip = append(box.Lines, n.notes...), append(box.Tip, n.attributes...)
	for _, body := range n.bodies {
		part, outside := body.diagram()
		box.Parts, reads = append(box.Parts, part), append(reads, outside...)
	}
	return box, reads
}

// ending returns the last parts of a long name such as "/model/encoder/layer.0/attention/self/MatMul".
func ending(name string) string {
	const room = 32
	if len(name) <= room {
		return name
	}
	if i := strings.IndexByte(name[len(name)-room:], '/'); i >= 0 {
		return "…" + name[len(name)-room+i:]
	}
	return name
}

// styleWords sorts ONNX's operators and kn's own by parts of their names. The first match counts.
var styleWords = []struct {
	style drawing.Style
	words string
}{
	{drawing.Heavy, "matmul gemm conv attention lstm gru rnn einsum"},
	{drawing.Reducing, "reduce pool softmax norm arg topk cum"},
	{drawing.Moving, "shape squeeze flatten transpose permute slice concat split gather scatter pad expand " +
		"broadcast tile identity copy dim iota range size"},
}

func styleOf(op string) drawing.Style {
	op = strings.ToLower(op)
	for _, group := range styleWords {
		for word := range strings.FieldsSeq(group.words) {
			if strings.Contains(op, word) {
				return group.style
			}
		}
	}
	return drawing.Plain
}
