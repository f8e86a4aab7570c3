package drive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sark/sark/httpapi/client"
)

var errInterrupted = errors.New("the turn was interrupted")

// A follower shows one message's turn.
type follower struct {
	*Session
	receipt client.PromptReceipt
	// after is the id of the last event handled.
	after   int64
	resumed bool
	over    bool
	outcome error
	// shown is each message's text as last printed, since a message comes again whenever it changes.
	shown map[int64]string
	// notice is held back in case it is the turn's error, which the caller prints.
	notice string
}

// follow shows the turn that takes a message, until it ends. It returns an error unless the turn finished.
func (s *Session) follow(ctx context.Context, receipt client.PromptReceipt) error {
	f := &follower{Session: s, receipt: receipt, after: receipt.Seq, shown: map[int64]string{}}
	defer f.flushNotice()
	return cmp.Or(s.retry(ctx, func(c API) error { return f.stream(ctx, c) }), f.outcome)
}

// stream reads one connection's events.
func (f *follower) stream(ctx context.Context, c API) error {
	if f.resumed {
		// A stream would wait for ever on a thread that was deleted while we were away.
		thread, err := c.GetThreadWithResponse(ctx, f.Thread)
		if err != nil {
			return err
		} else if thread.JSON200 == nil || !thread.JSON200.Exists {
			return errors.New("the thread was deleted")
		}
	}
	f.resumed = true
	opened := time.Now()
	for update, err := range c.Follow(ctx, f.Thread, f.after) {
		_, passing := errors.AsType[passingError](err)
		switch {
		case passing && time.Since(opened) > time.Second:
			return errResume // a new outage, with patience of its own
		case err != nil:
			return err
		case update.Turn != nil:
			f.turn(*update.Turn)
		case update.Message != nil:
			if err := f.message(*update.Message); err != nil {
				return err
			}
		}
		if f.after = update.ID; f.over {
			return nil
		}
	}
	return errResume
}

var phases = map[string]string{
	"waiting_slot":  "Waiting for a free sandbox.",
	"starting_box":  "Starting the sandbox.",
	"waiting_box":   "Waiting for the sandbox.",
	"bootstrapping": "Preparing the agent.",
	"running":       "Working.",
}

func (f *follower) turn(turn client.Turn) {
	if turn.Number < f.receipt.Turn {
		f.Screen.Progress("Queued behind an earlier turn.")
	}
	if turn.Number != f.receipt.Turn {
		return
	}
	if f.notice == turn.Error {
		f.notice = ""
	}
	f.flushNotice()
	if turn.EndedAt != 0 && turn.StartedAt != 0 {
		took := time.Duration(turn.Receipt.DurationMs) * time.Millisecond
		f.Screen.Progress(fmt.Sprintf("Took %s. Cost: %s.", took, turn.Receipt.Spend.Cost))
	}
	switch turn.Status {
	case client.TurnStatusFinished:
		f.over = true
	case client.TurnStatusFailed, client.TurnStatusInterrupted:
		f.over, f.outcome = true, errInterrupted
		if turn.Error != "" || turn.Status == client.TurnStatusFailed {
			f.outcome = errors.New("the turn failed: " + turn.Error)
		}
	default:
		f.Screen.Progress(cmp.Or(turn.Delay, turn.Activity, phases[turn.Phase]))
	}
}

func (f *follower) message(m client.Message) error {
	if m.Seq == f.receipt.Seq && m.Dropped {
		f.over, f.outcome = true, errors.New("the message was cleared from the queue by an interrupt")
	}
	old, seen := f.shown[m.Seq]
	if m.Turn != f.receipt.Turn || seen && old == m.Text {
		return nil
	}
	switch m.Kind {
	case client.MessageKindNotice:
		f.flushNotice()
		f.notice = m.Text
		f.shown[m.Seq] = m.Text
	case client.MessageKindAgent:
		f.flushNotice()
		f.shown[m.Seq] = m.Text
		if seen {
			f.Screen.Progress("The agent edited a message:")
		}
		return f.Screen.Reply(m)
	default:
	}
	return nil
}

func (f *follower) flushNotice() {
	f.Screen.Progress(f.notice)
	f.notice = ""
}
