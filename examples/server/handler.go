package main

import (
	"bytes"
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

	// The request's context ends the run when the client hangs up.
	answer, err := h.answer(r.Context(), http.MaxBytesReader(w, r.Body, maxBodyBytes))
	var longBody *http.MaxBytesError
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer) // fails only if the client has gone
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

func (h *handler) answer(ctx context.Context, body io.Reader) ([]byte, error) {
	inputs, err := tensorio.ReadAll(body, tensorio.JSON, tensorio.WithTypes(h.types))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", kn.ErrInput, err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	outputs, err := h.model.Run(ctx, inputs)
	if err != nil {
		return nil, err
	}
	var answer bytes.Buffer
	err = tensorio.WriteAll(&answer, tensorio.JSON, outputs)
	return answer.Bytes(), err
}
