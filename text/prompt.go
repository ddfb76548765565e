package text

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kn/kn/limits"
	"github.com/kn/kn/text/chat"
	"github.com/kn/kn/text/tokenizer"
)

// encode checks a request, and returns the tokens of its prompt.
func (g *Generator) encode(ctx context.Context, r Request) (ids []int, err error) {
	if err := r.Settings.Check(); err != nil {
		return nil, err
	}
	switch forms := min(len(r.Messages), 1) + min(len(r.Text), 1) + min(len(r.IDs), 1); {
	case forms == 0:
		return nil, badInputf("the prompt is empty")
	case forms > 1:
		return nil, badInputf("a request must have only one of messages, text and ids")
	case g.noText != nil && (len(r.IDs) == 0 || len(r.Settings.Stop) > 0):
		return nil, inputError{g.noText}
	case len(r.IDs) > 0:
		ids = slices.Clone(r.IDs)
	default:
		if ids, err = g.tokenize(ctx, r); err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
	}
	size := cmp.Or(g.decoder.vocabularySize, math.MaxInt32)
	if i := slices.IndexFunc(ids, func(id int) bool { return id < 0 || id >= size }); i >= 0 {
		return nil, badInputf("the prompt has the token %d, and the model knows those from 0 to %d", ids[i], size-1)
	}
	if len(ids) > g.decoder.context {
		return nil, &TooLongError{len(ids), g.decoder.context}
	} else if len(ids) == 0 {
		return nil, badInputf("the prompt has no tokens")
	}
	return ids, nil
}

func (g *Generator) tokenize(ctx context.Context, r Request) ([]int, error) {
	text, how := r.Text, tokenizer.Options{NoSpecialTokens: len(r.Messages) > 0} // the template writes those
	if len(r.Messages) > 0 {
		if g.noChat != nil {
			return nil, inputError{g.noChat}
		}
		if i := slices.IndexFunc(r.Messages, func(m chat.Message) bool { return !utf8.ValidString(m.Content) }); i >= 0 {
			return nil, badInputf("the text of a %s message is not valid UTF-8", r.Messages[i].Role)
		}
		prompt, err := g.template.Render(ctx, r.Messages)
		if errors.As(err, new(*chat.RefusalError)) || errors.Is(err, limits.ErrExceeded) {
			return nil, inputError{err}
		} else if err != nil {
			return nil, err
		}
		text, how.Literal = prompt.Text, prompt.Literal
	}
	encoding, err := g.tokenizer.Encode(text, how)
	if err != nil {
		return nil, inputError{err}
	}
	return encoding.IDs, nil
}

// A writer gives tokens their text.
type writer struct {
	tokenizer *tokenizer.Tokenizer // or nil
	stream    *tokenizer.Stream
	ofPrompt  string // what the stream still holds back of the prompt's text
	stopper
}

func (g *Generator) newWriter(r Request, prompt []int) *writer {
	w := &writer{tokenizer: g.tokenizer, stopper: stopper{stops: r.Settings.Stop}}
	if g.noText != nil {
		return w
	}
	w.stream = g.tokenizer.NewStream(false)
	// Some decoders drop the space that starts a text, which a continuation must keep. A reply starts a text of its own.
	// The stream gets the whole prompt, since a part may begin inside a character, and spoil the bytes that follow.
	if len(r.Messages) == 0 {
		w.ofPrompt = g.tokenizer.Decode(prompt, false)
		for _, id := range prompt {
			w.withoutPrompt(w.stream.Add(id))
		}
	}
	return w
}

func (w *writer) withoutPrompt(text string) string {
	if rest, ok := strings.CutPrefix(w.ofPrompt, text); ok {
		w.ofPrompt = rest
		return ""
	}
	text, w.ofPrompt = strings.TrimPrefix(text, w.ofPrompt), ""
	return text
}

func (w *writer) write(t *Token) {
	if w.stream == nil {
		return
	}
	// A special token has no text in which to find a stop string.
	if spelling, _ := w.tokenizer.Token(t.ID); t.End != EndToken && w.tokenizer.IsSpecial(t.ID) && slices.Contains(w.stops, spelling) {
		t.End = StopString
	}
	text := ""
	if t.End != EndToken {
		text = w.stream.Add(t.ID)
	}
	if t.End != 0 {
		text += w.stream.Flush()
	}
	var hasStopped bool
	if t.Text, hasStopped = w.add(w.withoutPrompt(text), t.End != 0); hasStopped {
		t.End = StopString
	}
	for i, other := range t.Alternatives {
		// After another token, it keeps any space that it starts with.
		both, first := w.tokenizer.Decode([]int{other.ID, other.ID}, true), w.tokenizer.Decode([]int{other.ID}, true)
		t.Alternatives[i].Text = strings.TrimPrefix(both, first)
	}
}
