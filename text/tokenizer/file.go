package tokenizer

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kn/kn/internal/core/filekind"
)

// Limits on a file. With them, time and memory are in proportion to the text.
const (
	maxID           = 1<<24 - 1
	maxComponents   = 64      // of each sort
	maxTokenBytes   = 1024    // of a token that is searched for, or an affix
	maxPatternBytes = 1 << 14 // of all the patterns in one sort of component, as the file spells them
)

type file struct {
	Version    string `json:"version"`
	Truncation struct {
		MaxLength uint32 `json:"max_length"`
	} `json:"truncation"`
	AddedTokens   []*addedToken `json:"added_tokens"`
	Normalizer    *component    `json:"normalizer"`
	PreTokenizer  *component    `json:"pre_tokenizer"`
	Model         *modelFile    `json:"model"`
	PostProcessor *component    `json:"post_processor"`
	Decoder       *component    `json:"decoder"`
}

// Parse reads the contents of a tokenizer.json.
func Parse(data []byte) (*Tokenizer, error) {
	var source io.Reader = bytes.NewBuffer(data) // which the decoder reads in place
	if len(data) > 0 && data[0] >= utf8.RuneSelf {
		source = filekind.AsUTF8(source)
	}
	var f file
	if err := json.UnmarshalRead(source, &f, jsontext.AllowDuplicateNames(true)); err != nil {
		return nil, fmt.Errorf("not a valid tokenizer.json: %w", err)
	}
	if f.Model == nil {
		return nil, errors.New("not a tokenizer.json: it has no model")
	}
	if f.Version != "" && f.Version != "1.0" {
		return nil, fmt.Errorf("the tokenizer's version is %q, and kn reads only 1.0", f.Version)
	}
	t := &Tokenizer{vocabulary: &f.Model.Vocabulary, truncation: int(f.Truncation.MaxLength)}
	var err error
	if t.model, err = newModel(f.Model); err != nil {
		return nil, fmt.Errorf("the tokenizer's model: %w", err)
	}
	decoders := decoderChain{t: t, growth: 1}
	if f.Decoder == nil {
		decoders.joinWithSpaces()
	}
	err = errors.Join(
		f.Normalizer.addAll("normalizer", "normalizers", t.addNormalizer),
		f.PreTokenizer.addAll("pre-tokenizer", "pretokenizers", t.addPreTokenizer),
		f.PostProcessor.addAll("post-processor", "processors", t.addProcessor),
		f.Decoder.addAll("decoder", "decoders", decoders.add))
	if err != nil {
		return nil, err
	}
	if err := t.countSpecialTokens(); err != nil {
		return nil, fmt.Errorf("the tokenizer's post-processor: %w", err)
	}
	if err := t.addTokens(f.AddedTokens); err != nil {
		return nil, fmt.Errorf("the tokenizer's added tokens: %w", err)
	}
	return t, nil
}
