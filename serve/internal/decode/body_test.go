package decode

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/kn/kn/serve/internal/budget"
	"github.com/kn/kn/serve/internal/refusal"
)

func compress(encoding string, data []byte) []byte {
	var packed bytes.Buffer
	var w io.WriteCloser = zlib.NewWriter(&packed)
	if encoding == "gzip" {
		w = gzip.NewWriter(&packed)
	}
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

func statusOf(err error) int {
	if told, ok := errors.AsType[*refusal.Error](err); ok {
		return told.Status
	}
	return 0
}

func TestInflateStopsAtTheLimit(t *testing.T) {
	const limit = 100000
	for _, encoding := range []string{"gzip", "deflate"} {
		pool := budget.NewPool(1 << 20)
		if plain, err := Inflate(compress(encoding, make([]byte, limit)), encoding, limit, pool.Open()); err != nil || len(plain) != limit {
			t.Errorf("%s at the limit: %d bytes, %v", encoding, len(plain), err)
		}
		if _, err := Inflate(compress(encoding, make([]byte, limit+1)), encoding, limit, pool.Open()); statusOf(err) != http.StatusRequestEntityTooLarge {
			t.Errorf("%s over the limit: %v", encoding, err)
		}
	}
}

func TestMemoryIsTakenAsABodyComes(t *testing.T) {
	pool := budget.NewPool(1 << 20)
	first, second := pool.Open(), pool.Open()
	if _, err := Read(bytes.NewReader(nil), 1<<30, 1<<30, first); err != nil || pool.Used() > firstRead {
		t.Errorf("a promise took %d bytes: %v", pool.Used(), err)
	}
	read := func(size int, memory *budget.Account) int {
		_, err := Read(bytes.NewReader(make([]byte, size)), int64(size), 1<<30, memory)
		return statusOf(err)
	}
	if alone, beside := read(600000, first), read(600000, second); alone != 0 || beside != http.StatusServiceUnavailable {
		t.Errorf("got %d, and beside that %d", alone, beside)
	}
	first.Close()
	if second.Close(); pool.Used() != 0 || read(2<<20, first) != http.StatusRequestEntityTooLarge {
		t.Error("a body that can never fit is not told so")
	}
}

func FuzzInflate(f *testing.F) {
	f.Add(compress("gzip", []byte("text")), "gzip")
	f.Add(compress("deflate", make([]byte, 5000)), "deflate")
	f.Fuzz(func(t *testing.T, data []byte, encoding string) {
		plain, err := Inflate(data, encoding, 1000, budget.NewPool(1<<20).Open())
		if err != nil && statusOf(err)/100 != 4 || len(plain) > max(1000, len(data)) {
			t.Errorf("%d bytes, %v", len(plain), err)
		}
	})
}
