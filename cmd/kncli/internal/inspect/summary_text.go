package inspect

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/dustin/go-humanize"

	"github.com/kn/kn/internal/core/printable"
)

// WriteJSON writes one object. It also escapes the characters that JSON allows but a terminal acts on.
func (s *Summary) WriteJSON(w io.Writer) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	for _, r := range string(text) {
		if strconv.IsPrint(r) {
			fmt.Fprintf(out, "%c", r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	fmt.Fprintln(out)
	return out.Flush()
}

// WriteText writes the summary for people.
func (s *Summary) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	list := func(title string, count int, lines []string) {
		fmt.Fprintf(out, "%s (%d)\n", title, count)
		for _, line := range lines {
			fmt.Fprintf(out, "  %s\n", printable.Line(line))
		}
	}
	list("inputs", len(s.Inputs), texts(s.Inputs))
	list("outputs", len(s.Outputs), texts(s.Outputs))
	list("operators", s.Nodes, s.operatorLines())
	for _, row := range s.figures() {
		fmt.Fprintf(out, "%-11s %s\n", row[0], printable.Line(row[1]))
	}
	if unsupported := slices.Concat(s.UnsupportedOperators, s.Unsupported); len(unsupported) > 0 {
		list("unsupported", len(unsupported), unsupported)
	} else if s.Supported {
		fmt.Fprintln(out, "unsupported nothing")
	}
	if len(s.Errors) > 0 {
		list("errors", len(s.Errors), s.Errors)
	}
	return out.Flush()
}

func (p Port) String() string { return value{p.Name, p.typeText()}.String() }

func (s *Summary) operatorLines() (lines []string) {
	names := slices.SortedFunc(maps.Keys(s.Operators), func(a, b string) int {
		return cmp.Or(s.Operators[b]-s.Operators[a], strings.Compare(a, b))
	})
	for _, name := range names {
		width := len(strconv.Itoa(s.Operators[names[0]]))
		lines = append(lines, fmt.Sprintf("%*d %s", width, s.Operators[name], printable.Text(name)))
	}
	return lines
}

func (s *Summary) figures() [][2]string {
	var opsets []string
	for _, domain := range slices.Sorted(maps.Keys(s.Opsets)) {
		opsets = append(opsets, fmt.Sprint(domain, " ", s.Opsets[domain]))
	}
	rows := [][2]string{
		{"opset", fmt.Sprintf("%s (IR version %d)", strings.Join(opsets, ", "), s.IRVersion)},
		{"parameters", fmt.Sprintf("%s in %s", humanize.Comma(int64(s.Parameters)), humanize.IBytes(uint64(s.ParameterBytes)))},
	}
	if s.DependsOnInputs {
		rows = append(rows, [2]string{"graph", "depends on the inputs, and so do the outputs' shapes and the figures below"})
	}
	if s.Kernels == nil {
		return rows
	}
	if s.given != "" {
		rows = append(rows, [2]string{"sizes", s.given})
	}
	if s.assumptions != "" {
		rows = append(rows, [2]string{"assumed", s.assumptions + " (--dim and -i give others)"})
	}
	open := ""
	if s.DependsOnData {
		open = " (without the part that data decides)"
	}
	return append(rows,
		[2]string{"kernels", strconv.Itoa(*s.Kernels)},
		[2]string{"operations", humanize.Commaf(*s.Operations) + open},
		[2]string{"arena", humanize.IBytes(uint64(*s.ArenaBytes)) + open})
}
