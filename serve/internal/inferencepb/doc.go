// Package inferencepb holds the gRPC messages of the Open Inference Protocol.
package inferencepb

//go:generate go run ./gen
