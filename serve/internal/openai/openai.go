// Package openai has the requests and answers of OpenAI's API, and those of Cohere and Jina for reranking.
package openai

import (
	"maps"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kn/kn/serve/internal/decode"
	"github.com/kn/kn/serve/internal/refusal"
)

// Usage counts tokens.
type Usage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens,omitempty"`
	TotalTokens      int `json:"total_tokens"`
}

// Model is an item of /v1/models.
type Model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

// ErrorOf returns the body for a refusal.
func ErrorOf(e *refusal.Error) any {
	kind := "invalid_request_error"
	if e.Status == http.StatusTooManyRequests {
		kind = "rate_limit_error"
	} else if e.Status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	orNull := func(s string) any {
		if s == "" {
			return nil
		}
		return s
	}
	return map[string]any{"error": map[string]any{"message": e.Message, "type": kind, "param": orNull(e.Field), "code": orNull(e.Code)}}
}

// others holds the fields of an object that its struct has no place for.
type others = map[string]jsontext.Value

// remarks are fields that cannot change an answer.
var remarks = []string{
	"user", "metadata", "store", "service_tier", "safety_identifier", "prompt_cache_key", "prompt_cache_retention",
	"cache_control", "parallel_tool_calls", "prediction", "priority",
}

// idleValues are, for fields that kn does not support, the values that ask for nothing. So does null, for any field.
var idleValues = map[string][]string{
	"tools": {`[]`}, "tool_choice": {`"none"`, `"auto"`}, "functions": {`[]`}, "function_call": {`"none"`, `"auto"`},
	"tool_calls": {`[]`}, "annotations": {`[]`}, "response_format": {`{"type":"text"}`}, "modalities": {`["text"]`},
	"logit_bias": {`{}`}, "reasoning_effort": {`"none"`}, "echo": {`false`}, "best_of": {`1`}, "suffix": {`""`},
}

// checkOthers refuses any field that may have been meant to change the answer.
func checkOthers(fields others) error {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := fields[name]
		isIdle := value.Kind() == 'n' || value.Compact() == nil && slices.Contains(idleValues[name], string(value))
		if !isIdle && !slices.Contains(remarks, name) {
			return refusal.Bad("the field %.100q is not supported", name).Coded("unsupported_parameter").In(name)
		}
	}
	return nil
}

// texts is one string, or a list of them.
type texts []string

func (t *texts) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	var list decode.List[jsontext.Value]
	var err error
	switch in.PeekKind() {
	case '[', 'n':
		err = json.UnmarshalDecode(in, &list)
	default:
		list = append(list, nil)
		err = json.UnmarshalDecode(in, &list[0])
	}
	*t = make(texts, len(list))
	for i, value := range list {
		if err == nil && (value.Kind() != '"' || json.Unmarshal(value, &(*t)[i]) != nil) {
			err = refusal.Bad("it must be a string or a list of strings, and cannot be the ids of tokens")
		}
	}
	return err
}

func missing(field string) error { return refusal.Bad("%q is missing or empty", field).In(field) }
