package tensorio

import (
	"bufio"
	"errors"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/onnx/onnxpb"
)

func readPB(s *source) ([]entry, error) {
	name, a, err := onnxpb.ReadTensor(s, s.Size(), s.quota)
	return []entry{{name, a}}, err
}

func checkPB(e entry) error {
	// Protobuf bounds a whole message. The fields other than the elements and the name take less than the margin.
	const maxBytes, margin = 1<<31 - 1, 1 << 10
	size := e.Len() * e.DType.Size()
	for i := 0; e.DType == dtype.String && i < e.Len(); i++ {
		size += len(e.StringAt(i)) + 2 // with the 4 above, its tag and length
	}
	if size > maxBytes-margin-len(e.name) {
		return errors.New("a .pb file cannot hold 2 GiB or more: use .npy or .safetensors")
	}
	return nil
}

func writePB(w *bufio.Writer, entries []entry) error {
	data, err := onnxpb.EncodeTensor(entries[0].name, entries[0].Array)
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
