package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"
)

const (
	maxAttempts = 5 // in a row that get no further
	maxWait     = 10 * time.Minute
)

// A transientError is a failure that may not happen again.
type transientError struct {
	error
	wait     time.Duration // what the server asked for, if anything
	advanced bool          // the attempt got further than any before it
}

func (e *transientError) Unwrap() error { return e.error }

func isTransient(err error) bool {
	_, is := errors.AsType[*transientError](err)
	return is
}

func isTransientStatus(status int) bool {
	return slices.Contains([]int{
		http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusBadGateway,
		http.StatusServiceUnavailable, http.StatusGatewayTimeout,
	}, status)
}

// retry repeats an attempt while its failures are transient. The pauses double, and are never shorter than the server asks.
func (s *settings) retry(ctx context.Context, attempt func() error) error {
	for failures := 1; ; failures++ {
		err := attempt()
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		failure, ok := errors.AsType[*transientError](err)
		switch {
		case !ok:
			return err
		case failure.wait > maxWait:
			return fmt.Errorf("%w, and asks for a wait of %v", err, failure.wait.Round(time.Second))
		case failure.advanced:
			failures = 1
		case failures == maxAttempts:
			return fmt.Errorf("%w (tried %d times)", err, failures)
		}
		wait := max(failure.wait, s.pause<<(failures-1))
		s.tell("%v; trying again in %v", err, wait.Round(time.Millisecond))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}

// spentLimit matches a RateLimit header that has no requests remaining, and takes the seconds until it has more.
var spentLimit = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

// askedWait returns how long an answer says to stay away.
func askedWait(response *http.Response) time.Duration {
	asked := response.Header.Get("Retry-After")
	if limit := spentLimit.FindStringSubmatch(response.Header.Get("RateLimit")); limit != nil {
		asked = limit[1]
	}
	if date, err := http.ParseTime(asked); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(asked, 10, 31) // 0 if it is no number, and the largest if it is too large
	return time.Duration(seconds) * time.Second
}
