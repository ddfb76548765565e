// Server mounts package serve in a server of its own, beside a page of its own. From the repository's root:
//
//	go run ./examples/server examples/embed/colours.onnx
//	curl http://127.0.0.1:8080/v2/models/model
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/kn/kn/serve"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to listen on")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: server [-listen ADDRESS] MODEL")
	}
	models, err := serve.New(serve.Config{Models: []serve.Model{{Name: "model", Path: flag.Arg(0)}}})
	if err != nil {
		log.Fatal(err)
	}
	if err := models.Load(context.Background()); err != nil {
		log.Fatal(err)
	}

	mux := http.NewServeMux()
	mux.Handle("/", models)
	mux.HandleFunc("GET /about", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "A page of our own.") })
	server := &http.Server{Addr: *address, Handler: mux, ReadHeaderTimeout: 30 * time.Second}
	log.Fatal(server.ListenAndServe())
}
