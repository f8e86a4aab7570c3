package drive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// silence is how long the service may say nothing. A quiet stream has heartbeats.
const silence = 45 * time.Second

var errNotSark = errors.New("the server's reply is not sark's: check --url")

// A doer turns every reply but a good one into an error. It follows no redirect, so the token goes only
// where it was meant to.
type doer struct{}

func (doer) Do(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(request.Context())
	stall := time.AfterFunc(silence, func() { cancel(fmt.Errorf("no reply in %s", silence)) })
	response, err := http.DefaultTransport.RoundTrip(request.WithContext(ctx))
	stall.Stop()
	if err != nil {
		cancel(nil)
		return nil, passingError{fmt.Errorf("cannot reach sark: %w", err)}
	}
	response.Body = watchedBody{response.Body, stall, cancel}
	if err := refusal(response); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	stall  *time.Timer
	cancel context.CancelCauseFunc
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.stall.Reset(silence)
	defer b.stall.Stop()
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = passingError{fmt.Errorf("lost sark: %w", err)}
	}
	return n, err
}

func (b watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func refusal(response *http.Response) (err error) {
	kind := response.Header.Get("Content-Type")
	if response.StatusCode < http.StatusMultipleChoices {
		if strings.HasPrefix(kind, "application/json") || strings.HasPrefix(kind, "text/event-stream") {
			return nil
		}
		return errNotSark
	}
	var problem struct{ Detail string }
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&problem) // a proxy's page has no detail
	switch {
	case response.StatusCode == http.StatusUnauthorized:
		return errors.New("the server refuses the token: set API_TOKEN to the one that it has")
	case response.StatusCode < http.StatusBadRequest:
		return fmt.Errorf("the server redirects to %s: use its final address as --url", response.Header.Get("Location"))
	case problem.Detail != "":
		err = errors.New(problem.Detail)
	default:
		err = fmt.Errorf("the server answered %s", response.Status)
	}
	if response.StatusCode >= http.StatusInternalServerError {
		return passingError{err}
	}
	return err
}
