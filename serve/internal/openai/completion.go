package openai

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kn/kn/serve/internal/decode"
	"github.com/kn/kn/serve/internal/refusal"
	"github.com/kn/kn/text"
	"github.com/kn/kn/text/chat"
)

const (
	mostChoices      = 32
	mostAlternatives = 20
	// completionTokens is OpenAI's default for /v1/completions.
	completionTokens = 16
)

// A Completion is a request to either of the endpoints that generate text.
type Completion struct {
	Sampling
	isChat       bool
	prompts      []text.Request
	hasLogProbs  bool
	alternatives int
}

// Sampling has the fields that both endpoints take. A field that is nil keeps the model's default.
type Sampling struct {
	Model            string   `json:"model"`
	MaxTokens        *int     `json:"max_tokens"`
	Temperature      *float64 `json:"temperature"`
	TopP             *float64 `json:"top_p"`
	PresencePenalty  *float64 `json:"presence_penalty"`
	FrequencyPenalty *float64 `json:"frequency_penalty"`
	Seed             *int64   `json:"seed"`
	Stop             texts    `json:"stop"`
	N                *int     `json:"n"`
	Stream           bool     `json:"stream"`
	StreamOptions    struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	// OpenAI lacks these, but other servers have them under these names.
	TopK              *int     `json:"top_k"`
	MinP              *float64 `json:"min_p"`
	RepetitionPenalty *float64 `json:"repetition_penalty"`
	IgnoreEnd         bool     `json:"ignore_eos"`
}

type message struct {
	Role    string  `json:"role"`
	Content content `json:"content"`
	Others  others  `json:",embed"`
}

// content is a string, or a list of parts that are all text.
type content struct{ text *string }

func (c *content) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() != '[' {
		return json.UnmarshalDecode(in, &c.text)
	}
	var parts decode.List[struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}]
	if err := json.UnmarshalDecode(in, &parts); err != nil {
		return err
	}
	lines := make([]string, len(parts))
	for i, part := range parts {
		if lines[i] = part.Text; part.Type != "text" {
			return refusal.Bad("a part of the type %.40q is not supported, only text", part.Type)
		}
	}
	c.text = new(strings.Join(lines, "\n"))
	return nil
}

// ReadChat reads the body for /v1/chat/completions.
func ReadChat(body []byte) (*Completion, error) {
	var r struct {
		Sampling
		Messages            decode.List[message] `json:"messages"`
		MaxCompletionTokens *int                 `json:"max_completion_tokens"`
		LogProbs            bool                 `json:"logprobs"`
		Alternatives        int                  `json:"top_logprobs"`
		Others              others               `json:",embed"`
	}
	switch err := cmp.Or(decode.JSON(body, &r), checkOthers(r.Others)); {
	case err != nil:
		return nil, err
	case len(r.Messages) == 0:
		return nil, missing("messages")
	case r.Alternatives > 0 && !r.LogProbs:
		return nil, refusal.Bad("top_logprobs needs logprobs to be true").In("top_logprobs")
	}
	messages := make([]chat.Message, len(r.Messages))
	for i, m := range r.Messages {
		switch err := checkOthers(m.Others); {
		case err != nil:
			return nil, err
		case m.Role == "developer": // OpenAI's newer name, which templates do not know
			m.Role = "system"
		case m.Role != "system" && m.Role != "user" && m.Role != "assistant":
			return nil, refusal.Bad("the role of message %d is %.40q, but must be system, developer, user or assistant", i, m.Role).
				In("messages")
		}
		if m.Content.text == nil {
			return nil, refusal.Bad("message %d has no content", i).In("messages")
		}
		messages[i] = chat.Message{Role: m.Role, Content: *m.Content.text}
	}
	r.MaxTokens = cmp.Or(r.MaxCompletionTokens, r.MaxTokens)
	c := &Completion{r.Sampling, true, []text.Request{{Messages: messages}}, r.LogProbs, r.Alternatives}
	return c, c.check()
}

// prompts is a string or a list of the ids of tokens, or a list of several of one of those.
type prompts []text.Request

func (p *prompts) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var value jsontext.Value
	if err := json.UnmarshalDecode(in, &value); err != nil {
		return err
	}
	var words texts
	var ids []int
	var lists decode.List[[]int]
	hasNull := bytes.Contains(value, []byte("null")) // which would pass for the id 0
	switch *p = nil; {
	case json.Unmarshal(value, &words) == nil:
		for _, prompt := range words {
			*p = append(*p, text.Request{Text: prompt})
		}
	case !hasNull && json.Unmarshal(value, &ids) == nil:
		*p = prompts{{IDs: ids}}
	case !hasNull && json.Unmarshal(value, &lists) == nil:
		for _, ids := range lists {
			*p = append(*p, text.Request{IDs: ids})
		}
	default:
		return refusal.Bad("it must be a string or a list of the ids of tokens, or a list of at most %d such", mostChoices)
	}
	return nil
}

// ReadCompletion reads the body for /v1/completions.
func ReadCompletion(body []byte) (*Completion, error) {
	var r struct {
		Sampling
		Prompt   prompts `json:"prompt"`
		LogProbs *int    `json:"logprobs"`
		Others   others  `json:",embed"`
	}
	if err := cmp.Or(decode.JSON(body, &r), checkOthers(r.Others)); err != nil {
		return nil, err
	} else if len(r.Prompt) == 0 {
		return nil, missing("prompt")
	}
	c := &Completion{r.Sampling, false, r.Prompt, r.LogProbs != nil, *cmp.Or(r.LogProbs, new(0))}
	return c, c.check()
}

func (c *Completion) check() error {
	c.N = cmp.Or(c.N, new(1))
	switch {
	case *c.N < 1:
		return refusal.Bad("n is %d, but must be at least 1", *c.N).In("n")
	case *c.N > mostChoices/len(c.prompts):
		return refusal.TooLarge("a request may have at most %d choices, which is n for each prompt", mostChoices).In("n")
	case c.MaxTokens != nil && *c.MaxTokens < 1:
		return refusal.Bad("max_tokens is %d, but must be at least 1", *c.MaxTokens).In("max_tokens")
	case c.alternatives < 0 || c.alternatives > mostAlternatives:
		return refusal.Bad("the number of logprobs is %d, but must be from 0 to %d", c.alternatives, mostAlternatives).In("logprobs")
	}
	return nil
}

// Choices returns what is to be generated for each choice, from a model's defaults and the server's limit on tokens.
func (c *Completion) Choices(s text.Settings, mostTokens int) (choices []text.Request, err error) {
	if !c.isChat {
		s.MaxTokens = completionTokens
	}
	s.MaxTokens = min(cmp.Or(s.MaxTokens, mostTokens), mostTokens)
	if override(&s.MaxTokens, c.MaxTokens); s.MaxTokens > mostTokens {
		return nil, refusal.TooLarge("max_tokens is %d, and this server generates at most %d", s.MaxTokens, mostTokens).In("max_tokens")
	}
	if s.Temperature == 0 && (c.TopK != nil || c.TopP != nil || c.MinP != nil) { // these mean nothing unless tokens are drawn
		s.Temperature = 1
	}
	override(&s.Temperature, c.Temperature)
	override(&s.TopK, c.TopK)
	override(&s.TopP, c.TopP)
	override(&s.MinP, c.MinP)
	override(&s.RepetitionPenalty, c.RepetitionPenalty)
	override(&s.PresencePenalty, c.PresencePenalty)
	override(&s.FrequencyPenalty, c.FrequencyPenalty)
	if c.TopP != nil && *c.TopP == 0 { // to a client that is the likeliest token alone, and to Settings no bound at all
		s.TopK = 1
	} else if s.TopK == -1 { // how other servers are told to have no bound
		s.TopK = 0
	}
	if len(c.Stop) > 0 {
		s.Stop = c.Stop
	}
	s.IgnoreEnd, s.LogProbabilities, s.Alternatives = c.IgnoreEnd, c.hasLogProbs, c.alternatives
	for _, request := range c.prompts {
		for i := range *c.N {
			if request.Settings = s; c.Seed != nil {
				request.Settings.Seed = new(uint64(*c.Seed) + uint64(i))
			}
			choices = append(choices, request)
		}
	}
	return choices, nil
}

func override[T any](setting, given *T) {
	if given != nil {
		*setting = *given
	}
}
