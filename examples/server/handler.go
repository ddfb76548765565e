package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"

	"github.com/kn/kn"
	"github.com/kn/kn/dtype"
	"github.com/kn/kn/limits"
	"github.com/kn/kn/tensorio"
)

// A handler takes a JSON object of inputs, and answers with one of outputs. The model needs no lock.
type handler struct {
	model *kn.Model
	types map[string]dtype.Type
	slots chan struct{}
}

func newHandler(model *kn.Model) *handler {
	types := map[string]dtype.Type{}
	for _, input := range model.Inputs() {
		types[input.Name] = input.DType
	}
	return &handler{model, types, make(chan struct{}, maxRequests)}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	default:
		http.Error(w, "too many requests at once", http.StatusServiceUnavailable)
		return
	}

	// The request's context ends the run, or its wait for memory, when the client hangs up.
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	outputs, err := h.run(ctx, http.MaxBytesReader(w, r.Body, maxBodyBytes))
	var longBody *http.MaxBytesError
	switch {
	case err == nil:
		send(ctx, w, outputs)
	case errors.Is(err, limits.ErrExceeded), errors.As(err, &longBody):
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
	case errors.Is(err, kn.ErrInput):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		http.Error(w, "the run was stopped", http.StatusServiceUnavailable)
	default:
		log.Print(err) // our fault, and not the client's to read
		http.Error(w, "internal error", http.StatusInternalServerError)
	}
}

func (h *handler) run(ctx context.Context, body io.Reader) (kn.Tensors, error) {
	inputs, err := tensorio.ReadAll(body, tensorio.JSON, tensorio.WithTypes(h.types))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", kn.ErrInput, err)
	}
	outputs, err := h.model.Run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	// The model's limit no longer covers the results, and a slow client makes us hold them.
	bytes := 0
	for _, t := range outputs {
		bytes += t.Len() * t.DType().Size()
	}
	if bytes > maxResultBytes {
		return nil, fmt.Errorf("the answer is %w: %d bytes of results, over %d", limits.ErrExceeded, bytes, maxResultBytes)
	}
	return outputs, nil
}

// send writes the text as it is made, since the whole is several times the size of the results.
func send(ctx context.Context, w http.ResponseWriter, outputs kn.Tensors) {
	deadline, _ := ctx.Deadline()
	_ = http.NewResponseController(w).SetWriteDeadline(deadline) // fails only if there is no connection
	w.Header().Set("Content-Type", "application/json")
	if tensorio.WriteAll(w, tensorio.JSON, outputs) != nil {
		panic(http.ErrAbortHandler) // breaks the connection, so that the client cannot take a part for the whole
	}
}
