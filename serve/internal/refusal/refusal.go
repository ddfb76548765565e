// Package refusal has the errors that a client is told, in whichever protocol it speaks.
package refusal

import (
	"fmt"
	"net/http"
	"strings"
)

// Error is a reason not to answer. Its message is for the client alone, and may quote the request.
type Error struct {
	Status  int // of HTTP
	Message string
	// Code and Field are for OpenAI's form of an error, and may be empty.
	Code, Field string
}

func (e *Error) Error() string { return e.Message }

// longestMessage keeps an error that quotes a request from being as long as that.
const longestMessage = 1000

// New returns an error with a status of HTTP.
func New(status int, format string, args ...any) *Error {
	message := fmt.Sprintf(format, args...)
	if len(message) > longestMessage {
		message = message[:longestMessage] + "..."
	}
	return &Error{Status: status, Message: strings.ToValidUTF8(message, "\uFFFD")}
}

// Bad says that the request is wrong.
func Bad(format string, args ...any) *Error { return New(http.StatusBadRequest, format, args...) }

// TooLarge says that the request is over a limit, and would be so at any other time.
func TooLarge(format string, args ...any) *Error {
	return New(http.StatusRequestEntityTooLarge, format, args...)
}

// Unavailable says that the same request may succeed later.
func Unavailable(format string, args ...any) *Error {
	return New(http.StatusServiceUnavailable, format, args...)
}

// In names the field of the request that is at fault.
func (e *Error) In(field string) *Error {
	e.Field = field[:min(len(field), longestMessage)]
	return e
}

// Coded gives the error the code by which OpenAI's clients know it.
func (e *Error) Coded(code string) *Error {
	e.Code = code
	return e
}
