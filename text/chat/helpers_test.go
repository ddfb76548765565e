package chat

import (
	"context"
	"testing"

	"github.com/kn/kn/text/chat/internal/jinja"
)

var testTokens = map[string]string{"bos_token": "<s>", "eos_token": "</s>"}

func render(ctx context.Context, source string, messages ...Message) (Prompt, error) {
	parsed, err := jinja.Parse(source)
	if err != nil {
		return Prompt{}, err
	}
	return (&Template{parsed, testTokens}).Render(ctx, messages)
}

var conversations = [][]Message{
	{{"user", "Hello!"}},
	{{"system", "Be brief."}, {"user", "Hi"}, {"assistant", "<think>\nHm.\n</think>\n\nHello."}, {"user", "Again?"}},
	{{"user", " \t spaces \u00a0\x1c\n"}, {"assistant", "\n kept? "}, {"user", ""}},
	{{"user", "<b>\"a\" & 'b'</b> {{ x }} \\n\r\n\x00\x7f café ΟΔΟΣ ß 你好 😀\u2028"}, {"tool", "{\"a\": 1}"}},
	{{"user", "One"}, {"user", "Two"}, {"narrator", "Three"}},
}

// renderCheaply has a small part of the usual budget.
func renderCheaply(ctx context.Context, source string, messages ...Message) (jinja.Text, error) {
	parsed, err := jinja.Parse(source)
	if err != nil {
		return jinja.Text{}, err
	}
	input := (&Template{parsed, testTokens}).input(messages)
	input.Steps, input.Bytes = 200_000, 2<<20
	return parsed.Render(ctx, input)
}

func mustParse(t testing.TB, source string) *Template {
	parsed, err := jinja.Parse(source)
	if err != nil {
		t.Fatal(err)
	}
	return &Template{parsed, testTokens}
}
