package inspect

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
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
	list("inputs", len(s.Inputs), portLines(s.Inputs))
	list("outputs", len(s.Outputs), portLines(s.Outputs))
	list("operators", s.Nodes, s.operatorLines())
	for _, row := range s.figures() {
		fmt.Fprintf(out, "%-11s %s\n", row[0], printable.Line(row[1]))
	}
	if unsupported := slices.Concat(s.UnsupportedOperators, s.Unsupported); len(unsupported) > 0 {
		list("unsupported", len(unsupported), s.onceEach(unsupported))
	} else if s.Supported {
		fmt.Fprintln(out, "unsupported nothing")
	}
	if len(s.Errors) > 0 {
		list("errors", len(s.Errors), s.onceEach(s.Errors))
	}
	return out.Flush()
}

func (p Port) String() string { return value{p.Name, p.typeText()}.String() }

// grouped returns the items that have the same key, in the order of their first ones.
func grouped[T any](items []T, keyOf func(T) string) (groups [][]T) {
	places := map[string]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, seen := places[key]; !seen {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], item)
	}
	return groups
}

var digits = regexp.MustCompile(`\d+`)

// portLines folds ports of one type whose names differ only in numbers, such as the cache of each layer.
func portLines(ports []Port) (lines []string) {
	const leastFolded = 4
	kindOf := func(p Port) string { return digits.ReplaceAllString(p.Name, "\x00") + p.typeText() }
	counts := map[string]int{}
	for _, p := range ports {
		counts[kindOf(p)]++
	}
	keyOf := func(p Port) string {
		if counts[kindOf(p)] < leastFolded {
			return p.Name // so that it keeps its place
		}
		return kindOf(p)
	}
	for _, group := range grouped(ports, keyOf) {
		if first, last := group[0], group[len(group)-1]; len(group) >= leastFolded {
			lines = append(lines, fmt.Sprintf("%s ... %v (%d like these)", printable.Text(first.Name), last, len(group)))
		} else {
			lines = append(lines, texts(group)...)
		}
	}
	return lines
}

// onceEach keeps the first message of each cause.
func (s *Summary) onceEach(messages []string) (lines []string) {
	for _, group := range grouped(messages, func(message string) string { return cmp.Or(s.causes[message], message) }) {
		if lines = append(lines, group[0]); len(group) > 1 {
			lines[len(lines)-1] += fmt.Sprintf(" (and %d more like it)", len(group)-1)
		}
	}
	return lines
}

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
		{"parameters", fmt.Sprintf("%s in %s", humanize.Comma(int64(s.UnpackedParameters)), humanize.IBytes(uint64(s.ParameterBytes)))},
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
