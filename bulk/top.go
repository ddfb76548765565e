package bulk

import (
	"context"
	"fmt"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/bulk/internal/table"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/feed"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// A ranking replaces an output with its best classes.
type ranking struct {
	output        string
	classes, best int
	labels        []string
	// ports are for the classes' positions, their scores and, if there are any, their labels.
	ports []kn.Port
}

// classesOf returns how many classes an output scores for each row, or 0 if it is not one list of scores.
func classesOf(port kn.Port) int {
	dims, isFixed := port.Shape[1:].Ints()
	if dims = slices.DeleteFunc(dims, func(n int) bool { return n == 1 }); !isFixed || len(dims) != 1 || port.DType == dtype.String {
		return 0
	}
	return dims[0]
}

// keepBest ranks the outputs that hold scores, or only those that fit the labels if they are given.
func (m *model) keepBest(k int, labels []string) error {
	var rankings []ranking
	var ports []kn.Port
	taken := namesOf(m.outputs)
	for _, port := range m.outputs {
		r := ranking{output: port.Name, classes: classesOf(port), labels: labels}
		if r.classes == 0 || labels != nil && len(labels) != r.classes {
			ports = append(ports, port)
			continue
		}
		if r.best = min(k, r.classes); labels == nil && len(port.Labels) == r.classes {
			r.labels = port.Labels
		}
		add := func(suffix string, t dtype.Type) {
			taken = append(taken, freeName(port.Name+suffix, taken))
			r.ports = append(r.ports, kn.Port{Name: taken[len(taken)-1], DType: t, Shape: shape.Shape{rowsAxis, shape.Fixed(r.best)}})
		}
		add("_classes", dtype.I64)
		if add("_scores", port.DType); r.labels != nil {
			add("_labels", dtype.String)
		}
		rankings, ports = append(rankings, r), append(ports, r.ports...)
	}
	if rankings == nil && labels != nil {
		return fmt.Errorf("there are %d labels, but no output scores as many classes: they are %v", len(labels), m.outputs)
	} else if rankings == nil {
		return fmt.Errorf("no output scores a fixed number of classes, to take the best of: they are %v", m.outputs)
	}
	run := m.run
	m.outputs, m.run = ports, func(ctx context.Context, inputs kn.Tensors) (kn.Tensors, error) {
		outputs, err := run(ctx, inputs)
		for i := 0; i < len(rankings) && err == nil; i++ {
			err = rankings[i].apply(outputs)
		}
		return outputs, err
	}
	return nil
}

func (r ranking) apply(outputs kn.Tensors) error {
	all, err := tensor.Data[float64](outputs[r.output].Cast(dtype.F64))
	if err != nil {
		return err
	}
	var classes []int
	var scores []float64
	for row := range slices.Chunk(all, r.classes) {
		best := feed.Best(row, r.best)
		classes, scores = append(classes, best...), append(scores, table.Pick(row, best)...)
	}
	positions := make([]int64, len(classes))
	for i, class := range classes {
		positions[i] = int64(class)
	}
	rows := len(all) / r.classes
	outputs[r.ports[0].Name] = tensor.Of(positions, rows, r.best)
	outputs[r.ports[1].Name] = tensor.Of(scores, rows, r.best).Cast(r.ports[1].DType)
	if r.labels != nil {
		outputs[r.ports[2].Name] = tensor.OfStrings(table.Pick(r.labels, classes), rows, r.best)
	}
	return nil
}
