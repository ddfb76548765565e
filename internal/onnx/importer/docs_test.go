package importer_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/kn/kn/internal/onnx/importer"
)

//go:generate go test -count=1 -run TestRegistryIsCurrent -update
//go:generate go test -count=1 -run TestManualIsCurrent -update

var update = flag.Bool("update", false, "write docs/operators.md, and the list that it is made from")

func TestManualIsCurrent(t *testing.T) {
	const path = "../../../docs/operators.md"
	type failure struct{ Cases, Reason string }
	page := struct {
		Newest, Operators, NodeCases, Passed, ExportedCases int
		Opsets                                              [][2]string
		Failures                                            []failure
		ORTVersion                                          string
		Lacking                                             map[string]string
	}{Newest: importer.NewestOpset, NodeCases: nodeCases, Passed: nodeCases, ExportedCases: exportedCases}
	page.ORTVersion, page.Lacking = lackingOperators(t)
	for _, known := range knownFailures(t) {
		page.Passed -= len(known.cases)
		page.Failures = append(page.Failures, failure{"`" + strings.Join(known.cases, "`, `") + "`", known.reason})
	}
	byOpsets := map[[2]int][]string{}
	for name, opsets := range importer.Opsets() {
		byOpsets[opsets], page.Operators = append(byOpsets[opsets], name), page.Operators+1
	}
	inOrder := func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }
	for _, opsets := range slices.SortedFunc(maps.Keys(byOpsets), inOrder) {
		names := strings.Join(slices.Sorted(slices.Values(byOpsets[opsets])), ", ")
		page.Opsets = append(page.Opsets, [2]string{fmt.Sprintf("%d to %d", opsets[0], opsets[1]), names})
	}
	var text strings.Builder
	if err := must(template.ParseFiles("testdata/operators.md.tmpl"))(t).Execute(&text, page); err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(path, []byte(text.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if string(must(os.ReadFile(path))(t)) != text.String() {
		t.Error("docs/operators.md is out of date: run go generate ./internal/onnx/...")
	}
}
