package openai

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kn/kn/serve/internal/refusal"
	"github.com/kn/kn/text"
	"github.com/kn/kn/text/chat"
)

const hello = `"messages":[{"role":"user","content":"hi"}]`

func choices(read func([]byte) (*Completion, error), body string) ([]text.Request, error) {
	c, err := read([]byte(body))
	if err != nil {
		return nil, err
	}
	return c.Choices(text.Settings{Temperature: 0.7, TopK: 50}, 100)
}

func TestRequestsBecomeSettings(t *testing.T) {
	hi := []chat.Message{{Role: "user", Content: "hi"}}
	usual := text.Settings{MaxTokens: 100, Temperature: 0.7, TopK: 50}
	short := text.Settings{MaxTokens: 16, Temperature: 0.7, TopK: 50}
	for body, want := range map[string][]text.Request{
		`{` + hello + `,"tools":[],"tool_choice":"none","response_format":{ "type": "text" },"user":"u","audio":null,"stop":null}`: {
			{Messages: hi, Settings: usual}},
		`{` + hello + `,"temperature":0,"top_k":-1,"max_completion_tokens":3,"stop":"x","logprobs":true,"top_logprobs":2}`: {
			{Messages: hi, Settings: text.Settings{MaxTokens: 3, Stop: []string{"x"}, LogProbabilities: true, Alternatives: 2}}},
		`{` + hello + `,"top_p":0,"seed":5,"n":2}`: {
			{Messages: hi, Settings: text.Settings{MaxTokens: 100, Temperature: 0.7, TopK: 1, Seed: new(uint64(5))}},
			{Messages: hi, Settings: text.Settings{MaxTokens: 100, Temperature: 0.7, TopK: 1, Seed: new(uint64(6))}}},
		`{"messages":[{"role":"developer","content":[{"type":"text","text":"a"},{"type":"text","text":"b"}],"refusal":null}]}`: {
			{Messages: []chat.Message{{Role: "system", Content: "a\nb"}}, Settings: usual}},
		`{"prompt":["a","b"]}`: {{Text: "a", Settings: short}, {Text: "b", Settings: short}},
		`{"prompt":[1,2]}`:     {{IDs: []int{1, 2}, Settings: short}},
		`{"prompt":[[1],[2]]}`: {{IDs: []int{1}, Settings: short}, {IDs: []int{2}, Settings: short}},
	} {
		read := ReadChat
		if strings.Contains(body, "prompt") {
			read = ReadCompletion
		}
		got, err := choices(read, body)
		for i := range got {
			if len(got[i].Settings.Stop) == 0 {
				got[i].Settings.Stop = nil
			}
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", body, err, diff)
		}
	}
}

func TestAModelsStopStringsHoldUnlessOthersAreGiven(t *testing.T) {
	for more, want := range map[string]string{"": "own", `,"stop":null`: "own", `,"stop":"x"`: "x"} {
		c, err := ReadChat([]byte(`{` + hello + more + `}`))
		if err != nil {
			t.Fatal(err)
		}
		got, err := c.Choices(text.Settings{Stop: []string{"own"}}, 100)
		if err != nil || !cmp.Equal(got[0].Settings.Stop, []string{want}) {
			t.Errorf("%s: got %v and %v", more, got, err)
		}
	}
}

var readers = map[string]func(string) error{
	"chat":       func(body string) error { _, err := choices(ReadChat, body); return err },
	"completion": func(body string) error { _, err := choices(ReadCompletion, body); return err },
	"embedding":  func(body string) error { _, err := ReadEmbedding([]byte(body)); return err },
	"rerank":     func(body string) error { _, err := ReadRerank([]byte(body)); return err },
}

var badRequests = []struct{ reader, body, want string }{
	{"chat", `{` + hello + `,"tools":[{"type":"function"}]}`, `"tools" is not supported`},
	{"chat", `{` + hello + `,"response_format":{"type":"json_object"}}`, `"response_format" is not supported`},
	{"chat", `{` + hello + `,"logit_bias":{"1":5}}`, `"logit_bias" is not supported`},
	{"chat", `{` + hello + `,"add_generation_prompt":false}`, "is not supported"},
	{"chat", `{` + hello + `,"temperature":"hot"}`, `"temperature" must be a number`},
	{"chat", `{` + hello + `,"max_tokens":0}`, "at least 1"},
	{"chat", `{` + hello + `,"max_tokens":101}`, "at most 100"},
	{"chat", `{` + hello + `,"n":33}`, "at most 32"},
	{"chat", `{` + hello + `,"top_logprobs":1}`, "needs logprobs"},
	{"chat", `{"messages":[]}`, `"messages" is missing`},
	{"chat", `{"messages":[{"role":"tool","content":""}]}`, "the role of message 0"},
	{"chat", `{"messages":[{"role":"user"}]}`, "no content"},
	{"chat", `{"messages":[{"role":"user","content":"a","name":"b"}]}`, `"name" is not supported`},
	{"chat", `{"messages":[{"role":"user","content":[{"type":"image_url"}]}]}`, `"image_url" is not supported`},
	{"completion", `{"prompt":"a","echo":true}`, `"echo" is not supported`},
	{"completion", `{"prompt":{}}`, "must be a string or a list"},
	{"completion", `{"prompt":[1,null]}`, "must be a string or a list"},
	{"embedding", `{"input":[[1,2]]}`, "ids of tokens"},
	{"embedding", `{"input":["a",null]}`, "list of strings"},
	{"embedding", `{"input":[]}`, `"input" is missing`},
	{"embedding", `{"input":"a","encoding_format":"int8"}`, "float or base64"},
	{"embedding", "{\"input\":\"\xff\"}", "invalid UTF-8"},
	{"rerank", `{"query":"q","documents":[{"image":"x"}]}`, `an object with a "text"`},
	{"rerank", `{"query":"q","documents":["a"],"top_n":0}`, "at least 1"},
	{"rerank", `{"query":"q","documents":["a"],"max_tokens_per_doc":5}`, "is not supported"},
}

func TestBadRequests(t *testing.T) {
	for _, c := range badRequests {
		if err := readers[c.reader](c.body); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.body, err, c.want)
		}
	}
}

func FuzzRequests(f *testing.F) {
	for _, c := range badRequests {
		f.Add(c.body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for name, read := range readers {
			err := read(body)
			if told, ok := errors.AsType[*refusal.Error](err); err != nil && (!ok || told.Status/100 != 4) {
				t.Errorf("%s: %v is not a refusal", name, err)
			}
		}
	})
}

func TestTheLogProbabilitiesOfACompletion(t *testing.T) {
	c, err := ReadCompletion([]byte(`{"prompt":"a","logprobs":1}`))
	if err != nil {
		t.Fatal(err)
	}
	reply := c.NewReply("m")
	reply.Add(text.Token{Text: "é", LogProbability: -1, Alternatives: []text.Alternative{{Text: "x", LogProbability: math.Inf(-1)}}, PromptTokens: 4})
	reply.Add(text.Token{Text: "b", LogProbability: -2, PromptTokens: 4})
	reply.Add(text.Token{End: text.EndToken, PromptTokens: 4})
	got, err := json.Marshal(reply.End())
	want := `"choices":[{"index":0,"text":"éb","logprobs":{"text_offset":[0,1],"token_logprobs":[-1,-2],"tokens":["é","b"],` +
		`"top_logprobs":[{"x":-9999},{}]},"finish_reason":"stop"}],"usage":{"prompt_tokens":4,"completion_tokens":3,"total_tokens":7}}`
	if err != nil || !strings.HasSuffix(string(got), want) {
		t.Errorf("got %s, %v", got, err)
	}
}
