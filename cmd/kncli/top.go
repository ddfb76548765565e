package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/core/printable"
	"github.com/kn/kn/internal/feed"
	"github.com/kn/kn/tensor"
)

const usualTop = 5

// topFlags say how to show a classifier's scores.
type topFlags struct {
	count      int
	labelsFile string
	labels     []string
}

func (f *topFlags) addTo(command *cobra.Command) {
	command.Flags().IntVar(&f.count, "top", 0, fmt.Sprintf("print the `K` best classes (%d with --labels)", usualTop))
	command.Flags().StringVar(&f.labelsFile, "labels", "", "name the classes from `FILE`, which has a line for each")
	completeWith(command, "top", cobra.NoFileCompletions)
}

func (f *topFlags) check(command *cobra.Command) error {
	given := command.Flags().Changed
	switch {
	case given("labels") && f.labelsFile == "":
		return errors.New("--labels is empty")
	case given("top") && f.count < 1:
		return fmt.Errorf("--top is %d, but must be at least 1", f.count)
	case given("labels") && !given("top"):
		f.count = usualTop
	}
	return nil
}

func (f *topFlags) readLabels(command *cobra.Command) (err error) {
	if f.labelsFile != "" {
		if f.labels, err = feed.ReadLabels(f.labelsFile, boundsOf(command)); err != nil {
			return fmt.Errorf("--labels: %w", err)
		}
	}
	return nil
}

// ranks reports whether an output holds the scores that were asked for.
func (f *topFlags) ranks(output *tensor.Tensor) bool {
	if output.DType() == dtype.String {
		return false
	}
	if f.labels != nil {
		return feed.Classes(output) == len(f.labels)
	}
	return f.count > 0 && feed.Classes(output) > 1
}

// checkFit returns an error if scores were asked for, but no output holds them.
func (f *topFlags) checkFit(names []string, outputs kn.Tensors) error {
	var counts []string
	for _, name := range names {
		if f.count == 0 || f.ranks(outputs[name]) {
			return nil
		}
		counts = append(counts, fmt.Sprintf("output %q (%s) scores %d",
			name, describe(outputs[name]), feed.Classes(outputs[name])))
	}
	if f.labels != nil {
		return fmt.Errorf("%s names %d classes, not counting empty lines, but %s",
			f.labelsFile, len(f.labels), strings.Join(counts, " and "))
	}
	return fmt.Errorf("--top needs several classes, but %s", strings.Join(counts, " and "))
}

// print shows the best classes of the outputs that hold scores, and the first values of the others.
func (f *topFlags) print(stdout io.Writer, ports []kn.Port, outputs kn.Tensors) error {
	for _, port := range ports {
		name, output, labels := port.Name, outputs[port.Name], f.labels
		if labels == nil {
			labels = port.Labels
		}
		if !f.ranks(output) {
			fmt.Fprintf(stdout, "%s: %v\n", printable.Text(name), output)
			continue
		}
		fmt.Fprintf(stdout, "%s: %s\n", printable.Text(name), describe(output))
		if err := feed.PrintRanking(stdout, output, f.count, labels); err != nil {
			return err
		}
	}
	return nil
}
