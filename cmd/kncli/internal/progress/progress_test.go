package progress

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A screen acts on carriage returns as a terminal does.
type screen struct {
	done   string
	line   []rune
	column int
}

func (s *screen) Write(text []byte) (int, error) {
	for _, r := range string(text) {
		switch r {
		case '\r':
			s.column = 0
		case '\n':
			s.done, s.line, s.column = s.String()+"\n", nil, 0
		default:
			s.line = append(s.line, make([]rune, max(s.column+1-len(s.line), 0))...)
			s.line[s.column] = r
			s.column++
		}
	}
	return len(text), nil
}

func (s *screen) String() string { return s.done + strings.TrimRight(string(s.line), " ") }

func TestLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		terminal := &screen{}
		line := &Line{out: terminal, columns: func() int { return 20 }}
		after := func(delay time.Duration, want string) {
			t.Helper()
			time.Sleep(delay)
			synctest.Wait()
			line.mu.Lock()
			defer line.mu.Unlock()
			if got := terminal.String(); got != want {
				t.Errorf("the screen shows %q, want %q", got, want)
			}
		}
		end := line.Begin("outer")
		after(patience-1, "")
		after(1, "[0.5s] outer")
		endInner := line.Begin("\x1b名前 is far too long")
		after(interval, "[0.6s] ?名前 is far")
		endInner()
		after(interval, "[0.7s] outer")
		fmt.Fprint(line.Around(terminal), "half")
		after(interval, "half")
		fmt.Fprint(line.Around(terminal), " done\n")
		after(interval, "half done\n[0.9s] outer")
		end()
		after(time.Hour, "half done\n")

		defer line.Begin("cut short")()
		after(patience, "half done\n[0.5s] cut short")
		line.Close()
		after(time.Hour, "half done\n")
	})
}

func TestOnlyATerminalShowsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		defer New(&log).Begin("work")()
		if time.Sleep(time.Hour); log.Len() > 0 {
			t.Errorf("wrote %q", log.String())
		}
	})
}
