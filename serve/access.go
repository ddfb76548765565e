package serve

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/kn/kn/serve/internal/oip"
	"github.com/kn/kn/serve/internal/refusal"
)

// ErrNoKey means that other machines could reach a server that has no key.
var ErrNoKey = errors.New("an address other than loopback needs an API key")

// Access says who may use the server. The zero value admits the programs on this machine, and no web page.
type Access struct {
	// Key must come with each request but those for health, as "Authorization: Bearer KEY".
	Key string
	// NoKey admits other machines without a key, as when something in front of the server checks them.
	NoKey bool
	// Origins are the web pages that may call, such as "https://app.example.com". "*" is all of them.
	Origins []string
	// Hosts are the names, besides those of loopback, that a request may use if it arrives on loopback, as one from a
	// proxy does. "*" is all of them.
	Hosts []string
}

// CheckAddress returns [ErrNoKey] if the server may not listen on an address. Only loopback is free for all.
func (a Access) CheckAddress(address net.Addr) error {
	if tcp, isTCP := address.(*net.TCPAddr); isTCP && !tcp.IP.IsLoopback() && a.Key == "" && !a.NoKey {
		return ErrNoKey
	}
	return nil
}

func (a Access) validate() error {
	if a.Key != "" && a.NoKey {
		return errors.New("there is an API key, though the server is meant to have none")
	} else if strings.ContainsFunc(a.Key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New("the API key must be one word of printable ASCII, for clients to put it in a header")
	}
	for _, origin := range a.Origins {
		if u, err := url.Parse(origin); origin != "*" && (err != nil || !strings.EqualFold(origin, u.Scheme+"://"+u.Host)) {
			return fmt.Errorf("the origin %q must be a scheme and a host, such as https://app.example.com", origin)
		}
	}
	for _, host := range a.Hosts {
		if hostName(host) == "" || strings.Contains(host, "/") {
			return fmt.Errorf("the host %q must be a name, such as models.example.com", host)
		}
	}
	return nil
}

// checkBrowser keeps web pages out. A page can send requests to any address, though with its Origin; and it can lead
// its own name to loopback, though then that name is the Host.
func (a Access) checkBrowser(r *http.Request) error {
	host := hostName(r.Host)
	isOwn := isLoopbackName(host) || slices.ContainsFunc(a.Hosts, func(h string) bool { return hostName(h) == host })
	if local, ok := localAddress(r).(*net.TCPAddr); ok && local.IP.IsLoopback() && !isOwn && !slices.Contains(a.Hosts, "*") {
		return refusal.New(http.StatusForbidden, "the Host %.100q is not one that this server allows", r.Host)
	}
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	_, originHost, _ := strings.Cut(origin, "://")
	switch {
	case a.allowsOrigin(origin), isOwn && origin != "" && strings.EqualFold(originHost, r.Host):
	case origin != "", site == "cross-site", site == "same-site":
		return refusal.New(http.StatusForbidden, "the Origin %.100q is not one that this server allows", origin)
	}
	return nil
}

func (a Access) allowsOrigin(origin string) bool {
	return slices.ContainsFunc(a.Origins, func(o string) bool { return o == "*" || strings.EqualFold(o, origin) })
}

// shareWithPage adds the headers without which an allowed page could not read the answer. It reports whether the
// request is only the browser's question about that.
func (a Access) shareWithPage(header http.Header, r *http.Request) (isPreflight bool) {
	origin := r.Header.Get("Origin")
	if origin == "" || !a.allowsOrigin(origin) {
		return false
	}
	header.Add("Vary", "Origin")
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Expose-Headers", oip.JSONLengthHeader+", Retry-After")
	if r.Method == http.MethodOptions {
		header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	}
	return r.Method == http.MethodOptions
}

func (a Access) checkKey(r *http.Request) error {
	if a.Key == "" {
		// A handler does not know where its server listens until a request comes.
		if err := a.CheckAddress(localAddress(r)); err != nil {
			return refusal.New(http.StatusForbidden, "%v, and this server has none", err)
		}
		return nil
	}
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given, wanted := sha256.Sum256([]byte(strings.TrimSpace(key))), sha256.Sum256([]byte(a.Key)) // hides the length too
	if subtle.ConstantTimeCompare(given[:], wanted[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
		return refusal.New(http.StatusUnauthorized, `the API key is missing or wrong: send "Authorization: Bearer KEY"`).
			Coded("invalid_api_key")
	}
	return nil
}

func localAddress(r *http.Request) net.Addr {
	address, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return address
}

// hostName leaves out the port.
func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

func isLoopbackName(name string) bool {
	if name == "localhost" {
		return true
	}
	address, err := netip.ParseAddr(name)
	return err == nil && (address.IsLoopback() || address.IsUnspecified())
}
