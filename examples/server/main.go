// Server answers HTTP requests with one model, which all of them share. From the repository's root:
//
//	go run ./examples/server examples/embed/colours.onnx
//	curl -d '{"x": [[0.9, 0.2, 0.1, 1]]}' http://127.0.0.1:8080/run
package main

import (
	"context"
	"flag"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/kn/kn"
	"github.com/kn/kn/limits"
)

// Together these bound the live memory of the process, whatever it is sent.
const (
	maxModelBytes  = 256 << 20 // the weights and all runs in flight
	maxRequests    = 16
	maxBodyBytes   = 1 << 20 // of each request
	maxResultBytes = 8 << 20 // likewise
)

// timeout covers a whole request: its body, any wait for memory, the run and the answer.
const timeout = 10 * time.Second

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to listen on")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: server [-listen ADDRESS] MODEL.onnx")
	}
	if err := serve(*address, flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func serve(address, path string) error {
	model, err := kn.Open(path, kn.WithLimits(limits.Set{MemoryBytes: maxModelBytes}))
	if err != nil {
		return err
	}
	defer model.Close()

	mux := http.NewServeMux()
	mux.Handle("POST /run", newHandler(model))
	server := &http.Server{Addr: address, Handler: mux, ReadTimeout: timeout, WriteTimeout: 3 * timeout}
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	failed := make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	log.Println("listening on", address, "for", model.Inputs())
	select {
	case err := <-failed:
		return err
	case <-interrupted.Done():
		return server.Shutdown(context.Background()) // lets the requests in progress finish
	}
}
