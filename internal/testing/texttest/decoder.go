package texttest

import (
	"maps"
	"slices"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
)

// The generator's tokens are the bytes, and then these.
const (
	StartToken = 256 + iota
	EndToken
	Vocabulary
)

// Context is the most tokens that the generator takes.
const Context = 256

// A Form is how an exporter spells a decoder.
type Form int

// The forms. They compute the same.
const (
	Plain    Form = iota // standard operators, with position_ids
	Grouped              // GroupQueryAttention, with no position_ids and a cache whose sizes are all left open
	Merged               // Plain in each branch of an If. That for later tokens has no causal mask.
	OneByOne             // Plain, but it takes one token in a run
	Uncached             // no cache
)

// ShortContext is that of [LongRopeFiles].
const ShortContext = 70

func byteTokenizer() Object {
	vocabulary, hidden := map[string]int{}, 0
	for b := range 256 {
		letter := rune(b)
		if b <= ' ' || b > '~' && b < '¡' || b == 0xad {
			letter, hidden = rune(256+hidden), hidden+1
		}
		vocabulary[string(letter)] = b
	}
	level := Object{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true}
	return Object{
		"version": "1.0", "added_tokens": []Object{special(StartToken, "<|im_start|>"), special(EndToken, "<|im_end|>")},
		"pre_tokenizer": level, "decoder": level, "model": Object{"type": "BPE", "vocab": vocabulary, "merges": []string{}},
	}
}

const template = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}" +
	"{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"

var cacheParts = []string{"key", "value"}

// GeneratorFiles are those of [Generator], in any form.
func GeneratorFiles(form Form) Folder { return generatorFiles(form, false) }

// LongRopeFiles are those of a model that, like Phi-3, gives all tokens other positions once there are more than [ShortContext].
func LongRopeFiles(form Form) Folder {
	files := generatorFiles(form, true)
	maps.Copy(files["config.json"].(Object), Object{"original_max_position_embeddings": ShortContext, "rope_scaling": Object{"long_factor": []int{2}}})
	return files
}

func generatorFiles(form Form, hasLongRope bool) Folder {
	const heads = 2
	m := onnxtest.New(23)
	var sequence any = "sequence"
	if form == OneByOne {
		sequence = 1
	}
	ids, mask := m.Input("input_ids", dtype.I64, "batch", sequence), m.Input("attention_mask", dtype.I64, "batch", "total")
	total := m.Op("Gather", m.Op("Shape", mask), 1)
	positions := m.Op("Range", m.Op("Sub", total, m.Op("Gather", m.Op("Shape", ids), 1)), total, 1)
	if form == Plain || form == Merged {
		positions = m.Input("position_ids", dtype.I64, "batch", "sequence")
	}
	if hasLongRope {
		positions = m.Op("Where", m.Op("Greater", total, ShortContext), m.Op("Div", positions, 2), positions)
	}
	past := []any{"", ""}
	for i := 0; i < len(past) && form != Uncached; i++ {
		sizes := map[bool][]any{false: {"batch", heads, "past", Width / heads}, true: {"batch", "heads", "past", "depth"}}[form == Grouped]
		past[i] = m.Input("past_key_values.0."+cacheParts[i], dtype.F32, sizes...)
	}
	layer := func(m *onnxtest.Model, past []any, isCausal int) []string {
		x := m.Op("Add", m.Op("Gather", noise(1, 1, Vocabulary, Width), ids), m.Op("Gather", noise(2, 1, Context, Width), positions))
		project := func(seed uint64) string { return m.Op("MatMul", x, noise(seed, 0.3, Width, Width)) }
		var results []string
		if form == Grouped {
			length := m.Op("Cast", total, onnxtest.Attrs{"to": dtype.I32})
			last := m.Op("Cast", m.Op("Sub", m.Op("ReduceSum", mask, []int{1}, onnxtest.Attrs{"keepdims": 0}), 1), onnxtest.Attrs{"to": dtype.I32})
			results = m.Ops("com.microsoft.GroupQueryAttention", 3, project(3), project(4), project(5), past[0], past[1], last, length,
				onnxtest.Attrs{"num_heads": heads, "kv_num_heads": heads})
		} else {
			results = m.Ops("Attention", 3, project(3), project(4), project(5), "", past[0], past[1],
				onnxtest.Attrs{"q_num_heads": heads, "kv_num_heads": heads, "is_causal": isCausal})
		}
		results[0] = m.Op("Add", m.Op("MatMul", m.Op("Add", x, m.Op("Mul", results[0], 3.0)), noise(6, 0.2, Width, Vocabulary)), onlyLetters())
		return results
	}
	results := layer(m, past, 1)
	if form == Merged {
		later, first := m.Subgraph(), m.Subgraph()
		branches := onnxtest.Attrs{"then_branch": later.Output(layer(later, past, 0)...), "else_branch": first.Output(layer(first, []any{"", ""}, 1)...)}
		results = m.Ops("If", 3, m.Input("use_cache_branch", dtype.Bool, 1), branches)
	}
	rename(m, results[0], "logits")
	for i := 0; i < len(past) && form != Uncached; i++ {
		rename(m, results[1+i], "present.0."+cacheParts[i])
	}
	return Folder{
		"onnx/model.onnx": m.Encode(), "tokenizer.json": byteTokenizer(), "tokenizer_config.json": Object{"chat_template": template},
		"generation_config.json": Object{"eos_token_id": EndToken},
		"config.json": Object{
			"architectures": []string{"TinyForCausalLM"}, "max_position_embeddings": Context, "hidden_size": Width, "num_attention_heads": heads,
		},
	}
}

func onlyLetters() []float64 {
	biases := slices.Repeat([]float64{-100}, Vocabulary)
	for _, letter := range "abcdefghijklmnopqrstuvwxyz " {
		biases[letter] = 0
	}
	return biases
}
