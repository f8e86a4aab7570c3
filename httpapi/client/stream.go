// Package client calls sark's API. Its types and calls come from openapi.yaml.
package client

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"strconv"

	"github.com/tmaxmax/go-sse"
)

// maxEventBytes has room for the largest message, however it is escaped.
const maxEventBytes = 16 << 20

// WithToken sends API_TOKEN with every request.
func WithToken(token string) ClientOption {
	return WithRequestEditorFn(func(_ context.Context, r *http.Request) error {
		r.Header.Set("Authorization", "Bearer "+token)
		return nil
	})
}

// An Update is an event from a thread's stream: a message or a turn.
type Update struct {
	// ID is the place to resume from.
	ID      int64
	Message *Message
	Turn    *Turn
}

// Follow reads a thread's stream after an event id or a message's seq, until the stream ends or fails.
func (c *ClientWithResponses) Follow(ctx context.Context, thread string, after int64) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		response, err := c.Stream(ctx, thread, &StreamParams{LastEventID: after})
		if err != nil {
			yield(Update{}, err)
			return
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			yield(Update{}, fmt.Errorf("the stream answered %s", response.Status))
			return
		}
		for event, err := range sse.Read(response.Body, &sse.ReadConfig{MaxEventSize: maxEventBytes}) {
			var update Update
			if err == nil {
				update, err = decodeUpdate(event)
			}
			if !yield(update, err) || err != nil {
				return
			}
		}
	}
}

func decodeUpdate(event sse.Event) (update Update, err error) {
	if update.ID, err = strconv.ParseInt(event.LastEventID, 10, 64); err != nil {
		return update, err
	}
	switch event.Type {
	case "", "message":
		err = json.Unmarshal([]byte(event.Data), &update.Message)
	case "turn":
		err = json.Unmarshal([]byte(event.Data), &update.Turn)
	}
	return update, err
}
