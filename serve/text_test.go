package serve

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kn/kn/internal/testing/texttest"
	"github.com/kn/kn/serve/internal/batch"
	"github.com/kn/kn/text"
	"github.com/kn/kn/text/chat"
)

func parse[T any](t *testing.T, body string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(body), &value); err != nil {
		t.Errorf("%v in %s", err, body)
	}
	return value
}

func near(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }

func TestEmbeddingsFromManyClients(t *testing.T) {
	path := texttest.Embedder(t)
	s := start(t, Config{Models: only(path)})
	direct := s.slots[0].peek().embedder
	e, gate := s.slots[0].peek(), make(chan struct{})
	e.embeddings = batch.New(batch.Limits{Slots: 1, Waiting: 24, Rows: 6, Bytes: batchBytes}, e.slot.metrics,
		func(ctx context.Context, requests []*embedding) error {
			<-gate
			return e.embedAll(ctx, requests)
		})
	var clients sync.WaitGroup
	for i := range 24 {
		clients.Go(func() {
			texts := []string{strings.Repeat("a", 1+i), fmt.Sprint("b", i)}
			if i%8 == 0 {
				s.expect(400, "text 1: the text has 72 tokens", "/v1/embeddings", fmt.Sprintf(`{"input":["a",%q]}`, strings.Repeat("a", 70)))
				return
			}
			want, err := direct.Embed(t.Context(), texts)
			got := parse[struct {
				Data  []struct{ Embedding []float32 }
				Usage map[string]int
			}](t, s.expect(200, "", "/v1/embeddings", fmt.Sprintf(`{"model":"m","input":[%q,%q]}`, texts[0], texts[1])))
			if err != nil || len(got.Data) != 2 || got.Usage["total_tokens"] != want.Tokens ||
				!slices.EqualFunc(got.Data[0].Embedding, want.Vectors[0], near) || !slices.EqualFunc(got.Data[1].Embedding, want.Vectors[1], near) {
				t.Errorf("%q: got %v, want %v, %v", texts, got, want, err)
			}
		})
	}
	s.await(`kn_queue_length{model="m"} 23`)
	close(gate)
	clients.Wait()
	s.expect(400, `"param":"dimensions"`, "/v1/embeddings", `{"input":"a","dimensions":3}`)
	s.expect(400, "no prompt named", "/v1/embeddings", `{"input":"a","prompt_name":"query"}`)
	s.expect(404, `"code":"model_not_found"`, "/v1/embeddings", `{"input":"a","model":"other"}`)
	s.expect(400, "is for embedding", "/v1/completions", `{"prompt":"a"}`)
	s.expect(200, `"name":"last_hidden_state"`, "/v2/models/m", "")
}

func TestRerank(t *testing.T) {
	s := start(t, Config{Models: only(texttest.Reranker(t))})
	documents := []string{"one", "two", "three"}
	want, err := s.slots[0].peek().reranker.Score(t.Context(), "q", documents)
	if err != nil {
		t.Fatal(err)
	}
	got := parse[struct {
		Results []struct {
			Index    int
			Score    float32 `json:"relevance_score"`
			Document struct{ Text string }
		}
	}](t, s.expect(200, "", "/v1/rerank", `{"query":"q","documents":["one",{"text":"two"},"three"],"top_n":2,"return_documents":true}`))
	if len(got.Results) != 2 {
		t.Fatalf("got %v", got)
	}
	for i, result := range got.Results {
		if best := slices.Sorted(slices.Values(want.Values))[2-i]; !near(result.Score, best) ||
			!near(want.Values[result.Index], best) || result.Document.Text != documents[result.Index] {
			t.Errorf("got %v, from the scores %v", got, want.Values)
		}
	}
}

func TestAModelForAnotherTaskTakesTensors(t *testing.T) {
	tagger := texttest.EmbedderFiles().With(texttest.Folder{"modules.json": nil}).In(t)
	s := start(t, Config{Models: []Model{
		{Name: "tagger", Path: filepath.Join(tagger, "onnx", "model.onnx")}, {Name: "classifier", Path: texttest.Classifier(t)},
	}})
	s.expect(200, `"last_hidden_state"`, "/v2/models/tagger", "")
	s.expect(200, `"logits"`, "/v2/models/classifier", "")
	s.expect(400, "is for tensors", "/v1/embeddings", `{"model":"tagger","input":"a"}`)
	s.expect(400, `"param":"model"`, "/v1/embeddings", `{"input":"a"}`)
}

const chatPath = "/v1/chat/completions"

func chatBody(content, more string) string {
	return fmt.Sprintf(`{"messages":[{"role":"user","content":%q}]%s}`, content, more)
}

func TestChatsAtOnceEqualThoseAlone(t *testing.T) {
	s := start(t, Config{Models: only(texttest.Generator(t)), Limits: Limits{Tokens: 12, Generations: 3}})
	replies := map[string]string{}
	for _, content := range []string{"a", "bb", "ccc", "dddd"} {
		r := text.Request{Messages: []chat.Message{{Role: "user", Content: content}}, Settings: text.Settings{MaxTokens: 12}}
		for token, err := range s.slots[0].peek().generator.Generate(t.Context(), r) {
			if replies[content] += token.Text; err != nil {
				t.Fatal(err)
			}
		}
	}
	var clients sync.WaitGroup
	for content, want := range replies {
		usage := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":12,"total_tokens":%d}`, 19+len(content), 31+len(content))
		clients.Go(func() {
			s.expect(200, fmt.Sprintf(`"content":%q},"logprobs":null,"finish_reason":"length"}],%s`, want, usage), chatPath, chatBody(content, ""))
		})
		clients.Go(func() {
			events := s.expect(200, `"choices":[],`+usage+"}\n\ndata: [DONE]\n\n", chatPath,
				chatBody(content, `,"stream":true,"stream_options":{"include_usage":true}`))
			got := ""
			for event := range strings.SplitSeq(strings.TrimSuffix(events, "\n\ndata: [DONE]\n\n"), "\n\n") {
				for _, choice := range parse[struct {
					Choices []struct{ Delta chat.Message }
				}](t, strings.TrimPrefix(event, "data: ")).Choices {
					got += choice.Delta.Content
				}
			}
			if got != want {
				t.Errorf("streamed %q, want %q", got, want)
			}
		})
	}
	clients.Wait()
	s.expect(200, `kn_tokens_total{kind="generated",model="m"} 96`, "/metrics", "")
	s.expect(200, `"content":""},"logprobs":null,"finish_reason":"stop"`, chatPath, chatBody("a", fmt.Sprintf(`,"stop":%q`, replies["a"][:2])))
	s.expect(200, `"prompt_tokens":3,"completion_tokens":8`, "/v1/completions", `{"prompt":["a","bc"],"n":2,"max_tokens":2}`)
	s.expect(413, `"param":"max_tokens"`, chatPath, chatBody("a", `,"max_tokens":13`))
	s.expect(400, "temperature", chatPath, chatBody("a", `,"temperature":-1`))
	s.expect(400, `"code":"context_length_exceeded"`, chatPath, chatBody(strings.Repeat("a", 300), `,"stream":true`))
}

func TestAClientThatHangsUpStopsItsGeneration(t *testing.T) {
	s := start(t, Config{Models: only(texttest.Generator(t)), Limits: Limits{Generations: 1}})
	// The stream is far longer than the connection's buffers, so it cannot end before the client has left.
	s.useHTTP2()
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	response, err := s.client.Do(request(ctx, "http://"+s.address+chatPath, chatBody("a", `,"stream":true,"n":32,"logprobs":true,"top_logprobs":20`)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if line, err := bufio.NewReader(response.Body).ReadString('\n'); !strings.Contains(line, `"role":"assistant"`) {
		t.Fatalf("got %q, %v", line, err)
	}
	hangUp()
	s.await(`kn_requests_total{code="499",model="m",route="chat"} 1`)
	s.expect(200, "", chatPath, chatBody("a", `,"max_tokens":1`))
}
