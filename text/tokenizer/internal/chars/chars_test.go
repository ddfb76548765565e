package chars

import (
	"os/exec"
	"slices"
	"testing"
	"unicode"

	"github.com/kn/kn/internal/testing/needs"
)

func TestTablesAreCurrent(t *testing.T) {
	made, err := exec.CommandContext(t.Context(), needs.Python(t), "make_tables.py").Output()
	if err != nil {
		t.Fatal(err)
	}
	if string(made) != tables {
		t.Error("the tokenizers package now gives other tables: run make_tables.py > tables.txt")
	}
}

func TestSets(t *testing.T) {
	a, b := Between('x', 'é', 'a', 'c', 'd', 'f'), Between('e', 'y')
	for name, c := range map[string]struct {
		got  *Set
		want []Range
	}{
		"Between": {a, []Range{{'a', 'f'}, {'x', 'é'}}},
		"Or":      {a.Or(b), []Range{{'a', 'é'}}},
		"And":     {a.And(b), []Range{{'e', 'f'}, {'x', 'y'}}},
		"Not":     {b.Not(), []Range{{0, 'd'}, {'z', unicode.MaxRune}}},
	} {
		if !slices.Equal(c.got.Ranges(), c.want) {
			t.Errorf("%s: got %q, want %q", name, c.got.Ranges(), c.want)
		}
	}
	if end, count := a.Skip("_aéxê", 1, 9); end != 5 || count != 3 {
		t.Errorf("Skip passed %d characters, to %d", count, end)
	}
}

// The tokenizer trims with unicode.IsSpace, and splits with Space.
func TestSpaceIsGos(t *testing.T) {
	for r := range rune(0x10000) {
		if Space.Has(r) != unicode.IsSpace(r) {
			t.Errorf("they differ on %U", r)
		}
	}
}
