// Package tests holds the tests that cross packages: whole graphs, run on every backend.
//
// Use -short for a slow backend, and -rapid.checks=N with -rapid.seed=N for more random graphs.
package tests
