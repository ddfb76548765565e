package bulk

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/kn/kn"
	"github.com/kn/kn/bulk/internal/fit"
	"github.com/kn/kn/bulk/internal/table"
	"github.com/kn/kn/bulk/internal/textio"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/feed"
	"github.com/kn/kn/internal/tabletext"
	"github.com/kn/kn/text"
)

// ErrColumns is in the error for a table in which the columns for the model's inputs cannot be found.
var ErrColumns = errors.New("the columns to feed the model must be named")

// A task is a job whose model is open.
type task struct {
	*Job
	model *model
	noted map[string]bool
}

func (j *Job) start() (*task, error) {
	m, err := j.openModel()
	return &task{j, m, map[string]bool{}}, err
}

func namesOf(ports []kn.Port) (names []string) {
	for _, port := range ports {
		names = append(names, port.Name)
	}
	return names
}

// fedNames are the columns that the model is fed, unless a table lacks them.
func (t *task) fedNames() []string {
	if len(t.Columns) > 0 {
		return t.Columns
	}
	return namesOf(t.model.inputs)
}

// matrixWidth is how many unnamed columns of numbers the model could take side by side, or 0.
func (t *task) matrixWidth() int {
	port := t.model.inputs[0]
	if len(t.Columns) > 0 || len(t.model.inputs) > 1 || port.DType == dtype.String {
		return 0
	}
	return fit.Width(port)
}

func (t *task) csvLayout() textio.CSVLayout {
	return textio.CSVLayout{Names: slices.Concat(t.fedNames(), t.Keep), Width: t.matrixWidth(), Hints: t.CSV}
}

// choose picks one column for each input, or any number for a sole input.
func (t *task) choose(columns []table.Column) (c table.Choice, err error) {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	if c.Kept, err = t.chooseKept(names); err != nil {
		return c, err
	}
	if c.Fed, err = tabletext.Positions(names, t.fedNames()); err != nil {
		if c.Fed, err = t.chooseUnnamed(columns, c.Kept, fmt.Errorf("it %w", err)); err != nil {
			return c, err
		}
	}
	for i := range c.Fed {
		c.TakesText = append(c.TakesText, t.model.inputs[min(i, len(t.model.inputs)-1)].DType == dtype.String)
	}
	return c, nil
}

func (t *task) chooseKept(names []string) (kept []int, err error) {
	if kept, err = tabletext.Positions(names, t.Keep); err != nil {
		return nil, fmt.Errorf("to keep it, the table %w", err)
	}
	for i := 0; t.Keep == nil && i < len(names); i++ {
		kept = append(kept, i)
	}
	seen := map[string]bool{}
	for _, name := range table.Pick(names, kept) {
		if seen[name] {
			return nil, fmt.Errorf("two of the columns to keep are named %q", name)
		}
		seen[name] = true
	}
	return kept, nil
}

// chooseUnnamed feeds a sole input of numbers that no column is named after, if there is only one way to.
func (t *task) chooseUnnamed(columns []table.Column, kept []int, notFound error) ([]int, error) {
	port := t.model.inputs[0]
	if len(t.Columns) > 0 || t.Text.Column != "" {
		return nil, notFound
	} else if kind, _ := text.KindOf(t.Model); kind != text.None {
		return nil, fmt.Errorf("%w; the model has a tokenizer, so %w", notFound, ErrColumns)
	} else if len(t.model.inputs) > 1 {
		return nil, notFound
	}
	var lists, all, others []int
	for i, column := range columns {
		// pandas gives these names to an index that has none.
		if i == 0 && column.Name == "Unnamed: 0" || strings.HasPrefix(column.Name, "__index_level_") {
			continue
		}
		if all = append(all, i); column.IsList {
			lists = append(lists, i)
		}
		if !slices.Contains(kept, i) {
			others = append(others, i)
		}
	}
	switch width := t.matrixWidth(); {
	case len(lists) == 1:
		return lists, nil
	case width > 0 && len(all) == width:
		return all, nil
	case width > 0 && len(others) == width:
		return others, nil
	}
	return nil, fmt.Errorf("%w; for the input %v, %w", notFound, port, ErrColumns)
}

// feedsAlike reports whether two tables agree on columns that go side by side, where only their order says which is which.
func feedsAlike(a, b []arrow.Field) bool {
	return len(a) == 1 || len(b) == 1 || slices.EqualFunc(fieldNames(a), fieldNames(b), strings.EqualFold)
}

// A layout is how the columns of one table go in and come out.
type layout struct {
	feeder *fit.Feeder
	fed    []arrow.Field
	// fields are those that are kept, and then the outputs.
	fields []arrow.Field
	kept   int
}

func (t *task) layOut(kept, fed []arrow.Field) (l *layout, err error) {
	l = &layout{fed: fed, fields: slices.Clone(kept), kept: len(kept)}
	if l.feeder, err = fit.New(t.model.inputs, fed, t.model.joins, feed.ImageOptions(t.Image), t.Limits); err != nil {
		return nil, err
	}
	if port := t.model.inputs[0]; len(t.Columns) == 0 && len(t.model.inputs) == 1 && fed[0].Name != "" &&
		(len(fed) > 1 || !strings.EqualFold(fed[0].Name, port.Name)) {
		t.noteOnce("the input %q takes %s", port.Name, tabletext.SomeOf(fieldNames(fed)))
	}
	if options := t.Image.given(); len(options) > 0 && !l.feeder.TakesImages() {
		return nil, errors.New("options for images are given, but it has none to feed the model")
	}
	for _, port := range t.model.outputs {
		field := fit.Field(port, t.Format == CSV)
		if field.Name = freeName(port.Name, fieldNames(l.fields)); field.Name != port.Name {
			t.noteOnce("a column is named %q already, so that output is %q", port.Name, field.Name)
		}
		l.fields = append(l.fields, field)
	}
	return l, nil
}

func (t *task) noteOnce(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !t.noted[note] {
		t.noted[note] = true
		t.note("%s", note)
	}
}

func fieldNames(fields []arrow.Field) (names []string) {
	for _, field := range fields {
		names = append(names, field.Name)
	}
	return names
}

// freeName ignores letter case, as Spark and SQL do.
func freeName(name string, taken []string) string {
	for slices.ContainsFunc(taken, func(other string) bool { return strings.EqualFold(other, name) }) {
		name += "_output"
	}
	return name
}
