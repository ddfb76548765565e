package drawing

import (
	"bufio"
	"cmp"
	"fmt"
	"html"
	"io"
	"math"
	"slices"
	"strings"
)

// WriteSVG lays d out from top to bottom, and writes the picture.
func (d Diagram) WriteSVG(w io.Writer) error {
	out, f, title := bufio.NewWriter(w), layOut(d), shorten(d.Title, 2*maxLine)
	whole := f.framed(title)
	fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%.0f" viewBox="0 0 %.0[1]f %.0[2]f"`+
		` font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="%g" text-anchor="middle">`+"\n",
		whole.width, whole.height, fontSize)
	f.drawFramed(out, rectangle{size: whole}, title, "none")
	fmt.Fprintln(out, "</svg>")
	return out.Flush()
}

func drawRectangle(out io.Writer, r rectangle, radius float64, fill, stroke string) {
	fmt.Fprintf(out, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" rx="%g" fill="%s" stroke="%s"/>`,
		r.x, r.y, r.width, r.height, radius, fill, stroke)
}

// drawText writes lines under a point. The first is bold.
func drawText(out io.Writer, x, y float64, lines ...string) {
	style := `font-weight="bold"`
	for i, line := range lines {
		fmt.Fprintf(out, `<text x="%.1f" y="%.1f" %s>%s</text>`, x, y+float64(i)*lineHeight+fontSize-1, style,
			html.EscapeString(line))
		style = `fill="#344054"`
	}
}

func (f *figure) drawFramed(out io.Writer, frame rectangle, title, stroke string) {
	drawRectangle(out, frame, 0, "white", stroke)
	drawText(out, frame.x+frame.width/2, frame.y+padding, title)
	fmt.Fprintf(out, "\n"+`<g transform="translate(%.1f %.1f)">`+"\n",
		frame.x+(frame.width-f.width)/2, frame.y+lineHeight+2*padding)
	f.drawEdges(out)
	for i, s := range f.shapes {
		s.draw(out, f.Boxes[i])
	}
	fmt.Fprintln(out, "</g>")
}

func (s shape) draw(out io.Writer, b Box) {
	colour, radius := colours[b.Style], 4.0
	if b.Style == Port {
		radius = 14
	}
	fmt.Fprintf(out, "<g><title>%s</title>", html.EscapeString(strings.Join(b.tip(), "\n")))
	drawRectangle(out, s.rectangle, radius, colour.fill, colour.stroke)
	drawText(out, s.x+s.width/2, s.y+padding/2, s.text...)
	fmt.Fprintln(out, "</g>")
	x := s.x + s.width/2 + padding/2
	for _, part := range s.parts {
		x -= (part.framed(part.partTitle()).width + padding) / 2
	}
	for _, part := range s.parts {
		frame := rectangle{x, s.y + s.textHeight(), part.framed(part.partTitle())}
		part.drawFramed(out, frame, part.partTitle(), colour.stroke)
		x += frame.width + padding
	}
}

const arrowLength = 6.0

// A pen draws downwards. It goes sideways only between layers, where there are no boxes.
type pen struct {
	io.Writer
	x float64
}

// leave starts a path at the point where a vertex leaves its layer.
func (f *figure) leave(out io.Writer, v int) pen {
	y := f.bottoms[f.vertices[v].layer]
	if v < f.boxes {
		y = f.shapes[v].y + f.shapes[v].height
	}
	fmt.Fprintf(out, `<path d="M%.1f %.1f`, f.vertices[v].x, y)
	return pen{out, f.vertices[v].x}
}

// swerve goes down to one height, and then in a curve to a point.
func (p *pen) swerve(from, x, y float64) {
	fmt.Fprintf(p, "V%.1fC%.1f %.1f %.1f %.1[3]f %.1[4]f %.1f", from, p.x, (from+y)/2, x, y)
	p.x = x
}

func (f *figure) drawEdges(out io.Writer) {
	if len(f.Edges) == 0 {
		return
	}
	fmt.Fprintf(out, `<g fill="none" stroke="%s">`+"\n", edgeColour)
	starts := make([][]int, f.boxes) // for each box, the vertices from which its edges make their last steps
	for _, e := range f.Edges {
		last, ok := f.before(e)
		if !ok {
			last = e.From
		}
		starts[e.To] = append(starts[e.To], last)
	}
	for box, s := range f.shapes {
		f.drawTrack(out, box)
		slices.SortFunc(starts[box], func(a, b int) int { return cmp.Compare(f.vertices[a].x, f.vertices[b].x) })
		for i, x := range f.arrivals(box, starts[box]) {
			p := f.leave(out, starts[box][i])
			p.swerve(f.bottoms[f.vertices[starts[box][i]].layer], x, s.y-arrowLength)
			fmt.Fprintf(out, `"/><path d="M%.1f %.1fl-3 -%g h6z" fill="%s" stroke="none"/>`+"\n", x, s.y, arrowLength, edgeColour)
		}
	}
	fmt.Fprintln(out, "</g>")
}

// arrivals spaces the arrows along the top of a box, so that one which comes straight down stays straight.
func (f *figure) arrivals(box int, starts []int) []float64 {
	centre, reach := f.vertices[box].x, f.shapes[box].width/2-padding
	middle := float64(len(starts)-1) / 2
	if i := slices.IndexFunc(starts, func(v int) bool { return math.Abs(f.vertices[v].x-centre) < 1 }); i >= 0 {
		middle = float64(i)
	}
	step := min(3*padding, reach/max(middle, float64(len(starts)-1)-middle, 1))
	xs := make([]float64, len(starts))
	for i := range xs {
		xs[i] = centre + (float64(i)-middle)*step
	}
	return xs
}

func (f *figure) drawTrack(out io.Writer, box int) {
	v := f.tracks[box]
	if v == 0 {
		return
	}
	p := f.leave(out, box)
	for ; ; v++ {
		point := f.vertices[v]
		if point.x != p.x {
			p.swerve(f.bottoms[point.layer-1], point.x, f.tops[point.layer])
		}
		if !slices.Contains(point.below, v+1) {
			fmt.Fprintf(out, `V%.1f"/>`+"\n", f.bottoms[point.layer])
			return
		}
	}
}
