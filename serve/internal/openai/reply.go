package openai

import (
	"crypto/rand"
	"time"
	"unicode/utf8"

	"github.com/kn/kn/text"
)

// A Reply turns the tokens for a [Completion] into chunks of a stream, or else into one whole answer.
type Reply struct {
	request *Completion
	head    answer
	choices []*written
	usage   Usage
}

// written is a choice, or the part of one that has not yet been streamed.
type written struct {
	text       []byte
	tokens     []text.Token // if their probabilities are wanted
	characters int          // that have been streamed
	end        text.End
}

type answer struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   *Usage   `json:"usage,omitempty"`
}

type choice struct {
	Index        int     `json:"index"`
	Text         *string `json:"text,omitempty"`
	Message      *said   `json:"message,omitempty"`
	Delta        *said   `json:"delta,omitempty"`
	LogProbs     any     `json:"logprobs"`
	FinishReason any     `json:"finish_reason"`
}

type said struct {
	Role    string `json:"role,omitempty"`
	Content string `json:"content"`
}

var finishReasons = map[text.End]any{
	text.EndToken: "stop", text.StopString: "stop", text.MaxTokens: "length", text.ContextFull: "length",
}

// NewReply starts the reply of a model.
func (c *Completion) NewReply(model string) *Reply {
	head := answer{ID: "cmpl-" + rand.Text(), Object: "text_completion", Created: time.Now().Unix(), Model: model, Choices: []choice{}}
	if c.isChat {
		if head.ID, head.Object = "chat"+head.ID, "chat.completion"; c.Stream {
			head.Object += ".chunk"
		}
	}
	return &Reply{request: c, head: head}
}

// Add takes the next token. The choices come one after another. For a stream, it returns the chunks that are now due.
func (r *Reply) Add(t text.Token) (chunks []any) {
	if n := len(r.choices); n == 0 || r.choices[n-1].end != 0 {
		if r.choices = append(r.choices, new(written)); n%*r.request.N == 0 { // choices for one prompt count it once
			r.usage.PromptTokens += t.PromptTokens
		}
		if r.request.Stream && r.request.isChat {
			chunks = append(chunks, r.with(choice{Index: n, Delta: &said{Role: "assistant"}}))
		}
	}
	r.usage.CompletionTokens++
	index := len(r.choices) - 1
	w := r.choices[index]
	w.text, w.end = append(w.text, t.Text...), t.End
	if r.request.hasLogProbs && (t.End != text.EndToken || t.Text != "") {
		w.tokens = append(w.tokens, t)
	}
	if r.request.Stream && (len(w.text) > 0 || w.end != 0) {
		chunks = append(chunks, r.with(r.describe(index)))
		w.characters, w.text, w.tokens = w.characters+utf8.RuneCount(w.text), w.text[:0], nil
	}
	return chunks
}

// Usage counts the tokens so far.
func (r *Reply) Usage() Usage {
	r.usage.TotalTokens = r.usage.PromptTokens + r.usage.CompletionTokens
	return r.usage
}

// End returns the whole answer; or for a stream its last chunk, if the client asked for that, and else nil.
func (r *Reply) End() any {
	whole := r.head
	whole.Usage = new(r.Usage())
	switch {
	case !r.request.Stream:
		for index := range r.choices {
			whole.Choices = append(whole.Choices, r.describe(index))
		}
	case !r.request.StreamOptions.IncludeUsage:
		return nil
	}
	return whole
}

func (r *Reply) with(c choice) answer {
	chunk := r.head
	chunk.Choices = []choice{c}
	return chunk
}

func (r *Reply) describe(index int) choice {
	w := r.choices[index]
	c := choice{Index: index, FinishReason: finishReasons[w.end]}
	switch words := string(w.text); {
	case !r.request.isChat:
		c.Text = &words
	case r.request.Stream:
		c.Delta = &said{Content: words}
	default:
		c.Message = &said{Role: "assistant", Content: words}
	}
	if r.request.hasLogProbs && r.request.isChat {
		c.LogProbs = chatLogProbs(w.tokens)
	} else if r.request.hasLogProbs {
		c.LogProbs = completionLogProbs(w.tokens, w.characters)
	}
	return c
}

// impossible is what OpenAI writes for the logarithm of 0, which JSON has no number for.
const impossible = -9999

func chatLogProbs(tokens []text.Token) any {
	describe := func(token string, logProbability float64) map[string]any {
		bytes := make([]int, len(token))
		for i := range bytes {
			bytes[i] = int(token[i])
		}
		return map[string]any{"token": token, "logprob": max(logProbability, impossible), "bytes": bytes}
	}
	content := make([]map[string]any, len(tokens))
	for i, t := range tokens {
		top := make([]map[string]any, len(t.Alternatives))
		for j, other := range t.Alternatives {
			top[j] = describe(other.Text, other.LogProbability)
		}
		content[i] = describe(t.Text, t.LogProbability)
		content[i]["top_logprobs"] = top
	}
	return map[string]any{"content": content, "refusal": nil}
}

func completionLogProbs(tokens []text.Token, offset int) any {
	n := len(tokens)
	words, own, top, offsets := make([]string, n), make([]float64, n), make([]map[string]float64, n), make([]int, n)
	for i, t := range tokens {
		words[i], own[i], top[i], offsets[i] = t.Text, max(t.LogProbability, impossible), map[string]float64{}, offset
		offset += utf8.RuneCountInString(t.Text)
		for _, other := range t.Alternatives {
			if _, has := top[i][other.Text]; !has { // parts of characters all look alike
				top[i][other.Text] = max(other.LogProbability, impossible)
			}
		}
	}
	return map[string]any{"tokens": words, "token_logprobs": own, "top_logprobs": top, "text_offset": offsets}
}
