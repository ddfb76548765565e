// Package text embeds, ranks, classifies and generates text with models as they are published: an ONNX file beside its
// tokenizer and its configuration.
//
// A path is a folder laid out as a repository of the Hugging Face hub, or an ONNX file whose configuration is beside it or
// one folder up. Everything that is opened is safe for concurrent use, and must be closed.
package text

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/layout"
)

// ErrInput is what [errors.Is] finds if the caller's text or settings are at fault.
var ErrInput = kn.ErrInput

type inputError struct{ error }

func (e inputError) Unwrap() []error { return []error{e.error, ErrInput} }

func badInputf(format string, args ...any) error { return inputError{fmt.Errorf(format, args...)} }

// A TooLongError says that a text has more tokens than the model takes.
type TooLongError struct{ Tokens, Limit int }

func (e *TooLongError) Error() string {
	return fmt.Sprintf("the text has %d tokens, and the model takes %d", e.Tokens, e.Limit)
}

// Unwrap returns [ErrInput].
func (*TooLongError) Unwrap() error { return ErrInput }

// An ItemError says which text of a list has failed. The first is 0.
type ItemError struct {
	Index int
	Err   error
}

func (e *ItemError) Error() string { return fmt.Sprintf("text %d: %v", e.Index, e.Err) }

// Unwrap returns the cause.
func (e *ItemError) Unwrap() error { return e.Err }

// An Option changes how a model is opened.
type Option func(*options)

type options struct {
	model     []kn.Option
	pooling   Pooling
	truncates bool
}

// WithModelOptions passes options to [kn.Open].
func WithModelOptions(more ...kn.Option) Option {
	more = slices.Clone(more)
	return func(o *options) { o.model = append(o.model, more...) }
}

// WithPooling names the pooling of an [Embedder], in place of what its files state.
func WithPooling(p Pooling) Option { return func(o *options) { o.pooling = p } }

// WithTruncation cuts off the end of a text that is too long to embed, rank or classify. Without it, that is an error.
func WithTruncation() Option { return func(o *options) { o.truncates = true } }

func optionsFrom(list []Option) (o options) {
	for _, option := range list {
		if option != nil {
			option(&o)
		}
	}
	return o
}

// A Kind is what a model does with text.
type Kind int

// The kinds.
const (
	None Kind = iota // it has no tokenizer
	Embedding
	Reranking
	Classification
	Generation
)

func (k Kind) String() string {
	return map[Kind]string{None: "none", Embedding: "embedding", Reranking: "reranking", Classification: "classification", Generation: "generation"}[k]
}

// KindOf tells from a model's configuration what it does. It does not open the model.
func KindOf(path string) (Kind, error) {
	f, err := openFolder(path)
	if err != nil || f.places.Find(layout.Tokenizer) == "" {
		return None, err
	}
	is := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(f.config.architecture(), suffix) })
	}
	switch {
	case is("ForSequenceClassification") && len(f.config.labels()) == 1:
		return Reranking, nil
	case is("ForSequenceClassification"):
		return Classification, nil
	case f.places.Find(modulesFile) != "":
		return Embedding, nil
	case is("ForCausalLM", "LMHeadModel") || f.places.Find(generationFile) != "" || f.places.Find(genaiFile) != "":
		return Generation, nil
	}
	return Embedding, nil
}
