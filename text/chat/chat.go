// Package chat turns a conversation into a model's prompt, with the chat template in the model's files. The prompt is
// what apply_chat_template gives in transformers. See docs/templates.md.
package chat

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kn/kn/text/chat/internal/jinja"
	"github.com/kn/kn/text/tokenizer"
)

// A Message is one turn of a conversation.
type Message struct {
	Role    string `json:"role"` // usually system, user or assistant
	Content string `json:"content"`
}

// A Prompt is a conversation as the model expects it. It has all its special tokens, so a tokenizer must add none.
type Prompt struct {
	Text string
	// Literal is the parts of Text that came from the messages, in order. A tokenizer must find no control token there.
	// The roles system, user, assistant, tool and developer do not count, since templates build control tokens of them.
	Literal []tokenizer.Span
}

// A RefusalError is a template's own objection to a conversation, such as to roles that do not alternate.
type RefusalError struct{ Message string }

func (e *RefusalError) Error() string {
	return "the chat template refuses these messages: " + e.Message
}

// A Template is a model's chat template, with its special tokens. It is safe for concurrent use.
type Template struct {
	parsed *jinja.Template
	tokens map[string]string // by the names of their variables, such as bos_token
}

var ordinaryRoles = []string{"system", "user", "assistant", "tool", "developer"}

// What a template may spend on one prompt: a fixed amount, and more for each byte of the conversation.
const (
	baseSteps, stepsPerByte = 20_000_000, 100
	baseBytes, bytesPerByte = 64 << 20, 32
	bytesPerMessage         = 200 // for what a template puts around it
)

// Render returns the prompt for messages, which ends where the assistant's reply begins. The error is a [*RefusalError]
// if the template objects to them. It wraps limits.ErrExceeded if the template asks for too much time or memory, and
// errors.ErrUnsupported if it needs what kn lacks.
func (t *Template) Render(ctx context.Context, messages []Message) (Prompt, error) {
	if len(messages) == 0 {
		return Prompt{}, errors.New("a conversation needs at least one message")
	}
	text, err := t.parsed.Render(ctx, t.input(messages))
	if raised, ok := errors.AsType[*jinja.Raised](err); ok {
		return Prompt{}, &RefusalError{raised.Message}
	}
	if err != nil {
		return Prompt{}, fmt.Errorf("the chat template failed: %w", err)
	}
	prompt := Prompt{Text: text.String()}
	for start, end := range text.MarkedRuns() {
		prompt.Literal = append(prompt.Literal, tokenizer.Span{Start: start, End: end})
	}
	return prompt, nil
}

func (t *Template) input(messages []Message) jinja.Input {
	list, size := make([]any, len(messages)), int64(0)
	for i, m := range messages {
		role := jinja.Plain(m.Role)
		if !slices.Contains(ordinaryRoles, m.Role) {
			role = jinja.Marked(m.Role)
		}
		list[i] = jinja.Object([]string{"role", "content"}, role, jinja.Marked(m.Content))
		size += int64(bytesPerMessage + len(m.Role) + len(m.Content))
	}
	variables := map[string]any{}
	for name, token := range t.tokens {
		variables[name] = jinja.Plain(token)
	}
	variables["messages"], variables["add_generation_prompt"] = jinja.List(list), true
	variables["tools"], variables["documents"] = nil, nil
	return jinja.Input{
		Variables: variables, Now: time.Now(), Steps: baseSteps + stepsPerByte*size, Bytes: baseBytes + bytesPerByte*size,
	}
}
