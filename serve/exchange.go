package serve

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kn/kn/serve/internal/budget"
	"github.com/kn/kn/serve/internal/decode"
	"github.com/kn/kn/serve/internal/refusal"
)

// An exchange is one request, while it is being answered.
type exchange struct {
	*Handler
	route   *route
	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	ctx     context.Context
	memory  *budget.Account

	askedForBody, hasBody bool
	streaming             bool // the status has been sent, and events are following

	// For the record:
	slot   *slot
	status int
	fault  error // ours, and not the client's to read
	tokens struct{ input, generated int }
}

// readBody returns the body as it was sent.
func (x *exchange) readBody() ([]byte, error) {
	limit := min(x.config.Limits.BodyBytes, x.division.requests)
	x.askedForBody = x.r.ContentLength <= limit
	body, err := decode.Read(x.r.Body, x.r.ContentLength, limit, x.memory)
	if x.hasBody = err == nil; x.hasBody {
		_ = x.control.SetReadDeadline(time.Time{})
	}
	return body, err
}

func (x *exchange) body() ([]byte, error) {
	body, err := x.readBody()
	if err != nil {
		return nil, err
	}
	return decode.Inflate(body, x.r.Header.Get("Content-Encoding"), x.config.Limits.BodyBytes, x.memory)
}

// mayStillSend reports whether the client may be busy sending a body over HTTP/1.
func (x *exchange) mayStillSend() bool {
	return x.r.ProtoMajor == 1 && x.r.ContentLength != 0 && !x.hasBody && (x.askedForBody || x.r.Header.Get("Expect") == "")
}

// discardBody follows a refusal. Many clients read nothing until they have sent all, and would find only a broken
// connection. The deadline for the body still holds.
func (x *exchange) discardBody() {
	if x.mayStillSend() && x.control.Flush() == nil {
		_, _ = io.Copy(io.Discard, x.r.Body) // whatever happens, the connection is closed next
	}
}

func (x *exchange) checkAnswer(bytes int64) error {
	if limit := x.config.Limits.AnswerBytes; bytes > limit {
		return refusal.TooLarge("the answer would have %s, and may have at most %s",
			humanize.IBytes(uint64(bytes)), humanize.IBytes(uint64(limit)))
	}
	return nil
}

// hurryClient gives the client its time to take what is written next.
func (x *exchange) hurryClient() {
	if !x.streamIsClosed() {
		_ = x.control.SetWriteDeadline(time.Now().Add(x.config.Limits.ClientTimeout))
	}
}

// streamIsClosed reports whether an HTTP/2 client has gone. A deadline set now would keep its buffers in memory till then.
func (x *exchange) streamIsClosed() bool { return x.r.ProtoMajor == 2 && x.r.Context().Err() != nil }

// send writes a whole answer. Its length is stated, so a client cannot take a part for the whole.
func (x *exchange) send(contentType string, parts ...[]byte) {
	length := 0
	for _, part := range parts {
		length += len(part)
	}
	header := x.w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(length))
	header.Set("X-Content-Type-Options", "nosniff")
	x.hurryClient()
	x.w.WriteHeader(x.status)
	for _, part := range parts {
		if _, err := x.w.Write(part); err != nil {
			x.status = statusHungUp
			return
		}
	}
}

const jsonType = "application/json"

func (x *exchange) sendJSON(value any) error {
	body, err := json.Marshal(value)
	if err == nil {
		x.send(jsonType, body)
	}
	return err
}

// sendEvent writes one part of a stream of server-sent events.
func (x *exchange) sendEvent(value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return x.sendEventData(data)
}

func (x *exchange) sendEventData(data []byte) error {
	if !x.streaming {
		x.streaming = true
		x.w.Header().Set("Content-Type", "text/event-stream")
		x.w.Header().Set("Cache-Control", "no-cache")
		x.w.Header().Set("X-Accel-Buffering", "no") // or else nginx holds the events back
	}
	x.hurryClient()
	if _, err := x.w.Write(append(append([]byte("data: "), data...), "\n\n"...)); err != nil {
		return context.Canceled
	}
	_ = x.control.Flush() // a writer may be unable to; a broken connection cancels the context
	// HTTP/2 would end the stream at the deadline even if it were we who are slow.
	_ = x.control.SetWriteDeadline(time.Time{})
	return nil
}
