package texttest

import (
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
)

const encoderPositions = 64

// letterTokenizer is BERT's kind, with a token for each letter and digit.
func letterTokenizer() (file Object, size int) {
	vocabulary, added := map[string]int{}, []Object{}
	for id, token := range []string{"[PAD]", "[UNK]", "[CLS]", "[SEP]"} {
		vocabulary[token], added = id, append(added, special(id, token))
	}
	for _, prefix := range []string{"", "##"} {
		for _, letter := range "abcdefghijklmnopqrstuvwxyz0123456789" {
			vocabulary[prefix+string(letter)] = len(vocabulary)
		}
	}
	return Object{
		"version": "1.0", "added_tokens": added, "pre_tokenizer": Object{"type": "BertPreTokenizer"},
		"normalizer":     Object{"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "strip_accents": nil, "lowercase": true},
		"post_processor": Object{"type": "BertProcessing", "cls": []any{"[CLS]", 2}, "sep": []any{"[SEP]", 3}},
		"decoder":        Object{"type": "WordPiece", "prefix": "##", "cleanup": true},
		"model": Object{
			"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100, "vocab": vocabulary,
		},
	}, len(vocabulary)
}

// encoderFiles has one layer of attention, whose result finish gets.
func encoderFiles(config Object, finish func(m *onnxtest.Model, states string)) Folder {
	words, size := letterTokenizer()
	m := onnxtest.New(17)
	input := func(name string) string { return m.Input(name, dtype.I64, "batch", "sequence") }
	ids, mask, types := input("input_ids"), input("attention_mask"), input("token_type_ids")
	positions := m.Op("Range", 0, m.Op("Gather", m.Op("Shape", ids), 1), 1)
	x := m.Op("Sum", m.Op("Gather", noise(1, 1, size, Width), ids), m.Op("Gather", noise(2, 1, 2, Width), types),
		m.Op("Gather", noise(3, 1, encoderPositions, Width), positions))
	scores := m.Op("MatMul", m.Op("MatMul", x, noise(4, 0.03, Width, Width)), m.Op("Transpose", x, onnxtest.Attrs{"perm": []int{0, 2, 1}}))
	isSeen := m.Op("Unsqueeze", m.Op("Cast", mask, onnxtest.Attrs{"to": dtype.Bool}), []int{1})
	finish(m, m.Op("Add", x, m.Op("MatMul", m.Op("Softmax", m.Op("Where", isSeen, scores, -1e30)), x)))
	config["model_type"], config["max_position_embeddings"] = "bert", encoderPositions
	return Folder{"onnx/model.onnx": m.Encode(), "tokenizer.json": words, "config.json": config}
}

// Modules returns the modules.json for a transformer and then the given kinds, each in a folder of its name.
func Modules(kinds ...string) []Object {
	modules := []Object{{"path": "", "type": "sentence_transformers.models.Transformer"}}
	for _, kind := range kinds {
		modules = append(modules, Object{"path": kind, "type": "sentence_transformers.models." + kind})
	}
	return modules
}

// EmbedderFiles are those of [Embedder].
func EmbedderFiles() Folder {
	return encoderFiles(Object{"architectures": []string{"BertModel"}}, func(m *onnxtest.Model, states string) {
		rename(m, states, "last_hidden_state")
	}).With(Folder{"modules.json": Modules("Pooling", "Normalize"), "Pooling/config.json": Object{"pooling_mode_mean_tokens": true}})
}

// HeadFiles are those of a model that gives a logit for each label.
func HeadFiles(labels ...string) Folder {
	names := map[int]string{}
	for i, label := range labels {
		names[i] = label
	}
	config := Object{"architectures": []string{"BertForSequenceClassification"}, "id2label": names}
	return encoderFiles(config, func(m *onnxtest.Model, states string) {
		rename(m, m.Op("MatMul", m.Op("Gather", states, 0, onnxtest.Attrs{"axis": 1}), noise(5, 0.2, Width, len(labels))), "logits")
	})
}

// LeakyFiles are those of an embedder whose tokens see the padding in spite of the mask, as a convolution's do.
func LeakyFiles() Folder {
	leaky := encoderFiles(Object{}, func(m *onnxtest.Model, states string) {
		rename(m, m.Op("Add", states, m.Op("ReduceMean", states, onnxtest.Attrs{"axes": []int{1}})), "last_hidden_state")
	})
	return EmbedderFiles().With(leaky)
}
