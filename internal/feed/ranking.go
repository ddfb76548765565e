package feed

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/kn/kn/internal/core/array"
	"github.com/kn/kn/internal/core/printable"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
)

// classAxis is the last axis, but for those of size 1 that pooling leaves, as in [batch,1000,1,1].
// The first of several axes is a batch, and never the classes.
func classAxis(dims []int) int {
	axis := len(dims) - 1
	for axis > 1 && dims[axis] == 1 {
		axis--
	}
	return axis
}

// Classes returns how many classes a tensor scores in each of its rows.
func Classes(scores *tensor.Tensor) int {
	dims := scores.Dims()
	if len(dims) == 0 {
		return 1
	}
	return dims[classAxis(dims)]
}

// Best returns the positions of the k highest scores. Of equal scores the first wins. NaN comes last.
func Best(scores []float64, k int) []int {
	order := array.Axes(len(scores))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	return order[:min(k, len(order))]
}

// PrintRanking writes the position and score of the best k classes in each row, with their labels if there is one for each.
func PrintRanking(w io.Writer, scores *tensor.Tensor, k int, labels []string) error {
	all, err := (*array.Handle)(scores).Unwrap()
	if err != nil {
		return err
	}
	values, err := array.Values[float64](all)
	if err != nil {
		return err
	}
	classes, buffered := Classes(scores), bufio.NewWriter(w)
	outer := all.Dims[:max(classAxis(all.Dims), 0)]
	for start, index := 0, make([]int, len(outer)); start < len(values); start += classes {
		if len(values) > classes {
			fmt.Fprintf(buffered, "row %v\n", shape.FromInts(index))
		}
		table := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
		for _, class := range Best(values[start:start+classes], k) {
			cells := []string{"", fmt.Sprint(class), all.At(start + class).String()}
			if len(labels) == classes {
				cells = append(cells, shown(labels[class]))
			}
			fmt.Fprintln(table, strings.Join(cells, "\t"))
		}
		if err := table.Flush(); err != nil {
			return err
		}
		array.Next(index, outer)
	}
	return buffered.Flush()
}

// shown escapes only a label that could drive the terminal: others may need joiners and special spaces to be read.
func shown(label string) string {
	if label = strings.ReplaceAll(label, "\t", " "); strings.ContainsFunc(label, unicode.IsControl) {
		return printable.Line(label)
	}
	return label
}
