package cases

import (
	"bytes"
	"fmt"
	"os"

	"github.com/kn/kn"
	"github.com/kn/kn/internal/onnx/onnxpb"
	"github.com/kn/kn/tensorio"
)

// IsContainer reports whether a port is not always one tensor.
func IsContainer(p kn.Port) bool { return p.IsSequence || p.IsOptional }

// ItemPort returns item i of a port as a port of its own.
func ItemPort(p kn.Port, i int) kn.Port {
	p.Name, p.IsSequence, p.IsOptional = p.Item(i), false, false
	return p
}

// WithItems returns the ports with each container replaced by those of its items that are among the tensors.
func WithItems(ports []kn.Port, tensors kn.Tensors) (single []kn.Port) {
	for _, p := range ports {
		if !IsContainer(p) {
			single = append(single, p)
		}
		for i := 0; (p.IsSequence || p.IsOptional && i == 0) && tensors[p.Item(i)] != nil; i++ {
			single = append(single, ItemPort(p, i))
		}
	}
	return single
}

// readItems adds the tensors in a file with a SequenceProto or an OptionalProto.
func readItems(path string, port kn.Port, tensors kn.Tensors, options []tensorio.Option) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	items, err := onnxpb.ItemsIn(data, port.IsOptional && port.IsSequence)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	} else if len(items) > 1 && !port.IsSequence {
		return fmt.Errorf("%s holds %d tensors, but %q is one at most", path, len(items), port.Name)
	}
	for i, item := range items {
		if tensors[port.Item(i)], _, err = tensorio.Read(bytes.NewReader(item), tensorio.PB, options...); err != nil {
			return fmt.Errorf("%s: item %d: %w", path, i, err)
		}
	}
	return nil
}
