package hub

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kn/kn/internal/testing/hubtest"
)

func TestOnlyWhatIsNeededIsFetched(t *testing.T) {
	const needed = `config.json generation_config.json tokenizer.json tokenizer_config.json special_tokens_map.json
		chat_template.jinja chat_template.json sentence_bert_config.json config_sentence_transformers.json cpu/config.json
		cpu/int4/genai_config.json cpu/int4/tokenizer.json 1_Pooling/config.json 2_Dense/config.json 2_Dense/model.safetensors`
	const modules = `[{"path": "", "type": "sentence_transformers.models.Transformer"}, {"path": ".", "type": "Custom"},
		{"path": "0_Transformer", "type": "sentence_transformers.models.Transformer"}, {"path": "../.."},
		{"path": "1_Pooling"}, {"path": "2_Dense/"}, {"path": "3_Normalize"}]`
	for _, text := range []string{modules, "\uFEFF" + strings.ReplaceAll(modules, "\n", "\r\n")} {
		h := hubtest.New(t)
		files := filesNamed(needed + ` README.md model.safetensors vocab.txt 0_Transformer/model.safetensors gpu/config.json
			2_Dense/pytorch_model.bin 9_Unused/config.json cpu/int4/other.onnx cpu/int4/other.onnx_data`)
		files["modules.json"] = []byte(text)
		files["cpu/int4/model.onnx"], files["cpu/int4/w/a#b?%41é"] = hubtest.Model(3, "./w/a#b?%41é")
		commit := h.Commit(testID, "main", files)
		wantValue(t, testName, 3)
		wantFiles(t, cacheOf(h).snapshot(commit), needed+" modules.json cpu/int4/model.onnx cpu/int4/w/a#b?%41é")
	}
}

func TestChoiceOfModel(t *testing.T) {
	h := hubtest.New(t)
	for _, c := range []struct{ files, ending, want, notice string }{
		{"model.onnx", "", "model.onnx", ""},
		{"a/net.ONNX config.json", "", "a/net.ONNX", ""},
		{"model.onnx onnx/model.onnx", "", "model.onnx", "hf://acme/net/onnx/model.onnx"},
		{"a/model.onnx onnx/model.onnx", "@main", "onnx/model.onnx", "hf://acme/net/a/model.onnx"},
		{"a/model.onnx a/q4.onnx", "", "a/model.onnx", "hf://acme/net/a/q4.onnx"},
		{"a/decoder_model.onnx a/decoder_model_merged.onnx", "", "a/decoder_model_merged.onnx", "a/decoder_model.onnx"},
		{"model.onnx q4.onnx", "/q4.onnx", "q4.onnx", ""},
		{"cpu/model.onnx cpu2/model.onnx", "/cpu", "cpu/model.onnx", ""},
		{"model.onnx modules.json", "", "model.onnx", "modules.json is faulty"},
	} {
		commit := h.Commit(testID, "main", filesNamed(c.files))
		path, notices := get(t, testName+c.ending)
		if path != filepath.Join(cacheOf(h).snapshot(commit), c.want) || (notices == "") != (c.notice == "") {
			t.Errorf("%+v: got %s and %q", c, path, notices)
		}
		wantWords(t, notices, c.notice)
	}
	for _, c := range []struct{ files, ending, words string }{
		{"", "", "has no ONNX file"},
		{"model.safetensors", "", "has no ONNX file"},
		{"a.onnx b.onnx", "", "as in hf://acme/net/a.onnx. They are a.onnx, b.onnx"},
		{"cpu/model.onnx gpu/model.onnx", "", "several ONNX files"},
		{"onnx/a.onnx", "/a.onnx", "a.onnx is not in the repository; there is onnx/a.onnx"},
		{"a.onnx b/config.json", "/b", "b has no ONNX file; there is a.onnx"},
		{"model.safetensors", "/model.safetensors", "not an ONNX file"},
	} {
		h.Commit(testID, "main", filesNamed(c.files))
		h.Requests()
		_ = wantError(t, testName+c.ending, c.words)
		if requests := h.Requests(); len(requests) != 1 {
			t.Errorf("%+v: more than the list was asked for: %v", c, requests)
		}
	}
}

func TestTokenizerAlone(t *testing.T) {
	h := hubtest.New(t)
	for _, c := range []struct{ files, ending, folder, want string }{
		{"tokenizer.json chat_template.jinja config.json model.safetensors", "", ".", "tokenizer.json chat_template.jinja"},
		{"tokenizer.json a.onnx b.onnx", "", ".", "tokenizer.json"},
		{"tokenizer.json onnx/model.onnx", "/onnx/model.onnx", ".", "tokenizer.json"},
		{"a/b/model.onnx a/b/tokenizer.json a/b/tokenizer_config.json", "", "a/b", "a/b/tokenizer.json a/b/tokenizer_config.json"},
		{"tokenizer.json a/tokenizer.json", "/a", "a", "a/tokenizer.json"},
		{"tokenizer.json a/tokenizer.json", "/a/tokenizer.json", "a", "a/tokenizer.json"},
	} {
		root := cacheOf(h).snapshot(h.Commit(testID, "main", filesNamed(c.files)))
		if got, err := Tokenizer(t.Context(), testName+c.ending); got != filepath.Join(root, c.folder) || err != nil {
			t.Fatalf("%+v: got %s, %v", c, got, err)
		}
		wantFiles(t, root, c.want)
	}
	h.Commit(testID, "main", filesNamed("model.onnx vocab.txt"))
	for ending, words := range map[string]string{"": "tokenizer.json is not in", "/typo": "typo is not in"} {
		if _, err := Tokenizer(t.Context(), testName+ending); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v", ending, err)
		}
	}
}

func TestNamesStayInTheCache(t *testing.T) {
	h := hubtest.New(t)
	home := filepath.Dir(h.Cache)
	outside := filepath.ToSlash(filepath.Join(home, "outside"))
	h.Commit(testID, "main", filesNamed(`../../../../up/model.onnx ..\..\model.onnx `+outside+".onnx"))
	_ = wantError(t, testName, "has no ONNX file")
	for location, words := range map[string]string{
		"../../../../outside": "outside the model's folder", outside: "outside the model's folder",
		"absent": "absent is not in the repository",
	} {
		model, data := hubtest.Model(1, location)
		files := hubtest.Files{"model.onnx": model, location: data}
		delete(files, "absent")
		h.Commit(testID, "main", files)
		_ = wantError(t, testName, words)
	}
	if entries, _ := os.ReadDir(home); len(entries) != 1 {
		t.Errorf("beside the cache, there is %v", entries)
	}
}
