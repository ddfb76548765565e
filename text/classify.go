package text

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kn/kn/text/tokenizer"
)

// A head is a model that gives a logit for each of its labels.
type head struct {
	*encoder
	config modelConfig
	recipe *recipe
}

func openHead(path string, options []Option) (head, error) {
	f, err := openFolder(path)
	if err != nil {
		return head{}, err
	}
	r, err := readRecipe(f)
	if err != nil {
		return head{}, err
	} else if r.poolings != nil {
		return head{}, fmt.Errorf("%s pools its tokens into a vector, and ranking or classifying with that is %w", path, errors.ErrUnsupported)
	}
	e, err := openEncoder(f, optionsFrom(options), r.Limit, logitsOutput)
	if err != nil {
		return head{}, err
	}
	if len(e.output.Shape) != 2 {
		return head{}, errors.Join(fmt.Errorf("%s gives %v, and not a row of logits for each text", f.model, e.output), e.model.Close())
	}
	return head{e, f.config, r}, nil
}

// logits returns so many for each text.
func (h head) logits(
	ctx context.Context, count, width int, encode func(i int, o tokenizer.Options) (tokenizer.Encoding, error),
) (rows [][]float32, tokens int, err error) {
	encoded, tokens, err := h.encode(ctx, count, encode)
	if err != nil {
		return nil, 0, err
	}
	rows = make([][]float32, count)
	return rows, tokens, h.run(ctx, encoded, func(text int, values []float32, _ int) error {
		if rows[text] = slices.Clone(values); len(values) != width {
			return fmt.Errorf("the model gives %d logits for a text, and not %d", len(values), width)
		}
		return nil
	})
}

// A Reranker is a cross-encoder, which reads a query together with a document.
type Reranker struct {
	head     head
	prompt   string
	activate func(float64) float64
}

// OpenReranker opens a model that gives one logit for a pair of texts.
func OpenReranker(path string, options ...Option) (*Reranker, error) {
	h, err := openHead(path, options)
	if err != nil {
		return nil, err
	}
	activate, err := activationNamed(cmp.Or(h.recipe.Activation, h.config.Sentences.Activation, h.config.Activation, "torch.nn.Sigmoid"))
	prompt, promptErr := h.recipe.prompt(h.recipe.DefaultPrompt)
	if err = cmp.Or(err, promptErr); err != nil {
		return nil, errors.Join(err, h.model.Close())
	}
	return &Reranker{h, prompt, activate}, nil
}

// Close frees the model.
func (r *Reranker) Close() error { return r.head.model.Close() }

// Scores has a value for each document, in order, and the number of tokens in all the pairs.
type Scores struct {
	Values []float32
	Tokens int
}

// Score says how well each document answers the query: the higher, the better. A score is the sigmoid of the model's logit,
// unless its files name another function. If a document is at fault, the error is an [ItemError].
func (r *Reranker) Score(ctx context.Context, query string, documents []string) (Scores, error) {
	query = r.head.recipe.cased(r.prompt + query)
	rows, tokens, err := r.head.logits(ctx, len(documents), 1, func(i int, o tokenizer.Options) (tokenizer.Encoding, error) {
		return r.head.tokenizer.EncodePair(query, r.head.recipe.cased(documents[i]), o)
	})
	if err != nil {
		return Scores{}, err
	}
	scores := Scores{make([]float32, len(rows)), tokens}
	for i, row := range rows {
		scores.Values[i] = float32(r.activate(float64(row[0])))
	}
	return scores, nil
}

// A Classifier gives each of its labels a probability for a text.
type Classifier struct {
	head   head
	labels []string
}

// OpenClassifier takes the labels from the model's config.json.
func OpenClassifier(path string, options ...Option) (*Classifier, error) {
	h, err := openHead(path, options)
	if err != nil {
		return nil, err
	}
	if h.config.ProblemType == "regression" {
		return nil, errors.Join(fmt.Errorf("%s is a regression, and has no classes", path), h.model.Close())
	}
	return &Classifier{h, h.config.labels()}, nil
}

// Labels names the classes, in the order of their probabilities.
func (c *Classifier) Labels() []string { return slices.Clone(c.labels) }

// Close frees the model.
func (c *Classifier) Close() error { return c.head.model.Close() }

// Classes has each text's probabilities, and the number of all the tokens.
type Classes struct {
	Probabilities [][]float32
	Tokens        int
}

// Classify gives probabilities that add up to 1, unless the model has one label or lets a text have several.
// If a text is at fault, the error is an [ItemError].
func (c *Classifier) Classify(ctx context.Context, texts []string) (Classes, error) {
	rows, tokens, err := c.head.logits(ctx, len(texts), len(c.labels), func(i int, o tokenizer.Options) (tokenizer.Encoding, error) {
		return c.head.tokenizer.Encode(c.head.recipe.cased(texts[i]), o)
	})
	if err != nil {
		return Classes{}, err
	}
	for _, row := range rows {
		peak, total := slices.Max(row), 0.0
		for _, x := range row {
			total += math.Exp(float64(x - peak))
		}
		for i, x := range row {
			if row[i] = float32(math.Exp(float64(x-peak)) / total); len(row) == 1 || c.head.config.ProblemType == "multi_label_classification" {
				row[i] = float32(sigmoid(float64(x)))
			}
		}
	}
	return Classes{rows, tokens}, nil
}
