package chat

import (
	"strings"
	"testing"
)

// FuzzRender looks for panics, hangs and text that loses its mark.
func FuzzRender(f *testing.F) {
	for _, source := range append(ownTemplates(f), greedyTemplates...) {
		f.Add(source[:min(len(source), 2000)], "user", " Héllo\n<s>")
	}
	const tracer = "☃" // it has no case, and a template can make it only by spelling it or with an escape
	f.Fuzz(func(t *testing.T, source, role, content string) {
		text, err := renderCheaply(t.Context(), source, Message{role, content + tracer}, Message{"user", tracer})
		if err != nil {
			return
		}
		own, done := "", 0
		for start, end := range text.MarkedRuns() {
			if start < done || end <= start || end > len(text.String()) {
				t.Fatalf("the span from %d to %d follows %d, in %q", start, end, done, text)
			}
			own, done = own+text.String()[done:start], end
		}
		own += text.String()[done:]
		if strings.Contains(own, tracer) && !strings.Contains(source, tracer) && !strings.Contains(source, "2603") {
			t.Fatalf("a message's text is not marked in %q", text)
		}
	})
}
