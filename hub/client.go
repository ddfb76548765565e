package hub

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A client makes the requests for one repository.
type client struct {
	*settings
	id string
}

// send makes one request to the hub, and follows its redirects. Any answer that it returns is a success.
func (c *client) send(ctx context.Context, method, path string, header http.Header) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	request, err := http.NewRequestWithContext(ctx, method, c.endpoint.String()+path, nil)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	maps.Copy(request.Header, header)
	request.Header.Set("User-Agent", "kn")
	timer := time.AfterFunc(c.silence, func() { cancel(fmt.Errorf("nothing came for %v", c.silence)) })
	response, err := (&http.Client{Transport: c, CheckRedirect: checkRedirect}).Do(request)
	timer.Stop()
	if err != nil {
		cancel(nil)
		return nil, c.unreachable(err)
	}
	response.Body = &watchedBody{response.Body, timer, c.silence, cancel}
	if response.StatusCode >= 300 && !describesBlob(response) {
		response.Body.Close()
		return nil, c.refusal(response)
	}
	return response, nil
}

// RoundTrip adds the token to each request that goes to the hub itself. Left to net/http, it would follow a redirect to a
// subdomain, to another port, or from https to http.
func (c *client) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.token != "" && c.isHub(request.URL) {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func (c *client) isHub(address *url.URL) bool {
	return address.Scheme == c.endpoint.Scheme && strings.EqualFold(address.Host, c.endpoint.Host)
}

var errRedirects = errors.New("there are too many redirects")

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	next.Header.Del("Referer")
	switch {
	case describesBlob(next.Response):
		return http.ErrUseLastResponse
	case len(earlier) >= 10:
		return errRedirects
	}
	return nil
}

// describesBlob reports whether a redirect says all that a HEAD request is for, and so need not be followed.
func describesBlob(r *http.Response) bool {
	return r.Request.Method == http.MethodHead && r.StatusCode < 400 && r.Header.Get(linkedSize) != ""
}

// unreachable explains a request that got no answer. It names only the host, as a redirect's address holds a signature.
func (c *client) unreachable(err error) error {
	host := c.endpoint.Host
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if address, invalid := url.Parse(failed.URL); invalid == nil && address.Host != "" {
			host = address.Host
		}
		err = failed.Err
	}
	err = fmt.Errorf("cannot reach %s: %w", host, err)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted || errors.Is(err, errRedirects) {
		return err
	}
	return &transientError{error: err}
}

// A statusError is an answer that is no success.
type statusError struct {
	status int
	text   string
}

func (e *statusError) Error() string { return e.text }

func hasStatus(err error, status int) bool {
	refused, ok := errors.AsType[*statusError](err)
	return ok && refused.status == status
}

func (c *client) refusal(response *http.Response) error {
	status := response.StatusCode
	advice := "set HF_TOKEN"
	if c.token != "" {
		advice = "check that your token is valid and has access"
	}
	text := fmt.Sprintf("%s answered %d %s", response.Request.URL.Host, status, http.StatusText(status))
	switch code := response.Header.Get("X-Error-Code"); {
	case code == "RevisionNotFound":
		text = "the repository has no such branch, tag or commit"
	case code == "GatedRepo":
		text = "the repository is gated: accept its terms on the hub, and " + advice
	case code == "RepoNotFound" || status == http.StatusUnauthorized && c.isHub(response.Request.URL):
		text = "there is no such repository, or it is private: check its name, or " + advice
	case response.Header.Get("X-Error-Message") != "":
		text += fmt.Sprintf(": %.200q", response.Header.Get("X-Error-Message"))
	}
	err := &statusError{status, text}
	if isTransientStatus(status) {
		return &transientError{error: err, wait: askedWait(response)}
	}
	return err
}

// A watchedBody ends its request if a read gets nothing for too long. A limit on the whole would end large downloads.
type watchedBody struct {
	body    io.ReadCloser
	timer   *time.Timer
	silence time.Duration
	cancel  context.CancelCauseFunc
}

func (b *watchedBody) Read(into []byte) (int, error) {
	b.timer.Reset(b.silence)
	n, err := b.body.Read(into)
	b.timer.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = &transientError{error: fmt.Errorf("the connection broke: %w", err)}
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}
