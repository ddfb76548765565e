package drawing

import (
	"math"

	"github.com/kn/kn/internal/core/printable"
)

// Lengths are in pixels. The font is monospaced, so that text can be measured without it.
const (
	fontSize   = 12.0
	cellWidth  = 0.61 * fontSize
	lineHeight = 15.0
	padding    = 8.0
	// The room between layers grows from the least to the most with how far its edges go sideways.
	leastLayerGap, mostLayerGap = 24.0, 90.0
)

type size struct{ width, height float64 }

type rectangle struct {
	x, y float64
	size
}

// A figure is a diagram that has been laid out.
type figure struct {
	Diagram
	size
	*layering
	shapes []shape
	// The top and the bottom of each layer.
	tops, bottoms []float64
}

// A shape is a box that has been laid out.
type shape struct {
	rectangle
	text  []string
	parts []*figure
}

func textWidth(lines ...string) float64 {
	widest := 0
	for _, line := range lines {
		cells := 0
		for _, r := range line {
			cells += printable.Cells(r)
		}
		widest = max(widest, cells)
	}
	return float64(widest) * cellWidth
}

// framed returns the size of a figure with a title above it and a margin around it.
func (f *figure) framed(title string) size {
	return size{max(f.width, textWidth(title)) + 4*padding, f.height + lineHeight + 4*padding}
}

func (f *figure) partTitle() string { return shorten(f.Title, maxLine) }

func newShape(b Box) shape {
	s := shape{text: b.text()}
	var parts size
	for _, part := range b.Parts {
		f := layOut(part)
		frame := f.framed(f.partTitle())
		s.parts, parts = append(s.parts, f), size{parts.width + frame.width + padding, max(parts.height, frame.height+padding)}
	}
	s.size = size{max(textWidth(s.text...)+2*padding, parts.width+padding), s.textHeight() + parts.height}
	return s
}

func (s shape) textHeight() float64 { return float64(len(s.text))*lineHeight + padding }

func layOut(d Diagram) *figure {
	f := &figure{Diagram: d}
	if len(d.Boxes) == 0 {
		return f
	}
	var widths []float64
	for i, b := range d.Boxes {
		f.shapes = append(f.shapes, newShape(b))
		widths = append(widths, f.shapes[i].width)
	}
	f.layering = newLayering(widths, d.Edges)
	f.width = f.spread()
	for i, layer := range f.layers {
		var height, sideways float64
		for _, v := range layer {
			if v < f.boxes {
				height = max(height, f.shapes[v].height)
			}
			for _, upper := range f.vertices[v].above {
				sideways = max(sideways, math.Abs(f.vertices[upper].x-f.vertices[v].x))
			}
		}
		if i > 0 {
			f.height += min(leastLayerGap+sideways/12, mostLayerGap)
		}
		for _, v := range layer {
			if v < f.boxes {
				f.shapes[v].x, f.shapes[v].y = f.vertices[v].x-widths[v]/2, f.height
			}
		}
		f.tops, f.bottoms = append(f.tops, f.height), append(f.bottoms, f.height+height)
		f.height += height
	}
	return f
}
