// Package drive talks to one thread from a terminal, through the generated API client.
package drive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/internal/clock"
)

// archiveWait allows for a large disk's snapshot.
const archiveWait = 2 * time.Minute

// An Endpoint is a running service.
type Endpoint struct {
	URL, Token string
	// Local marks one that is known to be sark, so that even a first call is repeated if it fails.
	Local bool
}

// A Session is one command's dealings with a thread. Its calls ride out a restart of the service.
type Session struct {
	Thread string
	// Locate is asked before each attempt at a call, as the service may have moved.
	Locate func(context.Context) (Endpoint, error)
	Screen *Screen

	answered bool
}

// Converse sends a message and shows its turn, and returns an error unless that finished. If ctx is
// cancelled, it interrupts the turn. sent says whether the message was stored.
func (s *Session) Converse(ctx context.Context, prompt client.Prompt) (sent bool, err error) {
	if _, err := s.Locate(ctx); err != nil {
		return false, err
	}
	// Once a message may have left, we must learn its turn in order to stop it.
	steady := context.WithoutCancel(ctx)
	params := &client.PromptParams{IdempotencyKey: rand.Text()}
	receipt, err := Call[client.PromptReceipt](steady, s, func(c API) (*http.Response, error) {
		return c.Prompt(steady, s.Thread, params, prompt)
	})
	if err != nil {
		return false, err
	}
	if err = s.follow(ctx, receipt); err == nil || ctx.Err() == nil {
		return true, err
	}

	s.Screen.Progress("Stopping the turn. Press Ctrl-C again to leave at once.")
	outcome, err := Call[client.Outcome](steady, s, func(c API) (*http.Response, error) {
		return c.Interrupt(steady, s.Thread, &client.InterruptParams{Turn: receipt.Turn})
	})
	if err != nil {
		return true, fmt.Errorf("stop the turn: %w", err)
	}
	if !outcome.Ok {
		s.Screen.Progress("The turn is not under way. If the message is queued behind another, it will still run.")
	}
	return true, ctx.Err()
}

func (s *Session) state(ctx context.Context) (client.Thread, error) {
	return Call[client.Thread](ctx, s, func(c API) (*http.Response, error) {
		return c.GetThread(ctx, s.Thread)
	})
}

// Archive stops any turn, and returns once the thread's box is archived.
func (s *Session) Archive(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, archiveWait, fmt.Errorf("the box is not archived after %s; sark keeps trying while it runs", archiveWait))
	defer cancel()
	before, err := s.state(ctx)
	if err != nil {
		return err
	}
	outcome, err := Call[client.Outcome](ctx, s, func(c API) (*http.Response, error) {
		return c.Archive(ctx, s.Thread)
	})
	if err != nil {
		return err
	}
	if !outcome.Ok {
		s.Screen.Progress(outcome.Detail)
		return nil
	}
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		thread, err := s.state(ctx)
		if err != nil {
			return err
		}
		switch {
		case thread.BoxState == "":
			return nil
		case thread.BoxState == "archived":
			s.Screen.Progress("Archived " + thread.BoxId + ". The next message resumes it.")
			return nil
		case thread.Turn.Number > before.Turn.Number:
			s.Screen.Progress("The box stays up for a newer message.")
			return nil
		case thread.BoxState == "running" && thread.Phase == client.ThreadPhaseIdle:
			return errors.New("the box is not archived: " + thread.LastError)
		}
		if !clock.Sleep(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}
