package text

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kn/kn/text/tokenizer"
)

// An Embedder makes a vector of each text.
type Embedder struct {
	encoder    *encoder
	recipe     *recipe
	dimensions int
}

// OpenEmbedder follows the model's sentence-transformers files: its pooling, dense layers, normalisation, prompts and
// maximum length. A model that has none needs [WithPooling], unless its graph gives one vector for a text.
func OpenEmbedder(path string, options ...Option) (*Embedder, error) {
	f, err := openFolder(path)
	if err != nil {
		return nil, err
	}
	r, err := readRecipe(f)
	if err != nil {
		return nil, err
	}
	if r.Use != "" && r.Use != "SentenceTransformer" {
		return nil, fmt.Errorf("%s is a %s, and embedding with that is %w", path, r.Use, errors.ErrUnsupported)
	}
	o, outputs := optionsFrom(options), []string{"last_hidden_state", "token_embeddings", pooledOutput}
	if o.pooling != "" {
		r.poolings = []Pooling{o.pooling}
	} else if r.poolings == nil {
		slices.Reverse(outputs)
	}
	for _, p := range r.poolings {
		if !slices.Contains(Poolings(), p) {
			return nil, fmt.Errorf("the pooling %q is not one of %q", p, Poolings())
		}
	}
	e := &Embedder{recipe: r}
	if e.encoder, err = openEncoder(f, o, r.Limit, outputs...); err != nil {
		return nil, err
	}
	if err := e.measure(o.pooling != ""); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", f.model, err), e.Close())
	}
	return e, nil
}

// measure finds the width of the vectors from one token, since the file may leave it open.
func (e *Embedder) measure(isNamed bool) error {
	output, r := e.encoder.output, e.recipe
	switch isPooled := len(output.Shape) == 2; {
	case output.Name == logitsOutput:
		return errors.New("the model gives logits, and no embeddings")
	case isPooled && isNamed:
		return fmt.Errorf("the output %v is pooled already", output)
	case isPooled && output.Name == pooledOutput: // the graph has all the modules
		r.poolings, r.layers = []Pooling{FirstToken}, nil
	case isPooled:
		r.poolings = []Pooling{FirstToken}
	case r.poolings == nil:
		return fmt.Errorf("there is no %s to state its pooling, so name one of %q", modulesFile, Poolings())
	}
	one := []tokenizer.Encoding{{IDs: []int{0}, TypeIDs: []int{0}}}
	err := e.encoder.runBatch(context.Background(), one, []int{0}, func(_ int, _ []float32, width int) error {
		e.dimensions = width * len(r.poolings)
		return nil
	})
	for _, l := range r.layers {
		if l.in != 0 && l.in != e.dimensions {
			return cmp.Or(err, fmt.Errorf("a dense layer takes %d values, but gets %d", l.in, e.dimensions))
		}
		e.dimensions = cmp.Or(l.out, e.dimensions)
	}
	if r.Dimensions > 0 {
		e.dimensions = min(e.dimensions, r.Dimensions)
	}
	return err
}

// Dimensions returns the length of each vector.
func (e *Embedder) Dimensions() int { return e.dimensions }

// Close frees the model.
func (e *Embedder) Close() error { return e.encoder.model.Close() }

// An EmbedOption changes one call of [Embedder.Embed].
type EmbedOption func(promptName *string)

// WithPrompt puts one of the model's prompts, such as "query", before each text, in place of its default.
func WithPrompt(name string) EmbedOption { return func(promptName *string) { *promptName = name } }

// Embeddings has a vector for each text, in order, and the number of all their tokens.
type Embeddings struct {
	Vectors [][]float32
	Tokens  int
	Lengths []int // the tokens of each text
}

// Embed takes any number of texts. The vector of one does not depend on the others, apart from rounding.
// If a text is at fault, the error is an [ItemError].
func (e *Embedder) Embed(ctx context.Context, texts []string, options ...EmbedOption) (Embeddings, error) {
	r, name := e.recipe, e.recipe.DefaultPrompt
	for _, option := range options {
		if option != nil {
			option(&name)
		}
	}
	prompt, err := r.prompt(name)
	if err != nil {
		return Embeddings{}, err
	}
	skipped, err := e.skippedOf(prompt)
	if err != nil {
		return Embeddings{}, err
	}
	encoded, tokens, err := e.encoder.encode(ctx, len(texts), func(i int, o tokenizer.Options) (tokenizer.Encoding, error) {
		return e.encoder.tokenizer.Encode(r.cased(prompt+texts[i]), o)
	})
	if err != nil {
		return Embeddings{}, err
	}
	vectors, lengths := make([][]float32, len(texts)), make([]int, len(texts))
	err = e.encoder.run(ctx, encoded, func(text int, values []float32, width int) error {
		vector := make([]float32, 0, width*len(r.poolings))
		for _, p := range r.poolings {
			vector = p.appendPooled(vector, values, width, skipped)
		}
		for _, l := range r.layers {
			vector = l.apply(vector)
		}
		vectors[text], lengths[text] = vector[:e.dimensions], len(encoded[text].IDs)
		return nil
	})
	if err != nil {
		return Embeddings{}, err
	}
	return Embeddings{vectors, tokens, lengths}, nil
}

// skippedOf returns how many tokens the pooling leaves out for a prompt.
func (e *Embedder) skippedOf(prompt string) (int, error) {
	if !e.recipe.skipsPrompt || prompt == "" {
		return 0, nil
	} else if len(e.encoder.output.Shape) == 2 {
		return 0, fmt.Errorf("the graph does its own pooling, so leaving a prompt out of that is %w", errors.ErrUnsupported)
	}
	alone, err := e.encoder.tokenizer.Encode(e.recipe.cased(prompt), tokenizer.Options{})
	n := len(alone.IDs)
	if n > 0 && e.encoder.tokenizer.IsSpecial(alone.IDs[n-1]) { // that one comes after the text
		n--
	}
	return n, err
}
