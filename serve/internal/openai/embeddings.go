package openai

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"

	"github.com/kn/kn/serve/internal/decode"
	"github.com/kn/kn/serve/internal/refusal"
)

// An EmbeddingRequest is the body for /v1/embeddings.
type EmbeddingRequest struct {
	Model      string `json:"model"`
	Input      texts  `json:"input"`
	Encoding   string `json:"encoding_format"`
	Dimensions *int   `json:"dimensions"`
	// Prompt is kn's own field. It names one of the model's prompts.
	Prompt string `json:"prompt_name"`
	Others others `json:",embed"`
}

// ReadEmbedding checks all that does not depend on the model.
func ReadEmbedding(body []byte) (*EmbeddingRequest, error) {
	r := new(EmbeddingRequest)
	switch err := cmp.Or(decode.JSON(body, r), checkOthers(r.Others)); {
	case err != nil:
		return nil, err
	case len(r.Input) == 0:
		return nil, missing("input")
	case r.Encoding != "" && r.Encoding != "float" && r.Encoding != "base64":
		return nil, refusal.Bad("encoding_format is %.40q, but must be float or base64", r.Encoding).In("encoding_format")
	}
	return r, nil
}

// Answer returns the body that has the vectors.
func (r *EmbeddingRequest) Answer(model string, vectors [][]float32, tokens int) any {
	type embedding struct {
		Object    string `json:"object"`
		Index     int    `json:"index"`
		Embedding any    `json:"embedding"`
	}
	data := make([]embedding, len(vectors))
	for i, vector := range vectors {
		if data[i] = (embedding{"embedding", i, vector}); r.Encoding == "base64" {
			raw, _ := binary.Append(nil, binary.LittleEndian, vector) // it fails only for other types
			data[i].Embedding = base64.StdEncoding.EncodeToString(raw)
		}
	}
	return map[string]any{"object": "list", "model": model, "data": data, "usage": Usage{PromptTokens: tokens, TotalTokens: tokens}}
}
