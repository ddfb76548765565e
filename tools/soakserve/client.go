package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

// These are outcomes, as is the name of each kind of request, once that has got what it should.
const (
	hungUp   = "hung up"
	busy     = "refused as busy"
	reloaded = "reloaded"
	keptOld  = "kept the old model"
)

func neededOutcomes() []string {
	needed := []string{hungUp, busy, reloaded, keptOld}
	for _, k := range kinds {
		needed = append(needed, k.name)
	}
	return needed
}

type client struct {
	*models
	address      string
	http1, http2 *http.Transport

	mutex    sync.Mutex
	outcomes map[string]int
}

func newClient(address string, m *models) *client {
	onlyHTTP2 := new(http.Protocols)
	onlyHTTP2.SetUnencryptedHTTP2(true)
	return &client{
		models: m, address: address, outcomes: map[string]int{},
		http1: &http.Transport{MaxIdleConnsPerHost: 100}, http2: &http.Transport{Protocols: onlyHTTP2},
	}
}

func (c *client) close() {
	c.http1.CloseIdleConnections()
	c.http2.CloseIdleConnections()
}

func (c *client) count(outcome string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.outcomes[outcome]++
}

// ask sends one request of some kind, and returns an error unless its answer is right or a clear refusal.
func (c *client) ask(random *rand.Rand) error {
	k := kinds[random.IntN(len(kinds))]
	q, patience, hangsUp := k.make(c.models, random), time.Minute, random.IntN(8) == 0
	if hangsUp {
		patience = time.Duration(random.Int64N(int64(20 * time.Millisecond)))
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	status, body, err := c.send(ctx, q, random.IntN(2) == 0)
	switch {
	case err != nil && hangsUp && ctx.Err() != nil:
		c.count(hungUp)
	case err != nil:
		return fmt.Errorf("%s: %w", k.name, err)
	case (status == "429" || status == "503" || status == "grpc 8" || status == "grpc 14") && bytes.Contains(body, []byte("try again")):
		c.count(busy)
	case status != q.status || !q.isRight(body):
		return fmt.Errorf("%s: got %s %.300q for %.300q", k.name, status, body, q.body)
	default:
		c.count(k.name)
	}
	return nil
}

// send returns, for a gRPC call that has failed, its message as the body.
func (c *client) send(ctx context.Context, q question, overHTTP2 bool) (status string, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.address+q.path, bytes.NewReader(q.body))
	if err != nil {
		return "", nil, err
	}
	transport, isGRPC := c.http1, strings.HasPrefix(q.status, "grpc")
	if request.Header.Set("Content-Encoding", q.encoding); isGRPC {
		request.Header.Set("Content-Type", "application/grpc")
	}
	if overHTTP2 || isGRPC {
		transport = c.http2
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	if !isGRPC {
		return fmt.Sprint(response.StatusCode), body, err
	}
	field := func(name string) string { return response.Header.Get(name) + response.Trailer.Get(name) }
	return "grpc " + field("Grpc-Status"), append(body, field("Grpc-Message")...), err
}
