package drawing

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn/internal/testing/needs"
)

// randomDiagram links each box to two of the reach boxes before it, or to fewer.
func randomDiagram(random *rand.Rand, boxes, reach int) (d Diagram) {
	for i := range boxes {
		d.Boxes = append(d.Boxes, Box{Title: strings.Repeat("x", 1+random.IntN(30)), Lines: make([]string, random.IntN(4))})
		for range min(i, random.IntN(3)) {
			if e := (Edge{i - 1 - random.IntN(min(i, reach)), i}); !slices.Contains(d.Edges[max(len(d.Edges)-1, 0):], e) {
				d.Edges = append(d.Edges, e)
			}
		}
	}
	return d
}

func TestNothingOverlapsAndEdgesGoDown(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		f := layOut(randomDiagram(random, 1+random.IntN(60), 1+random.IntN(20)))
		for i, s := range f.shapes {
			if s.x < -0.01 || s.x+s.width > f.width+0.01 || s.y < 0 || s.y+s.height > f.height {
				t.Fatalf("box %d is at %v, outside %v, with %v", i, s.rectangle, f.size, f.Edges)
			}
			for j, r := range f.shapes[:i] {
				if s.x < r.x+r.width && r.x < s.x+s.width && s.y < r.y+r.height && r.y < s.y+s.height {
					t.Fatalf("boxes %d and %d overlap, with %v", i, j, f.Edges)
				}
			}
			for _, point := range f.vertices[f.boxes:] {
				if point.layer == f.vertices[i].layer && s.x <= point.x && point.x <= s.x+s.width {
					t.Fatalf("a track runs through box %d, with %v", i, f.Edges)
				}
			}
		}
		for _, e := range f.Edges {
			last, _ := f.before(e)
			for f.vertices[last].layer > f.vertices[e.From].layer {
				last = f.vertices[last].above[0]
			}
			if from := f.shapes[e.From]; last != e.From || from.y+from.height >= f.shapes[e.To].y {
				t.Fatalf("edge %v starts elsewhere or goes up, with %v", e, f.Edges)
			}
		}
	}
}

func TestAResidualTrunkIsStraight(t *testing.T) {
	d := Diagram{Boxes: make([]Box, 13)}
	for i := range 12 {
		if d.Edges = append(d.Edges, Edge{i, i + 1}); i%4 == 0 {
			d.Edges = append(d.Edges, Edge{i, i + 3})
		}
	}
	f := layOut(d)
	for i, s := range f.shapes {
		if s.x != f.shapes[0].x {
			t.Errorf("box %d is at %g, and the first at %g", i, s.x, f.shapes[0].x)
		}
	}
	if crossings := f.crossings(); crossings != 0 {
		t.Errorf("there are %d crossings", crossings)
	}
}

// Every value lives through the whole chain, which would take a million points of tracks.
func TestTracksAreBoundedAndNoArrowIsLost(t *testing.T) {
	const half = 1000
	d := Diagram{Boxes: make([]Box, 2*half)}
	for i := 1; i < 2*half; i++ {
		if d.Edges = append(d.Edges, Edge{i - 1, i}); i > half {
			d.Edges = append(d.Edges, Edge{2*half - 1 - i, i})
		}
	}
	f := layOut(d)
	var svg strings.Builder
	f.drawEdges(&svg)
	if arrows := strings.Count(svg.String(), "h6z"); arrows != len(d.Edges) || len(f.vertices) > maxVertices(2*half) {
		t.Errorf("%d edges have %d arrows and %d vertices", len(d.Edges), arrows, len(f.vertices))
	}
}

// awkward gives each text as it must be shown.
var awkward = map[string]string{
	`</text><script>alert(1)</script>`: `</text><script>alert(1)</script>`,
	`"]; evil -> n0 [label="`:          `"]; evil -> n0 [label="`,
	`&amp; &#60; ]]> <!-- \N \l \`:     `&amp; &#60; ]]> <!-- \N \l \`,
	"\x00\x1b[2J\n\xff\uffff\u202e":    `\x00\x1b[2J\n\xff\uffff\u202e`,
	"層/größe":                          "層/größe",
	strings.Repeat("ab", 50_000) + "z": strings.Repeat("ab", 11) + "…" + strings.Repeat("ab", 10) + "z",
}

func awkwardDiagram(text string) Diagram {
	box := Box{Title: text, Lines: []string{text}, Tip: []string{text}}
	outer := box
	outer.Parts = []Diagram{{Title: text, Boxes: []Box{box}}, {}}
	return Diagram{Title: "title", Boxes: []Box{box, outer}, Edges: []Edge{{0, 1}}}
}

// checkTexts parses an SVG picture of an awkwardDiagram.
func checkTexts(t *testing.T, svg []byte, want string) {
	t.Helper()
	found, within := 0, ""
	for decoder := xml.NewDecoder(bytes.NewReader(svg)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			t.Fatalf("%v in\n%s", err, svg)
		}
		switch token := token.(type) {
		case xml.StartElement:
			if within = token.Name.Local; !slices.Contains(strings.Fields("svg g a title rect text path polygon"), within) {
				t.Errorf("there is an element %q", within)
			}
		case xml.EndElement:
			within = ""
		case xml.CharData:
			if text := string(token); within == "text" && text == want {
				found++
			} else if within == "text" && text != "title" {
				t.Errorf("got the text %q, want %q", text, want)
			}
		}
	}
	if found != 7 {
		t.Errorf("%q is there %d times, not 7", want, found)
	}
}

func TestTextStaysTextInSVG(t *testing.T) {
	for text, want := range awkward {
		var svg bytes.Buffer
		if err := awkwardDiagram(text).WriteSVG(&svg); err != nil {
			t.Fatal(err)
		}
		checkTexts(t, svg.Bytes(), want)
	}
}

func TestTextStaysTextInDOT(t *testing.T) {
	if _, err := exec.LookPath("dot"); err != nil {
		needs.Missing(t, "Graphviz", "install the package graphviz")
	}
	for text, want := range awkward {
		var source, complaints bytes.Buffer
		if err := awkwardDiagram(text).WriteDOT(&source); err != nil {
			t.Fatal(err)
		}
		dot := exec.CommandContext(t.Context(), "dot", "-Tsvg")
		dot.Stdin, dot.Stderr = &source, &complaints
		svg, err := dot.Output()
		if err != nil {
			t.Fatalf("%v: %s", err, &complaints)
		}
		checkTexts(t, svg, want)
	}
}

func BenchmarkSVG(b *testing.B) {
	for _, boxes := range []int{2_000, 20_000} {
		b.Run(fmt.Sprint(boxes), func(b *testing.B) {
			d := randomDiagram(rand.New(rand.NewPCG(1, 2)), boxes, 20)
			for b.Loop() {
				if err := d.WriteSVG(io.Discard); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
