package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/kn/kn"
	"github.com/kn/kn/serve"
)

func newServeCommand() *cobra.Command {
	f := serveFlags{limits: serve.DefaultLimits()}
	command := &cobra.Command{
		Use:   "serve [NAME=]MODEL...",
		Short: "Serve models over HTTP and gRPC",
		Long: "Answer the Open Inference Protocol of KServe and Triton, and OpenAI's API, on one port.\n" +
			"SIGHUP loads the models that have changed. SIGTERM or Ctrl-C finishes the requests in flight, and ends.",
		Example: "  kncli serve colours.onnx\n" +
			"  kncli serve search=models/embedder chat=models/llama --listen :8080 --api-key-file key.txt",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give at least one MODEL")
			}
			return nil
		},
		PreRunE: func(*cobra.Command, []string) error { return f.check() },
		RunE:    f.backend.work(f.run),
	}
	f.addTo(command)
	return command
}

func (f *serveFlags) run(command *cobra.Command, args []string, backend *kn.Backend) error {
	key, err := f.readKey()
	if err != nil {
		return err
	}
	secure, err := f.readCertificate()
	if err != nil {
		return err
	}
	f.access.Key = key
	address, err := f.resolve()
	if err != nil {
		return err
	}
	log := slog.New(slog.NewJSONHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: f.logLevel}))
	handler, err := serve.New(serve.Config{
		Models: f.models(args), Backend: backend, Access: f.access, Limits: f.limits, ModelLimits: limitsOf(command),
		Logger: log, Version: ownVersion(),
		Locate: func(_ context.Context, name string) (string, error) { return locateModel(command, name) },
	})
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return errors.Join(err, handler.Close())
	}
	if os.Getenv("GOMEMLIMIT") == "" { // the limits count what is in use, and this has Go collect the rest in time
		defer debug.SetMemoryLimit(debug.SetMemoryLimit(boundsOf(command).Set().MemoryBytes / 6 * 5))
	}
	return serveUntilStopped(command, handler, listener, secure, log)
}

// resolve checks the address, so that one which may not be used is never bound.
func (f *serveFlags) resolve() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", f.address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	if err := f.access.CheckAddress(address); err != nil {
		return nil, fmt.Errorf("%s: %w: give --api-key-file, or set %s, or give --no-api-key if something else guards it",
			f.address, err, keyVariable)
	}
	return address, nil
}

func serveUntilStopped(command *cobra.Command, handler *serve.Handler, listener net.Listener, secure *tls.Config, log *slog.Logger) error {
	// To other commands, each of these signals means to end at once.
	signal.Reset(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	stops, reloads := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(stops, os.Interrupt, syscall.SIGTERM)
	signal.Notify(reloads, syscall.SIGHUP)
	defer signal.Stop(stops)
	defer signal.Stop(reloads)

	ctx, stop := context.WithCancel(command.Context())
	defer stop()
	command.SetContext(ctx) // for downloads
	log.Info("listening", "address", listener.Addr().String(), "tls", secure != nil)
	served, loaded := make(chan error, 1), make(chan error, 1)
	go func() { served <- handler.Serve(ctx, listener, secure) }()
	go func() { loaded <- handler.Load(ctx) }()

	var failure error
	for isLoading, isFirst := true, true; ; {
		nextReload := reloads
		if isLoading || ctx.Err() != nil {
			nextReload = nil
		}
		select {
		case <-nextReload:
			isLoading = true
			go func() { loaded <- handler.Load(ctx) }()
		case err := <-loaded:
			switch {
			case ctx.Err() != nil:
			case err == nil:
				log.Info("ready")
			case isFirst:
				failure = err
				stop()
			default:
				log.Error("kept the old model", "error", err)
			}
			isLoading, isFirst = false, false
		case <-stops:
			if ctx.Err() != nil {
				os.Exit(statusInterrupted)
			}
			log.Info("finishing the requests in flight; a second signal ends at once")
			stop()
		case err := <-served:
			if isLoading { // that cannot be interrupted, and leaves nothing to tidy
				return cmp.Or(failure, err)
			}
			return cmp.Or(failure, err, handler.Close())
		}
	}
}
