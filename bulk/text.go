package bulk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/shape"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/text"
)

// textsAtATime is enough for package text to find some of like length. It decides which of them share a run.
const textsAtATime = 128

type textRunner func(ctx context.Context, texts []string) (kn.Tensors, error)

// open returns a model whose only input is the column's strings.
func (o TextOptions) open(path string, modelOptions []kn.Option) (*model, error) {
	kind, err := text.KindOf(path)
	options := []text.Option{text.WithModelOptions(modelOptions...), text.WithPooling(o.Pooling)}
	if o.Truncate {
		options = append(options, text.WithTruncation())
	}
	m := &model{inputs: []kn.Port{{Name: o.Column, DType: dtype.String, Shape: shape.Shape{rowsAxis}}}, joins: true, mostRows: textsAtATime}
	var run textRunner
	switch isHead := kind == text.Reranking || kind == text.Classification; {
	case err != nil:
	case (kind == text.Reranking) != (o.Query != ""):
		err = fmt.Errorf("a reranker needs a query, and no other model takes one: %s is for %v", path, kind)
	case isHead && (o.Prompt != "" || o.Pooling != ""):
		err = fmt.Errorf("a prompt and a pooling are for embedding, but %s is for %v", path, kind)
	case kind == text.Reranking:
		run, err = o.rerank(m, path, options)
	case kind == text.Classification:
		run, err = classify(m, path, options)
	default:
		run, err = o.embed(m, path, options)
	}
	m.run = func(ctx context.Context, inputs kn.Tensors) (kn.Tensors, error) {
		texts, err := tensor.Strings(inputs[o.Column])
		if err != nil {
			return nil, err
		}
		outputs, err := run(ctx, texts)
		if item, ok := errors.AsType[*text.ItemError](err); ok {
			err = item.Err // its position in this run means nothing to the user
		}
		return outputs, err
	}
	return m, err
}

func matrixPort(name string, width int) kn.Port {
	return kn.Port{Name: name, DType: dtype.F32, Shape: shape.Shape{rowsAxis, shape.Fixed(width)}}
}

func (o TextOptions) embed(m *model, path string, options []text.Option) (textRunner, error) {
	embedder, err := text.OpenEmbedder(path, options...)
	if err != nil {
		return nil, err
	}
	var prompt []text.EmbedOption
	if o.Prompt != "" {
		prompt = append(prompt, text.WithPrompt(o.Prompt))
	}
	if _, err := embedder.Embed(context.Background(), nil, prompt...); err != nil { // an unknown prompt is no row's fault
		return nil, errors.Join(err, embedder.Close())
	}
	m.outputs, m.close = []kn.Port{matrixPort("embedding", embedder.Dimensions())}, embedder.Close
	return func(ctx context.Context, texts []string) (kn.Tensors, error) {
		result, err := embedder.Embed(ctx, texts, prompt...)
		return kn.Tensors{"embedding": tensor.Of(slices.Concat(result.Vectors...), len(texts), embedder.Dimensions())}, err
	}, nil
}

func (o TextOptions) rerank(m *model, path string, options []text.Option) (textRunner, error) {
	reranker, err := text.OpenReranker(path, options...)
	if err != nil {
		return nil, err
	}
	m.outputs, m.close = []kn.Port{{Name: "score", DType: dtype.F32, Shape: shape.Shape{rowsAxis}}}, reranker.Close
	return func(ctx context.Context, texts []string) (kn.Tensors, error) {
		scores, err := reranker.Score(ctx, o.Query, texts)
		return kn.Tensors{"score": tensor.Of(scores.Values)}, err
	}, nil
}

func classify(m *model, path string, options []text.Option) (textRunner, error) {
	classifier, err := text.OpenClassifier(path, options...)
	if err != nil {
		return nil, err
	}
	labels := classifier.Labels()
	m.outputs = []kn.Port{{Name: "label", DType: dtype.String, Shape: shape.Shape{rowsAxis}}, matrixPort("probabilities", len(labels))}
	m.outputs[1].Labels, m.close = labels, classifier.Close
	return func(ctx context.Context, texts []string) (kn.Tensors, error) {
		classes, err := classifier.Classify(ctx, texts)
		var best []string
		for _, row := range classes.Probabilities {
			best = append(best, labels[max(slices.Index(row, slices.Max(row)), 0)])
		}
		return kn.Tensors{
			"label":         tensor.OfStrings(best),
			"probabilities": tensor.Of(slices.Concat(classes.Probabilities...), len(texts), len(labels)),
		}, err
	}, nil
}
