package serve

import (
	"context"
	"slices"

	"github.com/kn/kn/serve/internal/batch"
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
	work := &embedding{texts: request.Input, prompt: request.Prompt}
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
		job := batch.Job[*embedding]{Work: work, Key: "prompt " + work.prompt, Rows: len(work.texts)}
		for _, words := range work.texts {
			job.Bytes += int64(len(words))
		}
		return e.embeddings.Do(x.ctx, job)
	})
	if err != nil {
		return err
	}
	x.countTokens(work.tokens, 0)
	return x.sendJSON(request.Answer(x.slot.Name, work.vectors, work.tokens))
}

// An embedding is the work of one request.
type embedding struct {
	texts   []string
	prompt  string
	vectors [][]float32
	tokens  int
}

// embedAll can join any texts with one prompt, since the embedder keeps them apart.
func (e *edition) embedAll(ctx context.Context, requests []*embedding) error {
	var texts []string
	var options []text.EmbedOption
	for _, r := range requests {
		texts = append(texts, r.texts...)
	}
	if prompt := requests[0].prompt; prompt != "" {
		options = append(options, text.WithPrompt(prompt))
	}
	all, err := e.embedder.Embed(ctx, texts, options...)
	if err != nil {
		return err
	}
	for _, r := range requests {
		n := len(r.texts)
		r.vectors = slices.Clone(all.Vectors[:n]) // or else it would keep the others' in memory
		for _, length := range all.Lengths[:n] {
			r.tokens += length
		}
		all.Vectors, all.Lengths = all.Vectors[n:], all.Lengths[n:]
	}
	return nil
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
