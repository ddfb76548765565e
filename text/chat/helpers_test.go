package chat

import (
	"context"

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
