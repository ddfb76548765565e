package ir

import (
	"fmt"
	"strings"
)

// A Source says which ONNX nodes or lines of Go a node came from. A nil Source is unknown.
// It is a tree, so that fusing a long chain does not copy a growing list at every step.
type Source struct {
	name        string
	left, right *Source
}

// NewSource returns a source with one name.
func NewSource(name string) *Source { return &Source{name: name} }

// Join returns the source of something made from both s and t.
func (s *Source) Join(t *Source) *Source {
	switch {
	case s == nil:
		return t
	case t == nil, s == t:
		return s
	}
	return &Source{left: s, right: t}
}

// Names returns each name once, in order.
func (s *Source) Names() []string {
	var names []string
	visited, listed := map[*Source]bool{nil: true}, map[string]bool{"": true}
	for work := []*Source{s}; len(work) > 0; {
		s, work = work[len(work)-1], work[:len(work)-1]
		if visited[s] {
			continue
		}
		visited[s] = true
		work = append(work, s.right, s.left)
		if !listed[s.name] {
			names, listed[s.name] = append(names, s.name), true
		}
	}
	return names
}

func (s *Source) String() string {
	const shown = 4
	names := s.Names()
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

// Wrap prefixes err with the source, if both exist.
func (s *Source) Wrap(err error) error {
	if s == nil || err == nil {
		return err
	}
	return fmt.Errorf("%v: %w", s, err)
}
