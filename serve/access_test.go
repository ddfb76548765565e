package serve

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
)

func tcp(address string) net.Addr { return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address)) }

func TestOnlyLoopbackNeedsNoKey(t *testing.T) {
	for address, isFree := range map[net.Addr]bool{
		tcp("127.0.0.1:1"): true, tcp("[::1]:1"): true, &net.UnixAddr{}: true,
		tcp("0.0.0.0:1"): false, tcp("[::]:1"): false, tcp("192.0.2.1:1"): false, &net.TCPAddr{Port: 1}: false,
	} {
		if err := (Access{}).CheckAddress(address); errors.Is(err, ErrNoKey) == isFree {
			t.Errorf("%v: %v", address, err)
		}
		if err := errors.Join(Access{Key: "k"}.CheckAddress(address), Access{NoKey: true}.CheckAddress(address)); err != nil {
			t.Errorf("%v: %v", address, err)
		}
	}
}

// arrive hands a request to a handler as if it had come to an address. There is no socket.
func arrive(t *testing.T, access Access, local, method, url string, headers ...string) *httptest.ResponseRecorder {
	h, err := New(Config{Models: only("unloaded"), Access: access, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	r, w := request(context.WithValue(t.Context(), http.LocalAddrContextKey, tcp(local)), url, "", headers...), httptest.NewRecorder()
	r.Method = method
	h.ServeHTTP(w, r)
	return w
}

func TestWhoIsAdmitted(t *testing.T) {
	const loopback, outside = "127.0.0.1:80", "192.0.2.1:80"
	key, page := Access{Key: "secret"}, Access{Origins: []string{"https://app.example"}}
	for _, c := range []struct {
		access     Access
		local, url string
		headers    []string
		want       int
	}{
		{Access{}, loopback, "localhost:80/v2", nil, 200},
		{Access{}, loopback, "[::1]:80/v2", nil, 200},
		{Access{}, loopback, "evil.example/v2", nil, 403},
		{Access{}, loopback, "localhost.evil.example/v2/health/live", nil, 403},
		{Access{Hosts: []string{"Proxy.example"}}, loopback, "proxy.example:443/v2", nil, 200},
		{Access{Hosts: []string{"proxy.example"}}, loopback, "evil.example/v2", nil, 403},
		{Access{Hosts: []string{"*"}}, loopback, "any.example/v2", nil, 200},

		{Access{}, loopback, "localhost/v2", []string{"Origin", "http://localhost"}, 200},
		{Access{}, loopback, "localhost/v2", []string{"Origin", "http://localhost:3000"}, 403},
		{Access{}, loopback, "localhost/v2", []string{"Origin", "null"}, 403},
		{Access{}, loopback, "localhost/v2", []string{"Sec-Fetch-Site", "cross-site"}, 403},
		{Access{NoKey: true}, outside, "evil.example/v2", []string{"Origin", "http://evil.example"}, 403},
		{page, loopback, "localhost/v2", []string{"Origin", "https://app.example"}, 200},
		{page, loopback, "localhost/v2", []string{"Origin", "https://app.example.evil"}, 403},

		{Access{}, outside, "models.example/v2", nil, 403},
		{Access{NoKey: true}, outside, "models.example/v2", nil, 200},
		{key, outside, "models.example/v2", []string{"Authorization", "bearer secret"}, 200},
		{key, outside, "models.example/v2", []string{"Authorization", "Bearer secre"}, 401},
		{key, outside, "models.example/v2", []string{"Authorization", "Basic secret"}, 401},
		{key, outside, "models.example/v2/health/live", nil, 200},
		{key, loopback, "localhost/metrics", nil, 401},
		{key, loopback, "localhost/v1/models", nil, 401},
		{key, loopback, "localhost/v2/models/m", nil, 401},
		{key, loopback, "localhost/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", nil, 401},
		{key, loopback, "localhost/nothing", nil, 401},
	} {
		if w := arrive(t, c.access, c.local, http.MethodGet, "http://"+c.url, c.headers...); w.Code != c.want {
			t.Errorf("%+v: got %d %s", c, w.Code, w.Body)
		}
	}
}

func TestAnAllowedPageMayAskWithoutTheKey(t *testing.T) {
	w := arrive(t, Access{Key: "secret", Origins: []string{"*"}}, "127.0.0.1:80", http.MethodOptions, "http://localhost/v1/embeddings",
		"Origin", "https://app.example", "Access-Control-Request-Headers", "authorization")
	if h := w.Header(); w.Code != 204 || h.Get("Access-Control-Allow-Origin") != "https://app.example" || h.Get("Access-Control-Allow-Headers") != "authorization" {
		t.Errorf("got %d %v", w.Code, h)
	}
}
