package text_test

import (
	"bytes"
	"errors"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/testing/texttest"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
	"github.com/kn/kn/text"
	"github.com/kn/kn/text/tokenizer"
)

type (
	files  = texttest.Folder
	object = texttest.Object
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		if closer, ok := any(value).(io.Closer); ok {
			t.Cleanup(func() { closer.Close() })
		}
		return value
	}
}

func expectNear[T float32 | float64](t *testing.T, what any, got, want []T) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(x, y T) bool { return math.Abs(float64(x-y)) < 2e-5 }) {
		t.Errorf("%v: got %v, want %v", what, got, want)
	}
}

func expectError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

// runAlone gives the model one text or a pair, with no help from package text.
func runAlone(t *testing.T, folder string, parts ...string) []float32 {
	words := must(tokenizer.Open(filepath.Join(folder, "tokenizer.json")))(t)
	encoding := must(words.Encode(parts[0], tokenizer.Options{}))(t)
	if len(parts) == 2 {
		encoding = must(words.EncodePair(parts[0], parts[1], tokenizer.Options{}))(t)
	}
	m := must(kn.Open(filepath.Join(folder, "onnx/model.onnx")))(t)
	out := must(m.Run(t.Context(), kn.Tensors{
		"input_ids": row(encoding.IDs), "token_type_ids": row(encoding.TypeIDs), "attention_mask": row(slices.Repeat([]int{1}, len(encoding.IDs))),
	}))(t)
	return must(tensor.Data[float32](out[m.Outputs()[0].Name]))(t)
}

func row(values []int) *tensor.Tensor {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return tensor.Of(wide, 1, len(wide))
}

// weighted adds up the tokens' vectors.
func weighted(states []float32, weight func(token, count int) float64) []float32 {
	sums := make([]float32, texttest.Width)
	for i, x := range states {
		sums[i%len(sums)] += x * float32(weight(i/len(sums), len(states)/len(sums)))
	}
	return sums
}

func when(condition bool, x float64) float64 { return map[bool]float64{true: x}[condition] }

func mean(_, count int) float64 { return 1 / float64(count) }

var sentences = []string{"a long sentence about nothing much", "", "b", "two words", "ten words", "c 4", strings.Repeat("x ", 62)}

func TestPoolings(t *testing.T) {
	folder := texttest.EmbedderFiles().With(files{"modules.json": nil}).In(t)
	_, err := text.OpenEmbedder(folder)
	expectError(t, err, "name one of")
	for pooling, weight := range map[text.Pooling]func(token, count int) float64{
		text.FirstToken:   func(token, _ int) float64 { return when(token == 0, 1) },
		text.LastToken:    func(token, count int) float64 { return when(token == count-1, 1) },
		text.Mean:         mean,
		text.MeanByRoot:   func(_, count int) float64 { return 1 / math.Sqrt(float64(count)) },
		text.WeightedMean: func(token, count int) float64 { return 2 * float64(token+1) / float64(count*(count+1)) },
		text.Max:          nil,
	} {
		got := must(must(text.OpenEmbedder(folder, text.WithPooling(pooling)))(t).Embed(t.Context(), sentences))(t)
		for i, sentence := range sentences {
			states := runAlone(t, folder, sentence)
			want := slices.Clone(states[:texttest.Width])
			for j, x := range states {
				want[j%len(want)] = max(want[j%len(want)], x)
			}
			if weight != nil {
				want = weighted(states, weight)
			}
			expectNear(t, []any{pooling, sentence}, got.Vectors[i], want)
			got.Tokens -= len(states) / texttest.Width
		}
		if got.Tokens != 0 {
			t.Errorf("the count of tokens is off by %d", got.Tokens)
		}
	}
}

func TestModulesAndPrompts(t *testing.T) {
	weights := make([]float32, 2*2*texttest.Width)
	weights[0], weights[3*texttest.Width+1] = 0.5, 0.25 // the first token's first value, and the mean's second
	var dense bytes.Buffer
	tensors := kn.Tensors{"linear.weight": tensor.Of(weights, 2, 2*texttest.Width), "linear.bias": tensor.Of([]float32{0.1, 0}, 2)}
	must(0, tensorio.WriteAll(&dense, tensorio.Safetensors, tensors))(t)
	folder := texttest.EmbedderFiles().With(files{
		"modules.json":        texttest.Modules("Pooling", "Dense", "Normalize"),
		"Pooling/config.json": "\ufeff" + `{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": true, "include_prompt": false}`,
		"Dense/config.json":   object{"activation_function": "torch.nn.modules.activation.Tanh"}, "Dense/model.safetensors": dense.Bytes(),
		"config_sentence_transformers.json": object{"prompts": object{"query": "q ", "passage": "doc "}, "default_prompt_name": "passage"},
	}).In(t)
	e := must(text.OpenEmbedder(filepath.Join(folder, "onnx/model.onnx")))(t)
	for prompt, options := range map[string][]text.EmbedOption{"doc ": nil, "q ": {text.WithPrompt("query")}} {
		states, skipped := runAlone(t, folder, prompt+"hello"), len(prompt)
		rest := weighted(states, func(token, count int) float64 { return when(token >= skipped, 1/float64(count-skipped)) })
		x, y := math.Tanh(float64(0.5*states[0]+0.1)), math.Tanh(float64(0.25*rest[1]))
		got := must(e.Embed(t.Context(), []string{"hello"}, options...))(t).Vectors[0]
		expectNear(t, prompt, got, []float32{float32(x / math.Hypot(x, y)), float32(y / math.Hypot(x, y))})
	}
	if _, err := e.Embed(t.Context(), nil, text.WithPrompt("other")); !errors.Is(err, text.ErrInput) || e.Dimensions() != 2 {
		t.Errorf("got the error %v, and %d dimensions", err, e.Dimensions())
	}
}

func TestBadFolders(t *testing.T) {
	for words, changes := range map[string]files{
		"LSTM":                  {"modules.json": texttest.Modules("Pooling", "LSTM")},
		"leads out":             {"modules.json": []object{{"path": "../x", "type": "sentence_transformers.models.Pooling"}}},
		`"median"`:              {"Pooling/config.json": object{"pooling_mode": "median"}},
		"config.json":           {"config.json": "{"},
		"chat template":         {"sentence_bert_config.json": object{"modality_config": object{"message": object{}}}},
		"SparseEncoder":         {"config_sentence_transformers.json": object{"model_type": "SparseEncoder"}},
		"from token_embeddings": {"modules.json": texttest.Modules("Pooling", "Dense"), "Dense/config.json": object{"module_input_name": "token_embeddings"}},
		"no tokenizer.json":     {"tokenizer.json": nil},
		"no ONNX file":          {"onnx/model.onnx": nil},
		"several":               {"onnx/model.onnx": nil, "a.onnx": "", "onnx/b.onnx": ""},
	} {
		_, err := text.OpenEmbedder(texttest.EmbedderFiles().With(changes).In(t))
		expectError(t, err, words)
	}
}

func TestLongTexts(t *testing.T) {
	folder := texttest.EmbedderFiles().With(files{"sentence_bert_config.json": object{"max_seq_length": 6}}).In(t)
	texts := []string{"abcd", "abcdefg"}
	_, err := must(text.OpenEmbedder(folder))(t).Embed(t.Context(), texts)
	item, _ := errors.AsType[*text.ItemError](err)
	long, _ := errors.AsType[*text.TooLongError](err)
	if item == nil || item.Index != 1 || long == nil || *long != (text.TooLongError{Tokens: 9, Limit: 6}) || !errors.Is(err, text.ErrInput) {
		t.Errorf("got the error %v", err)
	}
	got := must(must(text.OpenEmbedder(folder, text.WithTruncation()))(t).Embed(t.Context(), texts))(t)
	expectNear(t, "truncated", got.Vectors[1], got.Vectors[0])
}

func TestRerankerAndClassifier(t *testing.T) {
	folder, texts := texttest.Reranker(t), sentences[:6]
	scores := must(must(text.OpenReranker(folder))(t).Score(t.Context(), "which", texts))(t)
	for i, document := range texts {
		logit := runAlone(t, folder, "which", document)[0]
		expectNear(t, document, scores.Values[i:i+1], []float32{float32(1 / (1 + math.Exp(-float64(logit))))})
	}
	folder = texttest.Classifier(t)
	c := must(text.OpenClassifier(folder))(t)
	for i, p := range must(c.Classify(t.Context(), texts))(t).Probabilities {
		logits := runAlone(t, folder, texts[i])
		expectNear(t, texts[i], []float32{p[0] + p[1] + p[2], float32(math.Log(float64(p[2] / p[0])))}, []float32{1, logits[2] - logits[0]})
	}
	if !slices.Equal(c.Labels(), []string{"cold", "mild", "hot"}) {
		t.Errorf("the labels are %q", c.Labels())
	}
	_, err := must(text.OpenReranker(folder))(t).Score(t.Context(), "which", texts)
	expectError(t, err, "3 logits")
}

func TestKindOf(t *testing.T) {
	for want, folder := range map[text.Kind]string{
		text.Embedding: texttest.Embedder(t), text.Reranking: texttest.Reranker(t), text.Classification: texttest.Classifier(t),
		text.Generation: texttest.Generator(t), text.None: texttest.EmbedderFiles().With(files{"tokenizer.json": nil}).In(t),
	} {
		if got := must(text.KindOf(folder))(t); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestNeighboursChangeNothingWhereTheMaskLeaks(t *testing.T) {
	e := must(text.OpenEmbedder(texttest.LeakyFiles().In(t)))(t)
	for i, got := range must(e.Embed(t.Context(), sentences))(t).Vectors {
		expectNear(t, sentences[i], got, must(e.Embed(t.Context(), sentences[i:i+1]))(t).Vectors[0])
	}
}

func TestOnlyThePoolingsThatAreOnCount(t *testing.T) {
	folder := texttest.EmbedderFiles().With(files{
		"modules.json": texttest.Modules("Pooling"), "Pooling/config.json": object{"pooling_mode_cls_token": true},
	}).In(t)
	got := must(must(text.OpenEmbedder(folder))(t).Embed(t.Context(), []string{"hi"}))(t)
	expectNear(t, "first", got.Vectors[0], runAlone(t, folder, "hi")[:texttest.Width])
}

func TestVectorsAreCutAfterTheirModules(t *testing.T) {
	whole := must(must(text.OpenEmbedder(texttest.Embedder(t)))(t).Embed(t.Context(), []string{"hi"}))(t)
	e := must(text.OpenEmbedder(texttest.EmbedderFiles().With(files{"config_sentence_transformers.json": object{"truncate_dim": 5}}).In(t)))(t)
	if expectNear(t, "cut", must(e.Embed(t.Context(), []string{"hi"}))(t).Vectors[0], whole.Vectors[0][:5]); e.Dimensions() != 5 {
		t.Errorf("there are %d dimensions", e.Dimensions())
	}
}

func TestAPromptWithNoEndTokenIsLeftOutWhole(t *testing.T) {
	all := texttest.EmbedderFiles().With(files{
		"modules.json": texttest.Modules("Pooling"), "Pooling/config.json": object{"pooling_mode": "mean", "include_prompt": false},
		"config_sentence_transformers.json": object{"prompts": object{"query": "ab "}, "default_prompt_name": "query"},
	})
	delete(all["tokenizer.json"].(object), "post_processor")
	folder := all.In(t)
	want := weighted(runAlone(t, folder, "ab cde"), func(token, _ int) float64 { return when(token >= 2, 1.0/3) })
	expectNear(t, "cde", must(must(text.OpenEmbedder(folder))(t).Embed(t.Context(), []string{"cde"}))(t).Vectors[0], want)
}

func TestACrossEncodersOwnFiles(t *testing.T) {
	stated := object{"activation_fn": "torch.nn.modules.linear.Identity", "prompts": object{"rank": "q "}, "default_prompt_name": "rank"}
	all := texttest.HeadFiles("relevant").With(files{"modules.json": texttest.Modules(), "config_sentence_transformers.json": stated})
	folder := all.In(t)
	got := must(must(text.OpenReranker(folder))(t).Score(t.Context(), "which", []string{"this"}))(t)
	expectNear(t, "logit", got.Values, runAlone(t, folder, "q which", "this"))
	_, err := text.OpenReranker(all.With(files{"modules.json": texttest.Modules("LogitScore")}).In(t))
	expectError(t, err, "LogitScore")
}

func TestSeveralLabels(t *testing.T) {
	all := texttest.HeadFiles("cold", "wet")
	all["config.json"].(object)["problem_type"] = "multi_label_classification"
	folder := all.In(t)
	want := runAlone(t, folder, "rain")
	for i, logit := range want {
		want[i] = float32(1 / (1 + math.Exp(-float64(logit))))
	}
	expectNear(t, "rain", must(must(text.OpenClassifier(folder))(t).Classify(t.Context(), []string{"rain"}))(t).Probabilities[0], want)
}

func TestAModelOfAnotherKindIsRefused(t *testing.T) {
	_, err := text.OpenEmbedder(texttest.Reranker(t))
	expectError(t, err, "gives logits")
	_, err = text.OpenEmbedder(texttest.Generator(t), text.WithPooling(text.Mean))
	expectError(t, err, "gives logits")
	_, err = text.OpenGenerator(texttest.Classifier(t))
	expectError(t, err, "logits for each token")
	_, err = text.OpenClassifier(texttest.Embedder(t))
	expectError(t, err, "pools its tokens")
}
