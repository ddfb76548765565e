package text

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/kn/kn"
	"github.com/kn/kn/tensor"
)

const (
	logitsOutput = "logits"
	// branchInput picks, in one of Optimum's merged exports, between the graph for a prompt and that for one more token.
	branchInput = "use_cache_branch"
)

// A decoder is a language model, with what its ports mean.
type decoder struct {
	model          *kn.Model
	inputs, pasts  []kn.Port
	links          []kn.Link
	isMerged       bool
	heads, depth   int // of a cache, where the file leaves them open
	context        int
	shortContext   int // see [modelConfig.shortContext]
	takesOneToken  bool
	vocabularySize int // or 0 if the file leaves it open
}

func isPast(port kn.Port) bool { return strings.HasPrefix(port.Name, "past") }

// presentNames lists what exporters call the output that goes with an input of the cache.
func presentNames(past string) []string {
	rest := strings.TrimPrefix(past, "past")
	return []string{"present" + strings.TrimPrefix(rest, "_key_values"), "present" + rest}
}

// emptyPast returns a cache with no tokens. The sizes of its heads are used only where the port leaves them open.
func emptyPast(port kn.Port, batch, heads, depth int) *tensor.Tensor {
	dims := make([]int, len(port.Shape))
	switch len(dims) {
	case 4:
		dims = []int{batch, heads, 0, depth}
	case 5: // keys and values in one
		dims = []int{2, batch, heads, 0, depth}
	default:
		copy(dims, []int{batch})
	}
	for axis, size := range port.Shape {
		if n, fixed := size.Int(); fixed {
			dims[axis] = n
		}
	}
	return tensor.Zeros(port.DType, dims...)
}

func openDecoder(f *folder, genai *genaiConfig, o options) (*decoder, error) {
	model, err := kn.Open(f.model, append(o.model, kn.WithLastOf(logitsOutput, 1))...)
	if err != nil {
		return nil, fmt.Errorf("opening a language model: %w", err)
	}
	c := cmp.Or(f.config.Text, &f.config)
	d := &decoder{
		model: model, context: cmp.Or(max(genai.Model.Context, 0), f.config.positions(), math.MaxInt32),
		shortContext: c.shortContext(),
		heads:        cmp.Or(genai.Model.Decoder.SharedHeads, c.SharedHeads, c.Heads),
		depth:        cmp.Or(genai.Model.Decoder.HeadSize, c.HeadSize, c.HiddenSize/max(c.Heads, 1)),
	}
	if err := d.findPorts(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", f.model, err), model.Close())
	}
	return d, nil
}

func (d *decoder) findPorts() error {
	outputs := d.model.Outputs()
	for _, port := range d.model.Inputs() {
		if !isPast(port) {
			if d.inputs = append(d.inputs, port); d.feed(port.Name, nil, 0) == nil {
				return fmt.Errorf("generating with the input %v is %w", port, errors.ErrUnsupported)
			}
			d.isMerged = d.isMerged || port.Name == branchInput
			continue
		}
		names := presentNames(port.Name)
		i := slices.IndexFunc(outputs, func(p kn.Port) bool { return slices.Contains(names, p.Name) })
		if i < 0 {
			return fmt.Errorf("there is no output %q for the input %q", names[0], port.Name)
		}
		d.pasts, d.links = append(d.pasts, port), append(d.links, kn.Carry(outputs[i].Name, port.Name))
	}
	if ids, ok := portNamed(d.inputs, idsInput); !ok {
		return fmt.Errorf("a language model needs the input %s, but this has %v", idsInput, d.inputs)
	} else if len(ids.Shape) == 2 {
		length, _ := ids.Shape[1].Int()
		d.takesOneToken = length == 1
	}
	if logits, _ := portNamed(outputs, logitsOutput); len(logits.Shape) == 3 {
		d.vocabularySize, _ = logits.Shape[2].Int()
	} else if len(logits.Shape) > 0 {
		return fmt.Errorf("a language model gives logits for each token, but these have %d axes, and not 3", len(logits.Shape))
	}
	return nil
}

// feed returns an input for some tokens that follow so many others, or nil if it does not know the name.
func (d *decoder) feed(name string, ids []int, past int) *tensor.Tensor {
	row := func(n int, at func(i int) int) *tensor.Tensor {
		values := make([]int64, n)
		for i := range values {
			values[i] = int64(at(i))
		}
		return tensor.Of(values, 1, n)
	}
	switch name {
	case idsInput:
		return row(len(ids), func(i int) int { return ids[i] })
	case maskInput:
		return row(past+len(ids), func(int) int { return 1 })
	case positionsInput:
		return row(len(ids), func(i int) int { return past + i })
	case "cache_position":
		return row(len(ids), func(i int) int { return past + i }).Reshape(len(ids))
	case typesInput:
		return row(len(ids), func(int) int { return 0 })
	case "num_logits_to_keep", "logits_to_keep":
		return tensor.Scalar(int64(1))
	case branchInput:
		return tensor.Of([]bool{past > 0}, 1)
	}
	return nil
}

// A cache is an instance of a decoder, with the tokens that it has seen.
type cache struct {
	*decoder
	instance *kn.Instance
	ids      []int
	outputs  kn.Tensors
}

func (d *decoder) newCache() (*cache, error) {
	instance, err := d.model.NewInstance(d.links...)
	return &cache{decoder: d, instance: instance, outputs: kn.Tensors{}}, err
}

// rewind keeps as much as it can of the start of a prompt, but never its last token, whose logits are needed.
func (c *cache) rewind(prompt []int) {
	same := 0
	for same < len(c.ids) && same < len(prompt)-1 && c.ids[same] == prompt[same] {
		same++
	}
	// A merged export goes on by single tokens, each of which costs about as much as 16 of a prompt.
	isSlower := c.isMerged && 16*(len(prompt)-same) > len(prompt)
	if same == 0 || isSlower || c.isLong(len(c.ids)) && !c.isLong(same) || same < len(c.ids) && c.instance.Truncate(same) != nil {
		c.instance.Reset()
		same = 0
	}
	c.ids = c.ids[:same]
}

func (d *decoder) isLong(tokens int) bool { return d.shortContext > 0 && tokens > d.shortContext }

// toRead returns the tokens that must be run to add some more. Those that make a text long make its cache stale.
func (c *cache) toRead(more []int) []int {
	if !c.isLong(len(c.ids)) && c.isLong(len(c.ids)+len(more)) {
		more, c.ids = slices.Concat(c.ids, more), nil
		c.instance.Reset()
	}
	return more
}

// pieceSize returns how many of the tokens that are left the next run takes, if it should take so many.
func (c *cache) pieceSize(left, wanted int) int {
	switch {
	case len(c.links) == 0, c.isMerged && len(c.ids) == 0:
		return left
	case c.isMerged, c.takesOneToken: // a merged graph for later tokens may have been traced with one, and so have no causal mask
		return 1
	case len(c.ids) == 0 && c.isLong(left): // the graph must see from the start that the text is long
		return c.shortContext + 1
	}
	pieces := (left + wanted - 1) / wanted
	return (left + pieces - 1) / pieces
}

// step describes the run that takes some more tokens. A model with no cache reads them all again.
func (c *cache) step(ctx context.Context, ids []int) kn.Step {
	past, inputs := len(c.ids), kn.Tensors{}
	if len(c.links) == 0 {
		past, ids = 0, slices.Concat(c.ids, ids)
		clear(c.outputs)
	}
	for _, port := range c.inputs {
		inputs[port.Name] = c.feed(port.Name, ids, past).Cast(port.DType)
	}
	for i := 0; past == 0 && i < len(c.pasts); i++ {
		inputs[c.pasts[i].Name] = emptyPast(c.pasts[i], 1, c.heads, c.depth)
	}
	maps.DeleteFunc(c.outputs, func(name string, _ *tensor.Tensor) bool { return name != logitsOutput }) // their sizes may change
	return kn.Step{Context: ctx, Instance: c.instance, Inputs: inputs, Outputs: c.outputs}
}
