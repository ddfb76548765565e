package text

import (
	"fmt"
	"math"
)

// A Pooling makes one vector from those of a text's tokens. The names are those of sentence-transformers.
type Pooling string

// The poolings.
const (
	FirstToken   Pooling = "cls"
	Max          Pooling = "max"
	Mean         Pooling = "mean"
	MeanByRoot   Pooling = "mean_sqrt_len_tokens" // the sum over the square root of the length
	WeightedMean Pooling = "weightedmean"         // each token weighs as much as its position
	LastToken    Pooling = "lasttoken"
)

// Poolings lists them, in the order in which a model that has several joins their results.
func Poolings() []Pooling {
	return []Pooling{FirstToken, Max, Mean, MeanByRoot, WeightedMean, LastToken}
}

// appendPooled leaves out the first so many tokens, which are a prompt's, unless it picks one token.
func (p Pooling) appendPooled(dst, tokens []float32, width, skipped int) []float32 {
	switch p {
	case FirstToken:
		return append(dst, tokens[:width]...)
	case LastToken:
		return append(dst, tokens[len(tokens)-width:]...)
	}
	count := len(tokens) / width
	skipped = min(skipped, count-1)
	totals, divisor := make([]float64, width), 0.0
	for i := skipped; i < count; i++ {
		weight := 1.0
		if p == WeightedMean {
			weight = float64(i + 1)
		}
		divisor += weight
		for j, x := range tokens[i*width:][:width] {
			if p != Max || i == skipped {
				totals[j] += weight * float64(x)
			} else {
				totals[j] = max(totals[j], float64(x))
			}
		}
	}
	switch p {
	case MeanByRoot:
		divisor = math.Sqrt(divisor)
	case Max:
		divisor = 1
	}
	for _, total := range totals {
		dst = append(dst, float32(total/divisor))
	}
	return dst
}

// readPooling takes either form of the module's file: a flag for each mode, or their names.
func readPooling(path string) (modes []Pooling, skipsPrompt bool, err error) {
	var config map[string]any
	if err := readJSON(path, &config); err != nil {
		return nil, false, err
	}
	switch named := config["pooling_mode"].(type) {
	case string:
		modes = []Pooling{Pooling(named)}
	case []any:
		for _, name := range named {
			modes = append(modes, Pooling(fmt.Sprint(name)))
		}
	default:
		flags := []string{"cls_token", "max_tokens", "mean_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken"}
		for i, mode := range Poolings() {
			if config["pooling_mode_"+flags[i]] == true {
				modes = append(modes, mode)
			}
		}
		if modes == nil {
			modes = []Pooling{Mean}
		}
	}
	if len(modes) == 0 {
		return nil, false, fmt.Errorf("%s names no pooling", path)
	}
	return modes, config["include_prompt"] == false, nil
}
