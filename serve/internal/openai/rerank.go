package openai

import (
	"cmp"
	"crypto/rand"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kn/kn/serve/internal/decode"
	"github.com/kn/kn/serve/internal/refusal"
)

// A RerankRequest is the body for /v1/rerank.
type RerankRequest struct {
	Model           string                `json:"model"`
	Query           string                `json:"query"`
	Documents       decode.List[document] `json:"documents"`
	Top             *int                  `json:"top_n"`
	ReturnDocuments bool                  `json:"return_documents"`
	Others          others                `json:",embed"`
}

// A document is a string, or an object that has one as its text.
type document string

func (d *document) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	if in.PeekKind() == '"' {
		return json.UnmarshalDecode(in, (*string)(d))
	}
	var object struct {
		Text *string `json:"text"`
	}
	if in.PeekKind() == '{' {
		if err := json.UnmarshalDecode(in, &object); err != nil {
			return err
		}
	}
	if object.Text == nil {
		return refusal.Bad(`it must be a string, or an object with a "text"`)
	}
	*d = document(*object.Text)
	return nil
}

// ReadRerank checks all that does not depend on the model.
func ReadRerank(body []byte) (*RerankRequest, error) {
	r := new(RerankRequest)
	switch err := cmp.Or(decode.JSON(body, r), checkOthers(r.Others)); {
	case err != nil:
		return nil, err
	case r.Query == "":
		return nil, missing("query")
	case len(r.Documents) == 0:
		return nil, missing("documents")
	case r.Top != nil && *r.Top < 1:
		return nil, refusal.Bad("top_n is %d, but must be at least 1", *r.Top).In("top_n")
	}
	return r, nil
}

// Texts returns the documents.
func (r *RerankRequest) Texts() []string {
	all := make([]string, len(r.Documents))
	for i, d := range r.Documents {
		all[i] = string(d)
	}
	return all
}

// Answer returns the body that has the best documents first.
func (r *RerankRequest) Answer(model string, scores []float32, tokens int) any {
	type result struct {
		Index    int                 `json:"index"`
		Score    float32             `json:"relevance_score"`
		Document map[string]document `json:"document,omitempty"`
	}
	results := make([]result, len(scores))
	for i, score := range scores {
		if results[i] = (result{Index: i, Score: score}); r.ReturnDocuments {
			results[i].Document = map[string]document{"text": r.Documents[i]}
		}
	}
	slices.SortStableFunc(results, func(a, b result) int { return cmp.Compare(b.Score, a.Score) })
	if r.Top != nil {
		results = results[:min(*r.Top, len(results))]
	}
	return map[string]any{
		"id": "rerank-" + rand.Text(), "model": model, "results": results, "usage": Usage{PromptTokens: tokens, TotalTokens: tokens},
	}
}
