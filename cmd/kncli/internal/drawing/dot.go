package drawing

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// WriteDOT writes d in Graphviz's language. A part of a box is a cluster, to which a dashed arrow leads.
func (d Diagram) WriteDOT(w io.Writer) error {
	out := &dotWriter{Writer: bufio.NewWriter(w)}
	fmt.Fprintf(out, "digraph model {\n\tlabel=%s; labelloc=t; fontname=monospace; compound=true; ranksep=0.3\n",
		dotText(shorten(d.Title, maxTipLine)))
	fmt.Fprintf(out, "\tnode [shape=box, style=\"rounded,filled\", fontname=monospace, fontsize=10]\n")
	fmt.Fprintf(out, "\tedge [color=%q, arrowsize=0.7]\n", edgeColour)
	out.write(d, "\t")
	fmt.Fprintln(out, "}")
	return out.Flush()
}

type dotWriter struct {
	*bufio.Writer
	boxes int
}

func (out *dotWriter) write(d Diagram, indent string) {
	first := out.boxes
	out.boxes += len(d.Boxes)
	for i, b := range d.Boxes {
		fmt.Fprintf(out, "%sn%d [label=%s, tooltip=%s, fillcolor=%q, color=%q]\n",
			indent, first+i, dotText(b.text()...), dotText(b.tip()...), colours[b.Style].fill, colours[b.Style].stroke)
	}
	for _, e := range d.Edges {
		fmt.Fprintf(out, "%sn%d -> n%d\n", indent, first+e.From, first+e.To)
	}
	for i, b := range d.Boxes {
		for _, part := range b.Parts {
			if len(part.Boxes) == 0 {
				continue
			}
			inner := out.boxes
			fmt.Fprintf(out, "%ssubgraph cluster%d {\n%[1]s\tlabel=%[3]s; style=rounded; color=%[4]q\n",
				indent, inner, dotText(shorten(part.Title, maxLine)), colours[b.Style].stroke)
			out.write(part, indent+"\t")
			fmt.Fprintf(out, "%s}\n%[1]sn%d -> n%d [style=dashed, lhead=cluster%[3]d]\n", indent, first+i, inner)
		}
	}
}

// In a label, Graphviz gives a meaning to backslashes and to HTML entities.
var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`)

func dotText(lines ...string) string {
	return `"` + dotEscaper.Replace(strings.Join(lines, "\n")) + `"`
}
