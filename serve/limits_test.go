package serve

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/internal/testing/onnxtest"
	"github.com/kn/kn/limits"
)

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

// zeros is a model whose input gives the sizes of its output.
func zeros() []byte {
	m := onnxtest.New(17)
	return finish(m, m.Op("ConstantOfShape", m.Input("x", dtype.I64, 1)))
}

func (s *server) dial() net.Conn {
	c, err := net.Dial("tcp", s.address)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { c.Close() })
	return c
}

func post(length int) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", inferPath, length)
}

// sendThenRead is a client that reads nothing until it has sent all.
func sendThenRead(t *testing.T, c net.Conn, text string) int {
	t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		t.Fatal(err)
	}
	response, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode
}

func TestSizesAreLimited(t *testing.T) {
	s := start(t, Config{
		Models: []Model{{Name: "m", Path: save(t, "", lookup(1))}, {Name: "zeros", Path: save(t, "", zeros())}},
		Limits: Limits{BodyBytes: 1000, AnswerBytes: 12},
	})
	good := indices("[1,3]", "[1,2,3]")
	padded := good + strings.Repeat(" ", 1000-len(good))
	s.expect(200, "[1,2,3]", inferPath, padded)
	s.expect(200, "[1,2,3]", inferPath, string(gzipped([]byte(padded))), "Content-Encoding", "gzip")
	s.expect(413, "at most 1000 B", inferPath, padded+" ")
	s.expect(413, "at most 1000 B", inferPath, string(gzipped([]byte(padded+" "))), "Content-Encoding", "gzip")
	s.expect(413, "the answer would have 16 B", inferPath, indices("[1,4]", "[0,1,2,3]"))
	s.expect(413, "the answer would have 16 B", "/v2/models/zeros/infer", indices("[1]", "[4]"))
	s.expect(413, "", "/v2/models/zeros/infer", indices("[1]", "[1000000000000]"))

	const large = 16 << 20
	for name, text := range map[string]string{"only promised": post(large), "sent whole": post(large) + strings.Repeat(" ", large)} {
		c := s.dial()
		if status := sendThenRead(t, c, text); status != 413 {
			t.Errorf("a body that is %s got %d", name, status)
		}
		c.Close()
	}
}

func TestMemoryIsDivided(t *testing.T) {
	d := divide(limits.Set{MemoryBytes: 4000})
	if got := d.shares([]int64{1000, 200}); d != (division{1000, 1000, 2000}) || !slices.Equal(got, []int64{1400, 600}) {
		t.Errorf("got %+v and %v", d, got)
	}
	if got := d.shares([]int64{3000, 1000}); !slices.Equal(got, []int64{1500, 500}) {
		t.Errorf("models that do not fit got %v", got)
	}
	s := start(t, Config{Models: only(save(t, "", zeros())), ModelLimits: limits.Set{MemoryBytes: 16 << 20}})
	s.expect(200, "", inferPath, indices("[1]", "[1000]"))
	s.expect(413, "memory that the server has for requests", inferPath, indices("[1]", "[500000]")) // as JSON
	s.expect(413, "", inferPath, indices("[1]", "[3000000]"))
}

func TestAFullQueueRefusesAndAClientThatLeavesMakesRoom(t *testing.T) {
	s := start(t, Config{Models: only(save(t, "", lookup(1))), Limits: Limits{Queue: 1}})
	release, body := s.hold(), indices("[1,1]", "[1]")
	ctx, hangUp := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	clients.Go(func() { s.expect(200, `"data":[1]`, inferPath, body) })
	s.await(firstRun)
	clients.Go(func() { s.ask(ctx, inferPath, body) })
	s.await(`kn_queue_length{model="m"} 1`)
	s.expect(429, "try again", inferPath, body)
	s.expect(200, "", "/v2/health/ready", "")
	hangUp()
	s.await(`kn_requests_total{code="499",model="m",route="infer"} 1`)
	s.await(`kn_queue_length{model="m"} 0`)
	release()
	clients.Wait()
}

func TestARequestRunsOutOfTime(t *testing.T) {
	s := start(t, Config{Models: only(save(t, "", lookup(1))), Limits: Limits{Timeout: 10 * time.Millisecond}})
	s.hold()
	s.expect(503, "in the time", inferPath, indices("[1,1]", "[1]"))
}

func TestSlowClientsAreDropped(t *testing.T) {
	s := start(t, Config{Models: only(save(t, "", zeros())), Limits: Limits{ClientTimeout: 300 * time.Millisecond}})
	silent, deaf := s.dial(), s.dial()
	body := strings.Replace(indices("[1]", "[10000000]"), "{", `{"parameters":{"binary_data_output":true},`, 1)
	if _, err := io.WriteString(deaf, post(len(body))+body); err != nil {
		t.Fatal(err)
	}
	if status := sendThenRead(t, s.dial(), post(100)+"{"); status != 408 {
		t.Errorf("half a body got %d", status)
	}
	if _, err := io.ReadAll(silent); err != nil {
		t.Error(err)
	}
	s.await(`kn_requests_total{code="499",model="m",route="infer"} 1`)
}

func TestConnectionsAreLimited(t *testing.T) {
	s := start(t, Config{Models: only(save(t, "", lookup(1))), Limits: Limits{Connections: 1}})
	first, body := s.dial(), indices("[1,1]", "[1]")
	if status := sendThenRead(t, first, post(len(body))+body); status != 200 {
		t.Errorf("the first got %d", status)
	}
	s.expect(503, "connections", inferPath, body)
	s.expect(200, "", "/v2/health/live", "")
}

func TestBadConfigurations(t *testing.T) {
	for want, config := range map[string]Config{
		"no model":           {},
		"both named":         {Models: append(only("a"), only("b")...)},
		"cannot be the name": {Models: []Model{{Path: "a"}}},
		"Queue is -1":        {Models: only("a"), Limits: Limits{Queue: -1}},
		"meant to have none": {Models: only("a"), Access: Access{Key: "k", NoKey: true}},
		"one word":           {Models: only("a"), Access: Access{Key: "two\nlines"}},
		"a scheme and a":     {Models: only("a"), Access: Access{Origins: []string{"https://example.com/"}}},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
