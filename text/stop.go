package text

import (
	"slices"
	"strings"
)

// A stopper passes text on, but holds back what may be the start of a stop string.
type stopper struct {
	stops []string
	held  string
}

// add returns what can be shown now, and whether the text has ended. With isLast, it holds nothing back.
func (s *stopper) add(more string, isLast bool) (shown string, hasStopped bool) {
	text, end := s.held+more, len(s.held)+len(more)
	for _, stop := range s.stops {
		if at := strings.Index(text, stop); at >= 0 {
			end, hasStopped = min(end, at), true
		}
	}
	for at := 0; at < end && !hasStopped && !isLast; at++ {
		if slices.ContainsFunc(s.stops, func(stop string) bool { return strings.HasPrefix(stop, text[at:]) }) {
			end = at
		}
	}
	s.held = text[end:]
	return text[:end], hasStopped
}
