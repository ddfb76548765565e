package serve

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// surplusKey marks the context of a connection that is over the limit.
type surplusKey struct{}

const (
	idleTimeout = 2 * time.Minute
	maxSurplus  = 512
)

// Serve answers HTTP/1, HTTP/2 and gRPC on a listener, with TLS unless secure is nil. When ctx is done, it closes the
// listener, finishes the requests in flight, and returns nil.
func (h *Handler) Serve(ctx context.Context, listener net.Listener, secure *tls.Config) error {
	defer listener.Close()
	if err := h.config.Access.CheckAddress(listener.Addr()); err != nil {
		return err
	}
	server := h.newServer()
	failed := make(chan error, 1)
	go func() {
		if server.TLSConfig = secure.Clone(); secure != nil {
			failed <- server.ServeTLS(listener, "", "")
		} else {
			failed <- server.Serve(listener)
		}
	}()
	select {
	case err := <-failed:
		_ = server.Close() // the first error is the cause
		return err
	case <-ctx.Done():
		return server.Shutdown(context.WithoutCancel(ctx)) // each request has its own deadlines
	}
}

func (h *Handler) newServer() *http.Server {
	limits := h.config.Limits
	most := max(1, min(int64(limits.Connections), h.division.spare/connectionBytes))
	var open atomic.Int64
	server := &http.Server{
		Handler: h, Protocols: new(http.Protocols),
		ReadHeaderTimeout: limits.ClientTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: 16 << 10,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: 250, MaxReadFrameSize: 64 << 10, WriteByteTimeout: limits.ClientTimeout,
			MaxReceiveBufferPerConnection: connectionBytes, MaxReceiveBufferPerStream: connectionBytes,
		},
		ErrorLog: slog.NewLogLogger(h.config.Logger.Handler(), slog.LevelDebug), // what it says may quote a client
		// A connection over the limit is kept for long enough to be told so, unless there are very many such.
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			count := open.Add(1)
			if count > most+maxSurplus {
				_ = c.Close()
			}
			if count > most {
				return context.WithValue(ctx, surplusKey{}, true)
			}
			return ctx
		},
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				open.Add(-1)
			}
		},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	return server
}
