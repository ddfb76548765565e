package tests

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/verify/compare"
	"github.com/kn/kn/tensor"
)

// A decoder is a language model with the names that Hugging Face's exporters give.
type decoder struct {
	*kn.Model
	pastOf map[string]string // by output
}

// eachDecoder opens the files that KN_DECODERS lists.
func eachDecoder(t testing.TB, use func(name string, d decoder)) {
	paths := filepath.SplitList(os.Getenv("KN_DECODERS"))
	if len(paths) == 0 {
		t.Skip("set KN_DECODERS to a list of ONNX files")
	}
	for _, path := range paths {
		m, err := kn.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		d := decoder{m, map[string]string{}}
		for _, port := range m.Outputs() {
			if layer, ok := strings.CutPrefix(port.Name, "present"); ok {
				d.pastOf[port.Name] = "past_key_values" + layer
			}
		}
		use(filepath.Base(filepath.Dir(path)), d)
		m.Close()
	}
}

func (d decoder) instance(t testing.TB) *kn.Instance {
	var links []kn.Link
	for present, past := range d.pastOf {
		links = append(links, kn.Carry(present, past))
	}
	s, err := d.NewInstance(links...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// tokens returns the inputs for some made-up tokens that follow so many others.
func tokens(past, count int) kn.Tensors {
	ids, positions := make([]int64, count), make([]int64, count)
	for i := range ids {
		ids[i], positions[i] = int64((past+i)*37%1000), int64(past+i)
	}
	return kn.Tensors{
		"input_ids": tensor.Of(ids, 1, count), "position_ids": tensor.Of(positions, 1, count),
		"attention_mask": tensor.Scalar[int64](1).Broadcast(1, past+count).Clone(),
	}
}

// after adds the cache from some outputs to the inputs, or an empty one.
func (d decoder) after(outputs, inputs kn.Tensors) kn.Tensors {
	inputs = maps.Clone(inputs)
	for _, port := range d.Inputs() {
		if inputs[port.Name] == nil {
			heads, _ := port.Shape[1].Int()
			width, _ := port.Shape[3].Int()
			inputs[port.Name] = tensor.Zeros(dtype.F32, 1, heads, 0, width).Cast(port.DType)
		}
	}
	for present, past := range d.pastOf {
		if outputs != nil {
			inputs[past] = outputs[present]
		}
	}
	return inputs
}

func TestDecodersWithAnInstance(t *testing.T) {
	eachDecoder(t, func(name string, d decoder) {
		s, past := d.instance(t), 0
		var want kn.Tensors
		for _, count := range []int{5, 1, 1, 1, 3, 1, 20, 1} {
			got, err := s.Run(t.Context(), tokens(past, count))
			next, plainErr := d.Run(t.Context(), d.after(want, tokens(past, count)))
			want, past = next, past+count
			if err := errors.Join(err, plainErr, compare.Tensors(got["logits"], want["logits"], compare.Tolerance{})); err != nil {
				t.Fatalf("%s, with %d tokens: %v", name, past, err)
			}
			if s.Len() != past {
				t.Fatalf("%s has %d rows in its cache, want %d", name, s.Len(), past)
			}
		}
	})
}

// BenchmarkToken times a token with an instance, and with the cache passed by hand. As in a real text, no length comes twice in a row.
func BenchmarkToken(b *testing.B) {
	const lengths = 20
	eachDecoder(b, func(name string, d decoder) {
		for _, past := range []int{128, 512, 1000} {
			s := d.instance(b)
			_, err := s.Run(b.Context(), tokens(0, past))
			prompt, plainErr := d.Run(b.Context(), d.after(nil, tokens(0, past)))
			if err := errors.Join(err, plainErr); err != nil {
				b.Fatal(err)
			}
			b.Run(fmt.Sprintf("%s/past=%d/instance", name, past), func(b *testing.B) {
				b.ReportAllocs()
				for i, out := 0, (kn.Tensors{}); b.Loop(); i = (i + 1) % lengths {
					if err := errors.Join(s.Truncate(past+i), s.RunInto(b.Context(), tokens(past+i, 1), out)); err != nil {
						b.Fatal(err)
					}
				}
			})
			b.Run(fmt.Sprintf("%s/past=%d/plain", name, past), func(b *testing.B) {
				b.ReportAllocs()
				for i, last := 0, prompt; b.Loop(); i = (i + 1) % lengths {
					if i == 0 {
						last = prompt
					}
					if last, err = d.Run(b.Context(), d.after(last, tokens(past+i, 1))); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	})
}
