package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	slackgo "github.com/slack-go/slack"
	"github.com/slack-go/slack/socketmode"

	"github.com/sark/sark/internal/clock"
)

const (
	// maxRedialWait replaces slack-go's backoff, which grows to five minutes.
	maxRedialWait = 10 * time.Second
	// redialGrace is how long a socket may be down before it counts as dead. Slack renews it every few hours.
	redialGrace = 3 * time.Second
)

// A socketLink tracks whether Socket Mode is connected.
type socketLink struct {
	mu sync.Mutex
	up bool
	// lostAt is when it was last up, and cause why it is not.
	lostAt time.Time
	cause  error
}

func (l *socketLink) set(up bool, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.up {
		l.lostAt = time.Now()
	}
	if l.up = up; up || cause != nil {
		l.cause = cause
	}
}

// Health returns an error while Socket Mode is selected and its socket is dead.
func (d *Door) Health() error {
	l := &d.link
	l.mu.Lock()
	defer l.mu.Unlock()
	if d.config.AppToken == "" || l.up || l.cause == nil && time.Since(l.lostAt) < redialGrace {
		return nil
	}
	return errors.New("the Slack socket is not connected")
}

// listen keeps a socket open until ctx is done.
func (d *Door) listen(ctx context.Context) {
	for {
		wait, err := d.session(ctx)
		if ctx.Err() != nil {
			return
		}
		d.link.set(false, err)
		d.log.ErrorContext(ctx, "Slack's Socket Mode is down", "error", err)
		if !clock.Sleep(ctx, wait) {
			return
		}
	}
}

// session runs slack-go's client until it gives up or backs off too far, and says how long to wait then.
func (d *Door) session(ctx context.Context) (time.Duration, error) {
	client := socketmode.New(d.client.api, socketmode.OptionReadLimit(maxPayloadBytes))
	ctx, cancel := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel(nil)
	running.Go(func() { cancel(client.RunContext(ctx)) })
	for {
		var event socketmode.Event
		select {
		case <-ctx.Done():
			return maxRedialWait, context.Cause(ctx)
		case event = <-client.Events:
		}
		request := event.Request
		switch data := event.Data.(type) {
		case *slackgo.ConnectingEvent:
			d.link.set(false, nil)
		case *slackgo.ConnectionErrorEvent:
			if data.Backoff > maxRedialWait {
				if limited, ok := errors.AsType[*slackgo.RateLimitedError](data.ErrorObj); ok {
					return limited.RetryAfter, limited
				}
				return maxRedialWait, fmt.Errorf("connecting: %w", data.ErrorObj)
			}
			d.link.set(false, data.ErrorObj)
		case *socketmode.ConnectedEvent:
			if err := d.noteGap(ctx, 0); err != nil {
				return time.Second, err
			}
			d.link.set(true, nil)
		case *socketmode.ErrorBadMessage:
			// slack-go gives up on an envelope with a block or an event that it does not know.
			request = new(socketmode.Request)
			_ = json.Unmarshal(data.Message, request)
		}
		if request == nil || request.EnvelopeID == "" {
			continue
		}
		var p payload
		_ = decode(request.Payload, &p) // What cannot be read is acknowledged, since a retry would be no better.
		stored := d.intake(ctx, &p)
		running.Go(func() {
			if err := stored(); err != nil {
				d.log.ErrorContext(ctx, "storing a Slack event", "error", err)
				return
			}
			_ = client.AckCtx(ctx, request.EnvelopeID, nil)
		})
	}
}
