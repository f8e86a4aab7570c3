package drive

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/clock"
)

const (
	// patience is how long a service that has answered before may stay away, as in a restart.
	patience   = time.Minute
	retryPause = 100 * time.Millisecond
	// maxReplyBytes has room for the largest page of messages, however it is escaped.
	maxReplyBytes = 64 << 20
)

// API is the generated client.
type API = *client.ClientWithResponses

// A passingError may go away if the call is repeated.
type passingError struct{ error }

// ErrAway is what Session.Locate returns for a service that has stopped, and may come back.
var ErrAway error = passingError{errors.New("sark is not running")}

// errResume asks for a repeat of a call that made progress before it broke off.
var errResume = errors.New("the stream ended")

// Call makes a request that is safe to repeat, and decodes its reply.
func Call[Reply any](ctx context.Context, s *Session, send func(API) (*http.Response, error)) (reply Reply, err error) {
	err = s.retry(ctx, func(c API) error {
		response, err := send(c)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
		if err == nil && json.Unmarshal(body, &reply) != nil {
			return errNotSark
		}
		return err
	})
	return reply, err
}

// retry repeats attempt through an outage, asking each time where the service now is.
func (s *Session) retry(ctx context.Context, attempt func(API) error) error {
	var lostAt time.Time
	for {
		endpoint, err := s.Locate(ctx)
		var c API
		if err == nil {
			c, err = client.NewClientWithResponses(endpoint.URL, client.WithHTTPClient(doer{}), client.WithToken(endpoint.Token))
		}
		if err == nil {
			err = attempt(c)
		}
		_, passing := errors.AsType[passingError](err)
		switch {
		case err == nil:
			s.answered = true
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errResume):
			lostAt = time.Time{}
		case !passing || !s.answered && !endpoint.Local:
			return err
		case lostAt.IsZero():
			lostAt = time.Now()
		case time.Since(lostAt) > patience:
			return fmt.Errorf("gave up after %s: %w", patience, err)
		default:
			s.Screen.Progress("Reconnecting.")
		}
		if !clock.Sleep(ctx, retryPause) {
			return ctx.Err()
		}
	}
}
