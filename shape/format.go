package shape

import (
	"strconv"
	"strings"
)

// String returns a formula such as "2*batch+1". Deeply nested parts are left out, as "...".
func (s Size) String() string {
	const maxDepth = 4
	return s.format(maxDepth)
}

func (s Size) format(depth int) string {
	if n, fixed := s.Int(); fixed {
		return strconv.Itoa(n)
	}
	var text strings.Builder
	for i, t := range s.expand() {
		if t.coefficient < 0 {
			text.WriteByte('-')
		} else if i > 0 {
			text.WriteByte('+')
		}
		var parts []string
		if c := max(t.coefficient, -t.coefficient); c != 1 || len(t.factors) == 0 {
			parts = append(parts, strconv.Itoa(c))
		}
		for _, f := range t.factors {
			parts = append(parts, f.Value().format(depth))
		}
		text.WriteString(strings.Join(parts, "*"))
	}
	return text.String()
}

var atomNames = [...]string{
	quotient: "div", minimum: "min", maximum: "max", broadcast: "broadcast", product: "mul", addition: "add",
}

func (a atom) format(depth int) string {
	switch {
	case a.kind == symbol:
		return a.name
	case depth == 0:
		return "..."
	case a.kind == scaled:
		return "scale(" + a.a.format(depth-1) + "," + strconv.FormatFloat(float64(factorIn(a.b)), 'g', -1, 32) + ")"
	}
	return atomNames[a.kind] + "(" + a.a.format(depth-1) + "," + a.b.format(depth-1) + ")"
}
