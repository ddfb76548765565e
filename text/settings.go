package text

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"
)

// Settings say how tokens are chosen, and when to stop. The zero value is greedy, and goes on until the model ends its
// text or its context is full. [Generator.Defaults] has those of the model's own files.
type Settings struct {
	MaxTokens int

	// Temperature divides the logits. At 0 the likeliest token is taken.
	Temperature float64
	// These keep only the likeliest tokens: so many, then those that make up this share, then those that have this share of
	// the first one's probability. Each is off at 0.
	TopK       int
	TopP, MinP float64
	// Seed makes sampling repeatable.
	Seed *uint64

	// RepetitionPenalty divides the logits of the tokens so far, the prompt's too, or multiplies those below 0. It is off
	// at 0 or 1. The other two are taken from the logit of a token that has been generated: once, and for each time.
	RepetitionPenalty, PresencePenalty, FrequencyPenalty float64

	// Stop ends the text before the first of these strings.
	Stop []string
	// IgnoreEnd goes on after the model's own end, as a benchmark needs.
	IgnoreEnd bool

	// LogProbabilities asks for that of each token, and Alternatives for those of so many of the likeliest. They are the
	// model's own, before any of the above.
	LogProbabilities bool
	Alternatives     int
}

const mostAlternatives, mostStops, longestStop = 100, 64, 1 << 10

// Check returns the error that a request with these settings would get, if one is out of its range.
func (s *Settings) Check() error {
	for _, c := range []struct {
		name          string
		value, lo, hi float64
	}{
		{"the most tokens", float64(s.MaxTokens), 0, math.Inf(1)}, {"the temperature", s.Temperature, 0, 100},
		{"top-k", float64(s.TopK), 0, math.Inf(1)}, {"top-p", s.TopP, 0, 1}, {"min-p", s.MinP, 0, 1},
		{"the repetition penalty", s.RepetitionPenalty, 0, 100}, {"the presence penalty", s.PresencePenalty, -100, 100},
		{"the frequency penalty", s.FrequencyPenalty, -100, 100}, {"the number of alternatives", float64(s.Alternatives), 0, mostAlternatives},
		{"the number of stop strings", float64(len(s.Stop)), 0, mostStops},
	} {
		if !(c.value >= c.lo && c.value <= c.hi) {
			return badInputf("%s is %v, but must be from %v to %v", c.name, c.value, c.lo, c.hi)
		}
	}
	for _, stop := range s.Stop {
		if stop == "" || len(stop) > longestStop || !utf8.ValidString(stop) {
			return badInputf("a stop string must be from 1 to %d bytes of UTF-8", longestStop)
		}
	}
	return nil
}

// searchConfig is generation_config.json, and the part of genai_config.json that has the same names.
type searchConfig struct {
	Samples           bool              `json:"do_sample"`
	Temperature       float64           `json:"temperature"`
	TopK              int               `json:"top_k"`
	TopP              float64           `json:"top_p"`
	MinP              float64           `json:"min_p"`
	RepetitionPenalty float64           `json:"repetition_penalty"`
	MaxTokens         int               `json:"max_new_tokens"`
	Ends              tokenList         `json:"eos_token_id"`
	Stop              oneOrMore[string] `json:"stop_strings"`
}

type genaiConfig struct {
	Model struct {
		Context int       `json:"context_length"`
		Ends    tokenList `json:"eos_token_id"`
		Decoder struct {
			HeadSize    int `json:"head_size"`
			SharedHeads int `json:"num_key_value_heads"`
		} `json:"decoder"`
	} `json:"model"`
	Search searchConfig `json:"search"`
}

// readGeneration starts from the defaults of transformers. Its max_length counts the prompt, and is left aside.
func readGeneration(f *folder) (config *genaiConfig, defaults Settings, ends []int, err error) {
	config = &genaiConfig{Search: searchConfig{Temperature: 1, TopK: 50}}
	if err := cmp.Or(f.read(generationFile, &config.Search), f.read(genaiFile, config)); err != nil {
		return nil, defaults, nil, err
	}
	s := config.Search
	defaults = Settings{MaxTokens: s.MaxTokens, RepetitionPenalty: s.RepetitionPenalty, Stop: s.Stop}
	if s.Samples {
		defaults.Temperature, defaults.TopK, defaults.TopP, defaults.MinP = s.Temperature, max(s.TopK, 0), s.TopP, s.MinP
	}
	if err := defaults.Check(); err != nil {
		return nil, defaults, nil, fmt.Errorf("in the defaults beside %s, %s", f.model, err.Error())
	}
	if ends = slices.Concat(s.Ends, config.Model.Ends); len(ends) == 0 {
		ends = slices.Concat(f.config.Ends, cmp.Or(f.config.Text, &f.config).Ends)
	}
	return config, defaults, ends, nil
}
