package text

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/text/tokenizer"
)

// The names that exporters give to the inputs of a text model.
const (
	idsInput       = "input_ids"
	maskInput      = "attention_mask"
	typesInput     = "token_type_ids"
	positionsInput = "position_ids"
)

// An encoder runs whole texts through a model, those of like length together.
type encoder struct {
	model     *kn.Model
	tokenizer *tokenizer.Tokenizer
	inputs    []kn.Port
	output    kn.Port
	limit     int // of a text's tokens, or 0
	truncates bool
	fixedSize int // of the sequence, or 0
	padding   int
	mayPad    func() bool
}

// openEncoder takes the first output that has one of the given names, or else the model's first.
func openEncoder(f *folder, o options, statedLimit int, outputs ...string) (*encoder, error) {
	var config struct {
		Limit float64 `json:"model_max_length"` // 1e30 if there is none
	}
	words, err := f.tokenizer()
	if err = cmp.Or(err, f.read("tokenizer_config.json", &config)); err != nil {
		return nil, err
	}
	model, err := kn.Open(f.model, o.model...)
	if err != nil {
		return nil, err
	}
	e := &encoder{model: model, tokenizer: words, inputs: model.Inputs(), output: model.Outputs()[0], truncates: o.truncates}
	for _, name := range slices.Backward(outputs) {
		if port, ok := portNamed(model.Outputs(), name); ok {
			e.output = port
		}
	}
	if err := e.checkInputs(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", f.model, err), model.Close())
	}
	if statedLimit <= 0 {
		statedLimit = int(min(config.Limit, math.MaxInt32))
	}
	for _, limit := range []int{statedLimit, f.config.positions(), e.fixedSize} {
		if limit > 0 {
			e.limit = min(cmp.Or(e.limit, limit), limit)
		}
	}
	if id := f.config.Padding; id != nil {
		e.padding = max(*id, 0)
	}
	e.mayPad = sync.OnceValue(e.ignoresPadding)
	return e, nil
}

// ignoresPadding tries a short text with padding and without. To have a mask is not enough: a convolution reaches past it,
// and a decoder's classifier may take the last position for the last token.
func (e *encoder) ignoresPadding() bool {
	const tolerance = 1e-5 // of the largest value
	short, err := e.tokenizer.Encode("a", tokenizer.Options{})
	if _, hasMask := portNamed(e.inputs, maskInput); !hasMask || err != nil || len(short.IDs) == 0 {
		return false
	}
	longer := tokenizer.Encoding{IDs: slices.Repeat(short.IDs, 2), TypeIDs: slices.Repeat(short.TypeIDs, 2)}
	var results [2][]float32
	for i, batch := range [][]int{{0}, {0, 1}} {
		err := e.runBatch(context.Background(), []tokenizer.Encoding{short, longer}, batch, func(text int, values []float32, _ int) error {
			if text == 0 {
				results[i] = slices.Clone(values)
			}
			return nil
		})
		if err != nil {
			return false
		}
	}
	most := tolerance * max(1, slices.Max(results[0]), -slices.Min(results[0]))
	return slices.EqualFunc(results[0], results[1], func(x, y float32) bool { return max(x-y, y-x) <= most })
}

func portNamed(ports []kn.Port, name string) (kn.Port, bool) {
	if i := slices.IndexFunc(ports, func(p kn.Port) bool { return p.Name == name }); i >= 0 {
		return ports[i], true
	}
	return kn.Port{}, false
}

func (e *encoder) checkInputs() error {
	ids, ok := portNamed(e.inputs, idsInput)
	if !ok || len(ids.Shape) != 2 {
		return fmt.Errorf("a model of text needs the input %s, with a batch and a sequence, but this has %v", idsInput, e.inputs)
	}
	for _, port := range e.inputs {
		if !slices.Contains([]string{idsInput, maskInput, typesInput, positionsInput}, port.Name) && !isPast(port) {
			return fmt.Errorf("feeding the input %v from text is %w", port, errors.ErrUnsupported)
		}
	}
	e.fixedSize, _ = ids.Shape[1].Int()
	if _, hasMask := portNamed(e.inputs, maskInput); e.fixedSize > 0 && !hasMask {
		return fmt.Errorf("padding texts to %d tokens with no %s is %w", e.fixedSize, maskInput, errors.ErrUnsupported)
	}
	return nil
}

// encode returns the tokens of so many texts, and their total.
func (e *encoder) encode(
	ctx context.Context, count int, one func(i int, o tokenizer.Options) (tokenizer.Encoding, error),
) (all []tokenizer.Encoding, tokens int, err error) {
	var how tokenizer.Options
	if e.truncates {
		how.MaxLength = e.limit
	}
	all = make([]tokenizer.Encoding, count)
	for i := range all {
		if err := ctx.Err(); err != nil {
			return nil, 0, err
		}
		switch all[i], err = one(i, how); {
		case err != nil:
			return nil, 0, &ItemError{i, inputError{err}}
		case len(all[i].IDs) == 0:
			return nil, 0, &ItemError{i, badInputf("the text has no tokens")}
		case e.limit > 0 && len(all[i].IDs) > e.limit:
			return nil, 0, &ItemError{i, &TooLongError{len(all[i].IDs), e.limit}}
		}
		tokens += len(all[i].IDs)
	}
	return all, tokens, nil
}

// A visitor takes what the model gives for one text, which it must not keep, and the size of that output's last axis.
type visitor func(text int, values []float32, width int) error

// run visits each text once, in any order.
func (e *encoder) run(ctx context.Context, texts []tokenizer.Encoding, visit visitor) error {
	order := make([]int, len(texts))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(texts[a].IDs) - len(texts[b].IDs) })
	for len(order) > 0 {
		batch := order[:e.batchSize(texts, order)]
		if err := e.runOrFindGuilty(ctx, texts, batch, visit); err != nil {
			return err
		}
		order = order[len(batch):]
	}
	return nil
}

// batchSize returns how many of the texts that are left go together. They are sorted by length.
func (e *encoder) batchSize(texts []tokenizer.Encoding, left []int) int {
	// More tokens gain nothing, and a run of its own costs about as much as the padding that is allowed.
	const mostTokens, mostPadding = 1024, 16
	n, tokens := 1, len(texts[left[0]].IDs)
	for ; n < len(left) && e.model.RowsAreIndependent(); n++ {
		length := len(texts[left[n]].IDs)
		if padding := n*length - tokens; (n+1)*max(length, e.fixedSize) > mostTokens || padding > mostPadding || padding > 0 && !e.mayPad() {
			break
		}
		tokens += length
	}
	return n
}

func (e *encoder) runOrFindGuilty(ctx context.Context, texts []tokenizer.Encoding, batch []int, visit visitor) error {
	err := e.runBatch(ctx, texts, batch, visit)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case len(batch) == 1 && errors.Is(err, ErrInput):
		return &ItemError{batch[0], err}
	case len(batch) == 1:
		return err
	}
	for i := range batch {
		if err := e.runOrFindGuilty(ctx, texts, batch[i:i+1], visit); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) runBatch(ctx context.Context, texts []tokenizer.Encoding, batch []int, visit visitor) error {
	length, inputs := max(len(texts[batch[len(batch)-1]].IDs), e.fixedSize), kn.Tensors{}
	for _, port := range e.inputs {
		if isPast(port) {
			inputs[port.Name] = emptyPast(port, len(batch), 0, 0)
			continue
		}
		values := make([]int64, len(batch)*length)
		for row, text := range batch {
			e.fill(values[row*length:][:length], port.Name, &texts[text])
		}
		inputs[port.Name] = tensor.Of(values, len(batch), length).Cast(port.DType)
	}
	outputs, err := e.model.Run(ctx, inputs)
	if err != nil {
		return err
	}
	result := outputs[e.output.Name]
	values, err := floatsOf(result)
	dims := result.Dims()
	if err != nil || len(dims) < 2 || len(dims) > 3 || dims[0] != len(batch) || len(dims) == 3 && dims[1] != length || len(values) == 0 {
		return cmp.Or(err, fmt.Errorf("for %d texts of %d tokens, the output %q has the sizes %v", len(batch), length, e.output.Name, dims))
	}
	each, width := len(values)/len(batch), dims[len(dims)-1]
	for row, text := range batch {
		if err := visit(text, values[row*each:][:min(each, len(texts[text].IDs)*width)], width); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) fill(row []int64, input string, text *tokenizer.Encoding) {
	for i := range row {
		switch isReal := i < len(text.IDs); {
		case input == idsInput && isReal:
			row[i] = int64(text.IDs[i])
		case input == idsInput:
			row[i] = int64(e.padding)
		case input == maskInput && isReal:
			row[i] = 1
		case input == typesInput && isReal:
			row[i] = int64(text.TypeIDs[i])
		case input == positionsInput:
			row[i] = int64(i)
		}
	}
}

func floatsOf(t *tensor.Tensor) ([]float32, error) {
	if t.DType() != dtype.F32 {
		t = t.Cast(dtype.F32)
	}
	return tensor.Data[float32](t)
}
