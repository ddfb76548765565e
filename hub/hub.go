// Package hub downloads models from the Hugging Face hub, into the cache that Python's huggingface_hub uses.
//
// A name has the form hf://OWNER/NAME[@REVISION][/FILE]. The variables HF_HOME, HF_HUB_CACHE, HF_ENDPOINT, HF_TOKEN and
// HF_HUB_OFFLINE mean what they do to that library, and are read by each call. Any number of goroutines and processes
// may download at once.
//
// The package is tested against a mock that huggingface_hub also accepts. It has not been tried on the real hub.
package hub

import (
	"context"
	"fmt"

	"github.com/kn/kn/limits"
)

// Model returns the path of the ONNX file that name stands for, for kn.Open or package text. It downloads what the cache
// lacks of that file, its external data, its tokenizer and its configuration.
//
// Unless the name ends in a file, it stands for model.onnx, onnx/model.onnx, or else the only candidate there is.
func Model(ctx context.Context, name string, options ...Option) (string, error) {
	return download(ctx, name, options, (*snapshot).fetchModel)
}

// Tokenizer is like [Model], but downloads only the tokenizer and the chat template, and returns the folder that holds
// tokenizer.json. The repository needs no ONNX file.
func Tokenizer(ctx context.Context, name string, options ...Option) (string, error) {
	return download(ctx, name, options, (*snapshot).fetchTokenizer)
}

// An Option changes how a download is limited or reported.
type Option func(*settings)

// Progress says how far the download of one file has come.
type Progress struct {
	File string // its path in the repository
	Done int64  // the bytes that are on the disk, with those of an earlier attempt
	Size int64  // -1 if the hub does not say
}

// WithProgress calls report, on the caller's goroutine, as a file begins and whenever more of it arrives.
func WithProgress(report func(Progress)) Option { return func(s *settings) { s.progress = report } }

// WithNotices calls tell, on the caller's goroutine, with a sentence that a person would want to read: which of several
// models was taken, why there is a wait, or that the cache stands in for the hub.
func WithNotices(tell func(string)) Option { return func(s *settings) { s.notices = tell } }

// WithLimits replaces the default limits, on the size of each file and on reading the ONNX file.
func WithLimits(set limits.Set) Option { return func(s *settings) { s.limits = set } }

// A job fetches what it needs of a snapshot, given the end of the name, and returns the path that it stands for.
type job func(s *snapshot, ctx context.Context, file string) (string, error)

func download(ctx context.Context, text string, options []Option, do job) (string, error) {
	n, err := parseName(text)
	if err != nil {
		return "", err
	}
	s, err := settingsFrom(options)
	if err != nil {
		return "", err
	}
	path, err := newRepository(n, s).run(ctx, do)
	if err != nil {
		return "", fmt.Errorf("%s: %w", text, err)
	}
	return path, nil
}
