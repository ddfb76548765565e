package text

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"path/filepath"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/layout"
	"github.com/kn/kn/text/chat"
	"github.com/kn/kn/text/tokenizer"
)

// A Generator continues text with a decoder-only language model. Generations that run at once share each step's reading of
// the weights, and nothing else.
type Generator struct {
	decoder   *decoder
	tokenizer *tokenizer.Tokenizer // or nil, with the reason in noText
	noText    error
	template  *chat.Template // likewise
	noChat    error
	defaults  Settings
	ends      []int
	exp       *kn.Model
	rounds    rounds
}

// OpenGenerator takes the exports of onnxruntime-genai and of Optimum, in any precision. A model that has no tokenizer
// takes and gives only ids.
func OpenGenerator(path string, options ...Option) (*Generator, error) {
	f, err := openFolder(path)
	if err != nil {
		return nil, err
	}
	g := &Generator{rounds: rounds{nudge: make(chan struct{}, 1)}}
	var genai *genaiConfig
	if genai, g.defaults, g.ends, err = readGeneration(f); err != nil {
		return nil, err
	}
	if g.tokenizer, g.noText = f.tokenizer(); g.noText != nil && f.places.Find(layout.Tokenizer) != "" {
		return nil, g.noText
	}
	if g.noChat = g.noText; g.noText == nil { // a template that kn cannot read still leaves plain text
		g.template, g.noChat = chat.Load(filepath.Dir(f.places.Find(layout.Tokenizer)))
	}
	if g.exp, err = exponentials(); err != nil {
		return nil, err
	}
	if g.decoder, err = openDecoder(f, genai, optionsFrom(options)); err != nil {
		return nil, errors.Join(err, g.exp.Close())
	}
	return g, nil
}

// Close frees the model and its conversations. Generations that are under way then fail.
func (g *Generator) Close() error { return errors.Join(g.decoder.model.Close(), g.exp.Close()) }

// Defaults returns the settings of the model's generation_config.json or genai_config.json.
func (g *Generator) Defaults() Settings {
	s := g.defaults
	s.Stop = slices.Clone(s.Stop)
	return s
}

// HasTemplate reports whether the model comes with a chat template, which messages need.
func (g *Generator) HasTemplate() bool {
	return g.noText == nil && !errors.Is(g.noChat, chat.ErrNoTemplate)
}

// A Request has a prompt in exactly one of three forms.
type Request struct {
	// Messages go through the chat template. Their own text never becomes a control token.
	Messages []chat.Message
	// Text is continued as it is. Special tokens that are spelt in it count.
	Text     string
	IDs      []int
	Settings Settings
}

// An End says why a text has ended.
type End int

// The ends.
const (
	EndToken End = iota + 1
	StopString
	MaxTokens
	ContextFull
)

func (e End) String() string {
	return map[End]string{EndToken: "end_token", StopString: "stop_string", MaxTokens: "max_tokens", ContextFull: "context_full"}[e]
}

// A Token is one step of a generation.
type Token struct {
	ID int
	// Text is what can be shown now. Part of a character, or what may be the start of a stop string, comes later.
	Text           string
	LogProbability float64
	Alternatives   []Alternative
	End            End // 0 for all but the last
	PromptTokens   int
}

// An Alternative is one of the likeliest tokens at a step.
type Alternative struct {
	ID             int
	Text           string
	LogProbability float64
}

// Generate yields tokens up to one that has an End, or else an error. Leaving the loop stops the work.
func (g *Generator) Generate(ctx context.Context, r Request) iter.Seq2[Token, error] {
	return func(yield func(Token, error) bool) {
		c := g.NewConversation()
		defer c.Close()
		c.Generate(ctx, r)(yield)
	}
}

// A Conversation keeps the model's cache from one request to the next, so that a prompt costs only its new tokens.
type Conversation struct {
	generator *Generator
	turn      chan struct{} // a lock on the cache
	cache     *cache
	noCache   error
}

// NewConversation returns one that must be closed. Its requests take turns.
func (g *Generator) NewConversation() *Conversation {
	cache, err := g.decoder.newCache()
	return &Conversation{generator: g, turn: make(chan struct{}, 1), cache: cache, noCache: err}
}

// Close frees the cache. A request that is under way then fails, as do later ones.
func (c *Conversation) Close() error { return c.cache.instance.Close() }

// Generate is [Generator.Generate]. The request has the whole prompt, with all the messages so far.
func (c *Conversation) Generate(ctx context.Context, r Request) iter.Seq2[Token, error] {
	return func(yield func(Token, error) bool) {
		select {
		case c.turn <- struct{}{}:
			defer func() { <-c.turn }()
			if err := c.generate(ctx, r, yield); err != nil {
				yield(Token{}, err)
			}
		case <-ctx.Done():
			yield(Token{}, ctx.Err())
		}
	}
}

func (c *Conversation) generate(ctx context.Context, r Request, yield func(Token, error) bool) error {
	g, s := c.generator, &r.Settings
	prompt, err := g.encode(ctx, r)
	if err = cmp.Or(err, c.noCache); err != nil {
		return err
	}
	c.cache.rewind(prompt)
	m, choices, text := g.rounds.join(), newSampler(s, g.exp, prompt), g.newWriter(r, prompt)
	defer m.leave()
	for fresh, count := prompt[len(c.cache.ids):], 1; ; count++ {
		logits, err := c.advance(ctx, m, fresh)
		if err != nil {
			return err
		}
		t, err := choices.choose(ctx, logits)
		switch t.PromptTokens = len(prompt); {
		case err != nil:
			return err
		case slices.Contains(g.ends, t.ID) && !s.IgnoreEnd:
			t.End = EndToken
		case count == s.MaxTokens:
			t.End = MaxTokens
		case len(prompt)+count >= g.decoder.context:
			t.End = ContextFull
		}
		if text.write(&t); !yield(t, nil) || t.End != 0 {
			return nil
		}
		fresh = []int{t.ID}
	}
}

// advance returns the logits that follow some more tokens.
func (c *Conversation) advance(ctx context.Context, m *member, ids []int) ([]float32, error) {
	for ids = c.cache.toRead(ids); len(ids) > 0; {
		piece := ids[:c.cache.pieceSize(len(ids), m.pieceSize())]
		if err := m.take(c.cache.step(ctx, piece), len(piece) > 1); err != nil {
			return nil, err
		}
		c.cache.ids, ids = append(c.cache.ids, piece...), ids[len(piece):]
	}
	return floatsOf(c.cache.outputs[logitsOutput])
}
