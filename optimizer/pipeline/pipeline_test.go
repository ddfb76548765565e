package pipeline

import (
	"slices"
	"testing"
)

func TestPassesAreInOrder(t *testing.T) {
	names := Names()
	for i, p := range table {
		if slices.Contains(names[:i], p.name) {
			t.Errorf("two passes are named %s", p.name)
		}
		for _, later := range p.before {
			if !slices.Contains(names[i+1:], later) {
				t.Errorf("%s must come before %s, but no such pass follows it", p.name, later)
			}
		}
	}
}
