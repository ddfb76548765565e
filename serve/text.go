package serve

import (
	"context"
	"net/http"

	"github.com/kn/kn/serve/internal/batch"
	"github.com/kn/kn/serve/internal/openai"
	"github.com/kn/kn/serve/internal/refusal"
	"github.com/kn/kn/text"
)

func (h *Handler) addTextRoutes() {
	const get, post = http.MethodGet, http.MethodPost
	h.add(route{name: "models", method: get, answer: answerModels}, "/v1/models")
	h.add(route{name: "models", method: get, answer: answerModel}, "/v1/models/{model...}")
	h.add(route{name: "embeddings", method: post, answer: answerEmbeddings}, "/v1/embeddings")
	h.add(route{name: "rerank", method: post, answer: answerRerank}, "/v1/rerank", "/v2/rerank")
	h.add(route{name: "chat", method: post, answer: answerWith(openai.ReadChat)}, "/v1/chat/completions")
	h.add(route{name: "completions", method: post, answer: answerWith(openai.ReadCompletion)}, "/v1/completions")
}

func (h *Handler) describe(s *slot) openai.Model {
	return openai.Model{ID: s.Name, Object: "model", Created: h.started.Unix(), OwnedBy: serverName}
}

func answerModels(x *exchange) error {
	models := make([]openai.Model, len(x.slots))
	for i, s := range x.slots {
		models[i] = x.describe(s)
	}
	return x.sendJSON(map[string]any{"object": "list", "data": models})
}

func answerModel(x *exchange) error {
	if err := x.findByPath(); err != nil {
		return err
	}
	return x.sendJSON(x.describe(x.slot))
}

// textGrowth is the memory for each byte of a request with text: decoded, normalised and as tokens.
const textGrowth = 64

func readText[Request any](x *exchange, read func([]byte) (*Request, error)) (*Request, error) {
	body, err := x.body()
	if err != nil {
		return nil, err
	} else if err := x.memory.Take(textGrowth * int64(len(body))); err != nil {
		return nil, err
	}
	return read(body)
}

// withText calls body with the named model, which must be of a kind. The only model that there is needs no name.
func (x *exchange) withText(name string, kind text.Kind, body func(*edition) error) error {
	if name == "" && len(x.slots) > 1 {
		return refusal.Bad(`"model" is missing: /v1/models lists them`).In("model")
	} else if name == "" {
		name = x.slots[0].Name
	}
	if err := x.find(name, ""); err != nil {
		return err
	}
	e, err := x.use()
	if err != nil {
		return err
	}
	defer e.release()
	if e.words == nil || e.kind != kind {
		return refusal.Bad("the model %q is for %s, and not for %v", name, e.serves(), kind).In("model")
	}
	return body(e)
}

// A textJob is the work of one request for a reranker or a generator.
type textJob func(context.Context) error

// runText gets one job at a time, since they have no keys. A generator shares its steps among those that run at once.
func runText(ctx context.Context, jobs []textJob) error { return jobs[0](ctx) }

// inTurn runs some work once the model has a slot for it.
func (e *edition) inTurn(ctx context.Context, work textJob) error {
	return e.queue.Do(ctx, batch.Job[textJob]{Work: work})
}
