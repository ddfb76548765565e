package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/kn/kn/hub"
	"github.com/kn/kn/internal/layout"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/serve"
	"github.com/kn/kn/text"
)

// keyVariable may hold the API key. No flag does, since other users can read a command line.
const keyVariable = "KN_API_KEY"

type serveFlags struct {
	backend                     backendFlags
	address, keyFile            string
	certificateFile, secretFile string
	access                      serve.Access
	limits                      serve.Limits
	logLevel                    slog.Level
	pooling                     string
	truncate                    bool
}

func (f *serveFlags) addTo(command *cobra.Command) {
	flags, l := command.Flags(), &f.limits
	flags.StringVar(&f.address, "listen", "127.0.0.1:8080", "listen on `HOST:PORT`; any host but loopback needs a key")
	flags.StringVar(&f.keyFile, "api-key-file", "", "require the key in `FILE` (default: the key in $"+keyVariable+")")
	flags.BoolVar(&f.access.NoKey, "no-api-key", false, "let other machines in without a key")
	flags.StringVar(&f.certificateFile, "tls-cert", "", "speak TLS, with the certificate chain in `FILE`")
	flags.StringVar(&f.secretFile, "tls-key", "", "read the certificate's private key from `FILE`")
	flags.StringSliceVar(&f.access.Origins, "allow-origin", nil, "admit the web pages of `ORIGIN`, or * for all")
	flags.StringSliceVar(&f.access.Hosts, "allow-host", nil, "admit `HOST` as the server's name on loopback, or * for all")
	flags.Var((*sizeValue)(&l.BodyBytes), "max-body", "refuse a request of over `SIZE`, uncompressed")
	flags.Var((*sizeValue)(&l.AnswerBytes), "max-answer", "refuse to answer with over `SIZE` of tensors")
	flags.IntVar(&l.Queue, "max-queue", l.Queue, "let at most `N` requests wait for each model")
	flags.IntVar(&l.BatchRows, "max-batch", l.BatchRows, "join waiting requests into at most `N` rows")
	flags.IntVar(&l.Generations, "max-generations", l.Generations, "let each model generate `N` replies at once")
	flags.IntVar(&l.Tokens, "max-tokens", l.Tokens, "generate at most `N` tokens for a reply")
	flags.IntVar(&l.Connections, "max-connections", l.Connections, "keep at most `N` connections")
	flags.DurationVar(&l.ClientTimeout, "client-timeout", l.ClientTimeout, "give a client `DURATION` to send a request, or take an answer")
	flags.DurationVar(&l.Timeout, "timeout", l.Timeout, "give up on a request after `DURATION`")
	flags.StringVar(&f.pooling, "pooling", "", "pool embeddings by `NAME`, whatever a model's files state: "+strings.Join(poolingNames(), ", "))
	flags.BoolVar(&f.truncate, "truncate", false, "cut off a text that is too long to embed or rank, and do not refuse it")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "log from `LEVEL` up: debug, info, warn or error")
	for _, name := range []string{
		"listen", "allow-origin", "allow-host", "max-body", "max-answer", "max-queue", "max-batch", "max-generations",
		"max-tokens", "max-connections", "client-timeout", "timeout",
	} {
		completeWith(command, name, cobra.NoFileCompletions)
	}
	completeWith(command, "pooling", oneOf(poolingNames()...))
	completeWith(command, "log-level", oneOf("debug", "info", "warn", "error"))
	f.backend.addTo(command)
}

func (f *serveFlags) check() error {
	if _, _, err := net.SplitHostPort(f.address); err != nil {
		return fmt.Errorf("--listen %q is not HOST:PORT, such as 127.0.0.1:8080", f.address)
	} else if (f.certificateFile == "") != (f.secretFile == "") {
		return errors.New("--tls-cert and --tls-key go together")
	} else if f.access.NoKey && f.keyFile != "" {
		return errors.New("--no-api-key cannot be combined with --api-key-file")
	} else if f.pooling != "" && !slices.Contains(poolingNames(), f.pooling) {
		return fmt.Errorf("--pooling %q is not one of %s", f.pooling, strings.Join(poolingNames(), ", "))
	}
	l := f.limits
	return cmp.Or(
		aboveZero("max-queue", l.Queue), aboveZero("max-batch", l.BatchRows), aboveZero("max-generations", l.Generations),
		aboveZero("max-tokens", l.Tokens), aboveZero("max-connections", l.Connections),
		aboveZero("client-timeout", l.ClientTimeout), aboveZero("timeout", l.Timeout), f.backend.check())
}

func aboveZero[T int | time.Duration](flag string, value T) error {
	if value <= 0 {
		return fmt.Errorf("--%s is %v, but must be above 0", flag, value)
	}
	return nil
}

type sizeValue int64

func (v *sizeValue) String() string { return humanize.IBytes(uint64(*v)) }
func (*sizeValue) Type() string     { return "size" }

func (v *sizeValue) Set(size string) error {
	store := func(_ *limits.Set, n int64) { *v = sizeValue(n) }
	return (&limitValue{limitFlag{inBytes: true, store: store}, new(limits.Set)}).Set(size)
}

// readKey refuses a file that is empty, which would leave the server open.
func (f *serveFlags) readKey() (string, error) {
	if f.keyFile == "" {
		return strings.TrimSpace(os.Getenv(keyVariable)), nil
	}
	data, err := os.ReadFile(f.keyFile)
	key := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if err == nil && key == "" {
		err = fmt.Errorf("%s has no API key in it", f.keyFile)
	}
	return key, err
}

func (f *serveFlags) readCertificate() (*tls.Config, error) {
	if f.certificateFile == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(f.certificateFile, f.secretFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}

func (f *serveFlags) models(args []string) (models []serve.Model) {
	var options []text.Option
	if f.pooling != "" {
		options = append(options, text.WithPooling(text.Pooling(f.pooling)))
	}
	if f.truncate {
		options = append(options, text.WithTruncation())
	}
	for _, arg := range args {
		name, path := nameAndPath(arg)
		models = append(models, serve.Model{Name: name, Path: path, TextOptions: options})
	}
	return models
}

// nameAndPath reads [NAME=]MODEL. The name is otherwise that of the repository, the folder, or the file without .onnx.
func nameAndPath(arg string) (name, path string) {
	_, missing := os.Stat(arg) // a path may have = in it
	if name, path, isNamed := strings.Cut(arg, "="); isNamed && missing != nil && !hub.IsName(arg) {
		return name, path
	}
	if parts := strings.Split(arg, "/"); hub.IsName(arg) && len(parts) > 3 { // hf://OWNER/NAME[@REVISION][/FILE]
		name, _, _ = strings.Cut(parts[3], "@")
		return name, arg
	}
	absolute, _ := filepath.Abs(arg) // so that . has a name
	if name = filepath.Base(absolute); layout.IsModel(name) {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	return name, arg
}
