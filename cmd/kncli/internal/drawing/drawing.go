// Package drawing draws directed graphs without cycles: as DOT for Graphviz, and as SVG with a layout of its own.
// Text may hold any bytes. It is escaped, and cut if it is long.
package drawing

import "github.com/kn/kn/internal/core/printable"

// A Diagram is boxes and the arrows between them.
type Diagram struct {
	Title string
	Boxes []Box
	Edges []Edge
}

// An Edge joins two boxes by their positions. From is less than To.
type Edge struct{ From, To int }

// A Box is one node.
type Box struct {
	Title string
	Lines []string
	// Tip holds lines to show under the pointer.
	Tip   []string
	Style Style
	// Parts are drawn within the box.
	Parts []Diagram
}

// A Style is the kind of a box, which gives its colours.
type Style uint8

// The styles.
const (
	Plain Style = iota
	Port
	Heavy
	Reducing
	Moving
	Control
	Faulty
)

var colours = [...]struct{ fill, stroke string }{
	Plain: {"#fff6dd", "#c9a23f"}, Port: {"#e0f3e0", "#4f9a55"}, Heavy: {"#dbe9fb", "#4878b8"},
	Reducing: {"#ece2f7", "#8660b0"}, Moving: {"#f2f2f2", "#999999"}, Control: {"#e2f4f4", "#3b9396"},
	Faulty: {"#fdd9d7", "#c8372d"},
}

const (
	edgeColour = "#667085"
	// The most characters in a line of a box and of a tip, and the most lines in either.
	maxLine, maxTipLine = 44, 400
	maxLines            = 8
	maxTipLines         = 40
)

// shorten cuts out the middle, since names tend to differ at their ends.
func shorten(text string, limit int) string {
	runes := []rune(printable.Line(text))
	if len(runes) <= limit {
		return string(runes)
	}
	head := limit / 2
	return string(runes[:head]) + "…" + string(runes[len(runes)-(limit-head-1):])
}

func shortenAll(lines []string, limit, most int) []string {
	var short []string
	for i, line := range lines {
		if i == most-1 && len(lines) > most {
			return append(short, "…")
		}
		short = append(short, shorten(line, limit))
	}
	return short
}

// text returns the lines of a box, the title first.
func (b Box) text() []string {
	return append([]string{shorten(b.Title, maxLine)}, shortenAll(b.Lines, maxLine, maxLines)...)
}

func (b Box) tip() []string { return shortenAll(b.Tip, maxTipLine, maxTipLines) }
