package serve

import (
	"context"

	"github.com/kn/kn/serve/internal/openai"
	"github.com/kn/kn/text"
)

// answerWith returns the answer of either endpoint that generates text.
func answerWith(read func([]byte) (*openai.Completion, error)) func(*exchange) error {
	return func(x *exchange) error {
		request, err := readText(x, read)
		if err != nil {
			return err
		}
		var reply *openai.Reply
		err = x.withText(request.Model, text.Generation, func(e *edition) error {
			choices, err := request.Choices(e.generator.Defaults(), x.config.Limits.Tokens)
			if err != nil {
				return err
			}
			reply = request.NewReply(x.slot.Name)
			return e.inTurn(x.ctx, func(ctx context.Context) error { return x.generate(ctx, e.generator, choices, reply, request.Stream) })
		})
		switch {
		case err != nil:
			return err
		case !request.Stream:
			return x.sendJSON(reply.End())
		}
		if last := reply.End(); last != nil {
			if err := x.sendEvent(last); err != nil {
				return err
			}
		}
		return x.sendEventData([]byte("[DONE]"))
	}
}

// generate sends nothing before the first token, so that a prompt that is refused gets an ordinary status.
func (x *exchange) generate(ctx context.Context, g *text.Generator, choices []text.Request, reply *openai.Reply, streams bool) error {
	for _, choice := range choices {
		for token, err := range g.Generate(ctx, choice) {
			if err == nil && !streams {
				err = x.memory.Take(heldFor(token, choice.Settings))
			}
			if err != nil {
				return err
			}
			chunks := reply.Add(token)
			x.countTokens(reply.Usage().PromptTokens-x.tokens.input, 1)
			for _, chunk := range chunks {
				if err := x.sendEvent(chunk); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// heldFor is the memory for one token of a whole answer, in all its forms on the way to JSON.
func heldFor(t text.Token, s text.Settings) int64 {
	const perByte, perProbability = 24, 2 << 10
	size := perByte * len(t.Text)
	if s.LogProbabilities {
		size += perProbability * (1 + len(t.Alternatives))
	}
	return int64(size)
}
