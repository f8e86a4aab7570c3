package drive

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"
)

const healthTimeout = 10 * time.Second

// Health returns nil if a healthy sark answers at base. It sends no token.
func Health(ctx context.Context, base string) error {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+"/health", nil)
	if err != nil {
		return err
	}
	// With no redirects: a caller's POST would not survive one.
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	var reply struct{ OK bool }
	if json.NewDecoder(io.LimitReader(response.Body, 1<<12)).Decode(&reply) != nil || !reply.OK {
		return errors.New("something other than sark answers")
	}
	return nil
}
