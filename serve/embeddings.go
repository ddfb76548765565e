package serve

import (
	"context"

	"github.com/kn/kn/serve/internal/openai"
	"github.com/kn/kn/serve/internal/refusal"
	"github.com/kn/kn/text"
)

// vectorGrowth is the memory for each byte of a vector: itself, and its text in a buffer that doubles and in a copy.
const vectorGrowth = 13

func answerEmbeddings(x *exchange) error {
	request, err := readText(x, openai.ReadEmbedding)
	if err != nil {
		return err
	}
	var result text.Embeddings
	err = x.withText(request.Model, text.Embedding, func(e *edition) error {
		width := e.embedder.Dimensions()
		if wanted := request.Dimensions; wanted != nil && *wanted != width {
			return refusal.Bad("dimensions is %d, but the model's vectors have %d", *wanted, width).In("dimensions")
		}
		size := 4 * int64(width) * int64(len(request.Input))
		if err := x.checkAnswer(size); err != nil {
			return err
		} else if err := x.memory.Take(vectorGrowth * size); err != nil {
			return err
		}
		return e.inTurn(x.ctx, func(ctx context.Context) (err error) {
			result, err = e.embed(ctx, request.Input, request.Prompt)
			return err
		})
	})
	if err != nil {
		return err
	}
	x.countTokens(result.Tokens, 0)
	return x.sendJSON(request.Answer(x.slot.Name, result.Vectors, result.Tokens))
}

func (e *edition) embed(ctx context.Context, texts []string, prompt string) (text.Embeddings, error) {
	if prompt == "" {
		return e.embedder.Embed(ctx, texts)
	}
	return e.embedder.Embed(ctx, texts, text.WithPrompt(prompt))
}

// tokenBytes is the memory for a token's id and type. A text has at most about one token for each byte.
const tokenBytes = 16

func answerRerank(x *exchange) error {
	request, err := readText(x, openai.ReadRerank)
	if err != nil {
		return err
	} else if err := x.memory.Take(tokenBytes * int64(len(request.Query)) * int64(len(request.Documents))); err != nil {
		return err // each document gets the query's tokens
	}
	var scores text.Scores
	err = x.withText(request.Model, text.Reranking, func(e *edition) error {
		return e.inTurn(x.ctx, func(ctx context.Context) (err error) {
			scores, err = e.reranker.Score(ctx, request.Query, request.Texts())
			return err
		})
	})
	if err != nil {
		return err
	}
	x.countTokens(scores.Tokens, 0)
	return x.sendJSON(request.Answer(x.slot.Name, scores.Values, scores.Tokens))
}
