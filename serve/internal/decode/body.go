package decode

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kn/kn/serve/internal/budget"
	"github.com/kn/kn/serve/internal/refusal"
)

const (
	firstRead     = 16 << 10
	inflaterBytes = 64 << 10
)

// Read returns all of r, whose length is stated, or else -1. Once the first bytes have come, memory is taken for
// all that are stated: large bodies that grew side by side would each get a part, and none the whole.
func Read(r io.Reader, length, limit int64, memory *budget.Account) ([]byte, error) {
	isStated := length >= 0
	if length > limit {
		return nil, overLimit(limit)
	} else if !isStated {
		length = limit
	}
	var data []byte
	for {
		if len(data) == cap(data) {
			size := min(max(firstRead, 2*int64(len(data))), length+1) // one more, to meet the end
			if isStated && len(data) > 0 {
				size = length + 1
			}
			if err := memory.Take(size); err != nil {
				return nil, err
			}
			memory.Give(int64(len(data)))
			data = append(make([]byte, 0, size), data...)
		}
		n, err := r.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		switch {
		case int64(len(data)) > length:
			return nil, overLimit(length)
		case err == io.EOF:
			return data, nil
		case err != nil:
			return nil, ReadError(err)
		}
	}
}

// ReadError returns the refusal for an error in reading a body.
func ReadError(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return refusal.New(http.StatusRequestTimeout, "the body came too slowly")
	}
	return refusal.Bad("the body cannot be read: %v", err)
}

func overLimit(limit int64) error {
	return refusal.TooLarge("the body, uncompressed, may be at most %s", humanize.IBytes(uint64(limit)))
}

// Inflate undoes an encoding, which HTTP and gRPC name alike.
func Inflate(data []byte, encoding string, limit int64, memory *budget.Account) ([]byte, error) {
	var open func(io.Reader) (io.ReadCloser, error)
	switch strings.ToLower(encoding) {
	case "", "identity":
		return data, nil
	case "gzip":
		open = func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }
	case "deflate":
		open = zlib.NewReader
	default:
		return nil, refusal.New(http.StatusUnsupportedMediaType, "the encoding %.40q is not gzip or deflate", encoding)
	}
	if err := memory.Take(inflaterBytes); err != nil {
		return nil, err
	}
	plain, err := open(bytes.NewReader(data))
	if err != nil {
		return nil, refusal.Bad("the body is not in the encoding %s: %v", encoding, err)
	}
	return Read(plain, -1, limit, memory)
}
