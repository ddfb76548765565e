package serve

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"connectrpc.com/connect"

	"github.com/kn/kn"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/serve/internal/batch"
	"github.com/kn/kn/serve/internal/openai"
	"github.com/kn/kn/serve/internal/refusal"
	"github.com/kn/kn/text"
)

// statusHungUp is what proxies record for a client that has gone.
const statusHungUp = 499

// explain returns what the client is told of an error, and notes it for the record.
func (x *exchange) explain(err error) *refusal.Error {
	told := refusal.New(http.StatusInternalServerError, "%v", err)
	own, isOwn := errors.AsType[*refusal.Error](err)
	_, isTooLong := errors.AsType[*text.TooLongError](err)
	switch {
	case x.r.Context().Err() != nil && (!isOwn || own.Status != http.StatusRequestTimeout), errors.Is(err, context.Canceled):
		told = refusal.New(statusHungUp, "the request was cancelled")
	case isOwn:
		told.Status, told.Code, told.Field = own.Status, own.Code, own.Field
	case errors.Is(err, batch.ErrFull):
		told = refusal.New(http.StatusTooManyRequests, "%d requests are waiting for this model: try again", x.config.Limits.Queue).
			Coded("rate_limit_exceeded")
	case isTooLong:
		told.Status, told.Code = http.StatusBadRequest, "context_length_exceeded"
	case errors.Is(err, limits.ErrExceeded):
		told.Status = http.StatusRequestEntityTooLarge
	case errors.Is(err, kn.ErrInput):
		told.Status = http.StatusBadRequest
	case errors.Is(err, context.DeadlineExceeded):
		told = refusal.Unavailable("the request was not done in the time that it has")
	case errors.Is(err, kn.ErrClosed):
		told = refusal.Unavailable("the server is shutting down")
	default:
		x.fault, told.Message = err, "internal error: the server's log has more"
	}
	x.status = told.Status
	return told
}

// refuse sends an error in the form that the request's protocol has for one.
func (x *exchange) refuse(err error) {
	if isGRPC(x.r) {
		x.hurryClient()
		_ = connect.NewErrorWriter().Write(x.w, x.r, x.forGRPC(err)) // there is nobody else to tell
		return
	}
	told, header := x.explain(err), x.w.Header()
	switch told.Status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	case http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	}
	if x.mayStillSend() {
		header.Set("Connection", "close")
		_ = x.control.EnableFullDuplex() // or else net/http waits for the body before it answers
	}
	switch {
	case x.streaming:
		_ = x.sendEvent(openai.ErrorOf(told))
	case strings.HasPrefix(x.r.URL.Path, "/v1/"):
		_ = x.sendJSON(openai.ErrorOf(told))
	default:
		_ = x.sendJSON(map[string]string{"error": told.Message})
	}
}

func (x *exchange) forGRPC(err error) error {
	told, code := x.explain(err), connect.CodeInternal
	switch told.Status {
	case http.StatusBadRequest:
		code = connect.CodeInvalidArgument
	case http.StatusUnauthorized:
		code = connect.CodeUnauthenticated
	case http.StatusForbidden:
		code = connect.CodePermissionDenied
	case http.StatusNotFound:
		code = connect.CodeNotFound
	case http.StatusRequestTimeout:
		code = connect.CodeDeadlineExceeded
	case http.StatusRequestEntityTooLarge, http.StatusTooManyRequests:
		code = connect.CodeResourceExhausted
	case http.StatusUnsupportedMediaType:
		code = connect.CodeUnimplemented
	case http.StatusServiceUnavailable:
		code = connect.CodeUnavailable
	case statusHungUp:
		code = connect.CodeCanceled
	}
	if errors.Is(err, context.DeadlineExceeded) {
		code = connect.CodeDeadlineExceeded
	} else if code == connect.CodeNotFound && x.route.name == unknownRoute {
		code = connect.CodeUnimplemented
	}
	return connect.NewError(code, told)
}
