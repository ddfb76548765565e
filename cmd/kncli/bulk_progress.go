package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kn/kn/bulk"
)

// A rowsBar shows on a terminal how far a job is.
type rowsBar struct {
	command *cobra.Command
	began   time.Time
	end     func()
}

func newRowsBar(command *cobra.Command, model string) *rowsBar {
	return &rowsBar{command: command, end: working(command, "loading %s, and looking at the inputs", model)}
}

func (b *rowsBar) show(p bulk.Progress) {
	if b.began.IsZero() {
		b.began = time.Now()
	}
	// The new text begins before the old ends, so that the line stays.
	defer b.end()
	b.end = working(b.command, "%s", describeRows(p, time.Since(b.began)))
}

func (b *rowsBar) close() { b.end() }

func describeRows(p bulk.Progress, elapsed time.Duration) string {
	const width = 16
	line := humanize.Comma(p.Done) + " rows"
	if p.Total > 0 {
		filled := int(width * p.Done / p.Total)
		line = fmt.Sprintf("[%s%s] %d%%, %s", strings.Repeat("#", filled), strings.Repeat("-", width-filled), 100*p.Done/p.Total, line)
	}
	if p.Done == p.Earlier || elapsed < time.Millisecond {
		return line
	}
	rate := float64(p.Done-p.Earlier) / elapsed.Seconds()
	if rate < 10 {
		line += fmt.Sprintf(", %.2g/s", rate)
	} else {
		line += fmt.Sprintf(", %s/s", humanize.Comma(int64(rate)))
	}
	if p.Total > 0 {
		line += fmt.Sprintf(", %v left", time.Duration(float64(p.Total-p.Done)/rate)*time.Second)
	}
	return line
}
