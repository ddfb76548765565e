package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func TestServeRefusals(t *testing.T) {
	enterCase(t)
	t.Setenv(keyVariable, "")
	if err := os.WriteFile("empty", []byte("\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		line   string
		status int
		report string
	}{
		{"", statusBadUsage, "at least one MODEL"},
		{"MODEL --listen 8080", statusBadUsage, "HOST:PORT"},
		{"MODEL --max-queue 0", statusBadUsage, "above 0"},
		{"MODEL --max-body 1,5MB", statusBadUsage, "a size above 0"},
		{"MODEL --tls-cert a", statusBadUsage, "go together"},
		{"MODEL --pooling best", statusBadUsage, `"best" is not one of`},
		{"MODEL --api-key-file empty", statusFailed, "no API key in it"},
		{"MODEL one/model.onnx", statusFailed, `both named "model"`},
		{"MODEL other=absent.onnx", statusFailed, `model "other"`},
	} {
		r := kncli(t.Context(), words("serve --listen 127.0.0.1:0 "+c.line)...)
		if r.status != c.status || !strings.Contains(r.stderr, c.report) {
			t.Errorf("%s: got %+v, want status %d and %q", c.line, r, c.status, c.report)
		}
	}
}

func TestServeChecksAnAddressBeforeItIsBound(t *testing.T) {
	for address, isFree := range map[string]bool{":0": false, "0.0.0.0:0": false, "192.0.2.1:0": false, "127.0.0.1:0": true} {
		if _, err := (&serveFlags{address: address}).resolve(); (err == nil) != isFree || err != nil && !strings.Contains(err.Error(), "--no-api-key") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestServedModelsHaveNames(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.Mkdir("rate=1", 0o777); err != nil {
		t.Fatal(err)
	}
	for arg, want := range map[string][2]string{
		"a=b/c=d.onnx": {"a", "b/c=d.onnx"}, "b/net.v2.ONNX": {"net.v2", "b/net.v2.ONNX"}, "b/llama-3.2/": {"llama-3.2", "b/llama-3.2/"},
		"rate=1": {"rate=1", "rate=1"}, "hf://o/n@v1/onnx/m.onnx": {"n", "hf://o/n@v1/onnx/m.onnx"}, "o/n=hf://o/n": {"o/n", "hf://o/n"},
	} {
		if name, path := nameAndPath(arg); [2]string{name, path} != want {
			t.Errorf("%s: got %q and %q", arg, name, path)
		}
	}
}

// writeCertificate borrows that of net/http's own tests, and returns a client that trusts it.
func writeCertificate(t *testing.T) *http.Client {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	secret, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	if err := errors.Join(err,
		os.WriteFile("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600),
		os.WriteFile("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret}), 0o600)); err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
}

func TestServeWithTLSAndAKey(t *testing.T) {
	enterCase(t)
	client := writeCertificate(t)
	if err := os.WriteFile("key.txt", []byte("\ufeffsecret\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	log, stderr := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer stderr.Close()
		status <- newProgram(nil, io.Discard, stderr).execute(ctx,
			words("serve MODEL --listen 127.0.0.1:0 --tls-cert cert.pem --tls-key key.pem --api-key-file key.txt"))
	}()
	var record struct{ Msg, Address string }
	for lines := bufio.NewScanner(log); record.Msg != "ready"; {
		if !lines.Scan() || json.Unmarshal(lines.Bytes(), &record) != nil {
			t.Fatalf("the log has %q", lines.Text())
		}
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	for key, want := range map[string]int{"secret": http.StatusOK, "guess": http.StatusUnauthorized} {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+record.Address+"/v2/models/model", nil)
		request.Header.Set("Authorization", "Bearer "+key)
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode != want || response.ProtoMajor != 2 {
			t.Errorf("%s: got %s over %s", key, response.Status, response.Proto)
		}
	}
	client.CloseIdleConnections()
	if stop(); <-status != statusDone {
		t.Error("it did not end well")
	}
}
