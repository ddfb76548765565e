package tensorio

import (
	"bytes"
	"errors"
	"io"

	"github.com/kn/kn/internal/array"
	"github.com/kn/kn/internal/onnxpb"
)

// pbMaxBytes is protobuf's limit on a message.
const pbMaxBytes = 1<<31 - 1

var errPBTooLarge = errors.New("a .pb file cannot hold 2 GiB or more: use .npy")

func readPB(s source) (array.Array, string, error) {
	var file io.ReaderAt = s.file
	if s.size < 0 {
		data, err := io.ReadAll(io.LimitReader(s, pbMaxBytes+1))
		if err != nil {
			return array.Array{}, "", err
		}
		if len(data) > pbMaxBytes {
			return array.Array{}, "", errPBTooLarge
		}
		file, s.size = bytes.NewReader(data), int64(len(data))
	}
	name, a, err := onnxpb.ReadTensor(file, s.size)
	return a, name, err
}

func writePB(w io.Writer, a array.Array, name string) error {
	data, err := onnxpb.EncodeTensor(name, a)
	if err != nil {
		return err
	}
	if len(data) > pbMaxBytes {
		return errPBTooLarge
	}
	_, err = w.Write(data)
	return err
}
