package text

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

// pooledOutput is the name in sentence-transformers, and in its exports, of a text's vector.
const pooledOutput = "sentence_embedding"

// A recipe is what the files of sentence-transformers say about making a text's vector.
type recipe struct {
	poolings    []Pooling
	skipsPrompt bool
	layers      []layer // after the pooling

	Limit         int               `json:"max_seq_length"`
	LowersCase    bool              `json:"do_lower_case"`
	Prompts       map[string]string `json:"prompts"`
	DefaultPrompt string            `json:"default_prompt_name"`
	Dimensions    int               `json:"truncate_dim"`
	Activation    string            `json:"activation_fn"` // of a cross-encoder
	Use           string            `json:"model_type"`
	Forms         map[string]any    `json:"modality_config"`
}

// prompt returns the text of the prompt with this name, or nothing for no name.
func (r *recipe) prompt(name string) (string, error) {
	prompt, isKnown := r.Prompts[name]
	if name != "" && !isKnown {
		return "", badInputf("the model has no prompt named %q: it has %q", name, slices.Sorted(maps.Keys(r.Prompts)))
	}
	return prompt, nil
}

// cased leaves text that is not UTF-8 for the tokenizer to refuse.
func (r *recipe) cased(text string) string {
	if r.LowersCase && utf8.ValidString(text) {
		return strings.ToLower(text)
	}
	return text
}

// A layer maps a vector to another, and may reuse its memory. A width of 0 is any.
type layer struct {
	in, out int
	apply   func([]float32) []float32
}

func readRecipe(f *folder) (*recipe, error) {
	r := &recipe{}
	var modules []struct{ Path, Type string }
	err := cmp.Or(f.read(modulesFile, &modules), f.read("sentence_bert_config.json", r), f.read("config_sentence_transformers.json", r))
	if err != nil {
		return nil, err
	}
	if _, isChat := r.Forms["message"]; isChat {
		return nil, fmt.Errorf("%s: putting each text through a chat template is %w", f.model, errors.ErrUnsupported)
	}
	for i, m := range modules {
		if m.Path != "" && !filepath.IsLocal(m.Path) {
			return nil, fmt.Errorf("%s: the path %q leads out of the model's folder", f.places.Find(modulesFile), m.Path)
		}
		place, kind := filepath.Join(filepath.Dir(f.places.Find(modulesFile)), m.Path), ""
		if strings.HasPrefix(m.Type, "sentence_transformers.") {
			kind = m.Type[strings.LastIndex(m.Type, ".")+1:]
		}
		switch isPooled := r.poolings != nil; {
		case kind == "Transformer" && i == 0:
		case kind == "Pooling" && !isPooled:
			r.poolings, r.skipsPrompt, err = readPooling(filepath.Join(place, "config.json"))
		case kind == "Normalize" && isPooled:
			r.layers = append(r.layers, layer{apply: normalize})
		case kind == "Dense" && isPooled:
			var dense layer
			dense, err = readDense(place)
			r.layers = append(r.layers, dense)
		default:
			err = fmt.Errorf("%s: %q as module %d is %w", f.places.Find(modulesFile), m.Type, i, errors.ErrUnsupported)
		}
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

func normalize(vector []float32) []float32 {
	const least = 1e-12 // as in PyTorch
	var squares float64
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	for i, length := 0, max(math.Sqrt(squares), least); i < len(vector); i++ {
		vector[i] = float32(float64(vector[i]) / length)
	}
	return vector
}

// activations are by the names of PyTorch's classes.
var activations = map[string]func(float64) float64{
	"Identity": func(x float64) float64 { return x },
	"Tanh":     math.Tanh,
	"Sigmoid":  sigmoid,
	"ReLU":     func(x float64) float64 { return max(x, 0) },
	"GELU":     func(x float64) float64 { return x / 2 * math.Erfc(-x/math.Sqrt2) },
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

func activationNamed(class string) (func(float64) float64, error) {
	if f := activations[class[strings.LastIndex(class, ".")+1:]]; f != nil && strings.HasPrefix(class, "torch.") {
		return f, nil
	}
	return nil, fmt.Errorf("the activation %q is %w", class, errors.ErrUnsupported)
}

func readDense(place string) (layer, error) {
	config := struct {
		Activation string `json:"activation_function"`
		Residual   bool   `json:"use_residual"`
		Input      string `json:"module_input_name"`
		Output     string `json:"module_output_name"`
	}{Activation: "torch.nn.Tanh", Input: pooledOutput, Output: pooledOutput}
	if err := readJSON(filepath.Join(place, "config.json"), &config); err != nil {
		return layer{}, err
	}
	activate, err := activationNamed(config.Activation)
	if config.Residual {
		err = fmt.Errorf("a residual is %w", errors.ErrUnsupported)
	} else if config.Input != pooledOutput || config.Output != pooledOutput {
		err = fmt.Errorf("a dense layer from %s to %s is %w", config.Input, config.Output, errors.ErrUnsupported)
	}
	if err != nil {
		return layer{}, fmt.Errorf("%s: %w", place, err)
	}
	tensors, err := tensorio.ReadAllFile(filepath.Join(place, "model.safetensors"))
	if err != nil {
		return layer{}, err
	}
	dims := tensors["linear.weight"].Dims()
	if len(dims) != 2 || slices.Contains(dims, 0) {
		return layer{}, fmt.Errorf("%s has no matrix linear.weight", place)
	}
	weights, weightsErr := floatsOf(tensors["linear.weight"])
	biases, err := floatsOf(cmp.Or(tensors["linear.bias"], tensor.Zeros(dtype.F32, dims[0])))
	if err = cmp.Or(weightsErr, err); err != nil || len(biases) != dims[0] {
		return layer{}, cmp.Or(err, fmt.Errorf("%s has %d biases for %d outputs", place, len(biases), dims[0]))
	}
	return layer{dims[1], dims[0], func(vector []float32) []float32 {
		result := make([]float32, len(biases))
		for i, bias := range biases {
			sum := float64(bias)
			for j, weight := range weights[i*len(vector):][:len(vector)] {
				sum += float64(weight) * float64(vector[j])
			}
			result[i] = float32(activate(sum))
		}
		return result
	}}, nil
}
