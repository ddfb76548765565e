package main

import (
	"strings"
	"testing"

	"github.com/kn/kn/internal/testing/texttest"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	err := run(t.Context(), &out, texttest.Embedder(t), texttest.Generator(t), notes[1])
	if note, reply, _ := strings.Cut(out.String(), "\n"); err != nil || note != notes[1] || len(reply) != 41 {
		t.Errorf("got %q and %v", &out, err)
	}
}
