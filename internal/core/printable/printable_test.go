package printable_test

import (
	"testing"

	"github.com/kn/kn/internal/core/printable"
)

func TestEscapes(t *testing.T) {
	for _, c := range []struct{ raw, text, line string }{
		{"größe/層:0", "größe/層:0", "größe/層:0"},
		{`a"b\c`, `"a\"b\\c"`, `a"b\c`},
		{"\x1b[2J\n", `"\x1b[2J\n"`, `\x1b[2J\n`},
		{"\xff\u009b\u202e\uffff", `"\xff\u009b\u202e\uffff"`, `\xff\u009b\u202e\uffff`},
	} {
		if text, line := printable.Text(c.raw), printable.Line(c.raw); text != c.text || line != c.line {
			t.Errorf("%q gives %s and %s, want %s and %s", c.raw, text, line, c.text, c.line)
		}
	}
}
