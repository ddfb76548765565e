package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/kn/kn/internal/verify/measure"
)

// A table prints Markdown, a row as soon as it is known.
type table struct {
	w                     io.Writer
	titles                []string
	footprint             bool
	threads               int
	names                 []string
	ratios, fastestRatios []float64
}

const nameWidth, figureWidth = 20, 9

func newTable(w io.Writer, s settings, ortVersion string) *table {
	fmt.Fprintf(w, "ONNX Runtime %s and %s on %s/%s; threads: %d; data set: %d; median times\n\n",
		ortVersion, runtime.Version(), runtime.GOOS, runtime.GOARCH, s.threads, s.dataSet)
	t := &table{w: w, footprint: s.footprint, threads: s.threads, titles: []string{"kn", "ORT", "ORT/kn", "of minima", "of peak", "kn allocs"}}
	if t.footprint {
		t.titles = append(t.titles, "kn load", "ORT load", "kn MB", "ORT MB")
	}
	t.row("case", t.titles...)
	rule := strings.Repeat("-", figureWidth-1) + ":"
	t.row(strings.Repeat("-", nameWidth), slices.Repeat([]string{rule}, len(t.titles))...)
	return t
}

func (t *table) row(name string, figures ...string) {
	line := fmt.Sprintf("| %-*s |", nameWidth, name)
	for _, figure := range append(figures, make([]string, len(t.titles)-len(figures))...) {
		line += fmt.Sprintf(" %*s |", figureWidth, figure)
	}
	fmt.Fprintln(t.w, line)
}

func (t *table) add(name string, r *result) {
	ours, theirs := &r.times[ofKN], &r.times[ofORT]
	ratio, fastestRatio := float64(theirs.Median())/float64(ours.Median()), float64(theirs.Min())/float64(ours.Min())
	t.ratios, t.fastestRatios = append(t.ratios, ratio), append(t.fastestRatios, fastestRatio)
	t.names = append(t.names, name)
	figures := []string{
		measure.Round(ours.Median()).String(), measure.Round(theirs.Median()).String(),
		formatRatio(ratio), formatRatio(fastestRatio), fmt.Sprintf("%.0f%%", 100*r.shareOfPeak(t.threads)), fmt.Sprint(r.allocations),
	}
	if t.footprint {
		for _, f := range r.footprints {
			figures = append(figures, measure.Round(f.Load).String())
		}
		for _, f := range r.footprints {
			figures = append(figures, fmt.Sprintf("%.0f", f.PeakMegabytes))
		}
	}
	t.row(name, figures...)
}

func (t *table) addFailure(name string) { t.row(name, "", "", "failed") }

func (t *table) finish() {
	if len(t.ratios) > 0 {
		t.row(fmt.Sprintf("geometric mean of %d", len(t.ratios)), "", "",
			formatRatio(geometricMean(t.ratios)), formatRatio(geometricMean(t.fastestRatios)))
	}
}

func formatRatio(ratio float64) string { return fmt.Sprintf("%.2f", ratio) }

func geometricMean(values []float64) float64 {
	sum := 0.0
	for _, v := range values {
		sum += math.Log(v)
	}
	return math.Exp(sum / float64(len(values)))
}
