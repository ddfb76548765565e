// Package progress keeps a status line on a terminal while work goes on.
package progress

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/kn/kn/internal/core/printable"
)

const (
	// patience is how long work may take before the line appears. Quick commands never show it.
	patience = 500 * time.Millisecond
	interval = 100 * time.Millisecond
)

// A Line shows the innermost task that is under way, and the time since the outermost began.
// It moves the cursor with carriage returns alone, which every terminal knows, and so leaves no mode to restore.
type Line struct {
	out     io.Writer
	columns func() int // nil if out is not a terminal

	mu      sync.Mutex
	tasks   []*string
	began   time.Time
	timer   *time.Timer
	drawn   int  // the columns that the line now covers
	midLine bool // other text has not reached the end of its line
	closed  bool
}

// New returns a Line on out. It shows nothing unless out is a terminal.
func New(out io.Writer) *Line {
	file, isFile := out.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return &Line{out: out}
	}
	return &Line{out: out, columns: func() int {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			return columns
		}
		return 80
	}}
}

// Begin starts a task. Tasks may nest.
func (l *Line) Begin(text string) (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.columns == nil || l.closed {
		return func() {}
	}
	if l.tasks = append(l.tasks, &text); len(l.tasks) == 1 {
		l.began, l.timer = time.Now(), time.AfterFunc(patience, l.draw)
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.tasks = slices.DeleteFunc(l.tasks, func(task *string) bool { return task == &text }); len(l.tasks) == 0 {
			l.timer.Stop()
			l.erase()
		}
	}
}

// Close erases the line for good, even if tasks are still under way.
func (l *Line) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.erase()
}

func (l *Line) draw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(l.tasks) == 0 {
		return
	}
	l.timer.Reset(interval)
	if l.midLine {
		return
	}
	// The last column stays free: some terminals wrap as soon as it is written.
	text, covered := fit(fmt.Sprintf("[%.1fs] %s", time.Since(l.began).Seconds(), *l.tasks[len(l.tasks)-1]), l.columns()-1)
	fmt.Fprintf(l.out, "\r%s%s", text, strings.Repeat(" ", max(l.drawn-covered, 0)))
	l.drawn = max(l.drawn, covered)
}

func (l *Line) erase() {
	if l.drawn > 0 {
		const echo = len("^C") // which the terminal may have added
		fmt.Fprintf(l.out, "\r%s\r", strings.Repeat(" ", min(l.drawn+echo, l.columns()-1)))
		l.drawn = 0
	}
}

// fit returns as much of text as the columns hold, without characters that would drive the terminal.
func fit(text string, columns int) (fitted string, covered int) {
	var kept strings.Builder
	for _, r := range text {
		if !unicode.IsPrint(r) {
			r = '?'
		}
		cells := printable.Cells(r)
		if covered+cells > columns {
			break
		}
		kept.WriteRune(r)
		covered += cells
	}
	return kept.String(), covered
}

// Around returns a writer to w that moves the line out of the way of its text, if they share a screen.
func (l *Line) Around(w io.Writer) io.Writer {
	if l.columns == nil {
		return w
	}
	return yielding{l, w}
}

type yielding struct {
	line *Line
	to   io.Writer
}

func (y yielding) Write(text []byte) (int, error) {
	y.line.mu.Lock()
	y.line.erase()
	y.line.midLine = true
	y.line.mu.Unlock()

	n, err := y.to.Write(text) // without the lock, as a pipe may block it for ever

	y.line.mu.Lock()
	defer y.line.mu.Unlock()
	y.line.midLine = n > 0 && text[n-1] != '\n'
	return n, err
}
