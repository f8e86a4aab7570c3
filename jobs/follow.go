package jobs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// followPage bounds what one follower holds in memory.
const followPage = 50

// An Update is a message or a turn as it stood at Rev. One with neither only shows that the feed is alive.
type Update struct {
	Rev     int64
	Thread  *domain.Thread
	Message *domain.Message
	Turn    *domain.Turn
}

// Follow passes on every change to a thread after a Rev, in order, and then each as it happens. What
// changed several times comes once, as it now stands. It waits for a thread that does not exist yet, and
// returns when the thread is deleted, ctx is done, the service stops, or send fails.
func (s *Service) Follow(ctx context.Context, id string, after int64, send func(Update) error) error {
	news, leave := s.signals.listen(newsOf(id))
	defer leave()
	ctx, cancel := s.untilStopping(ctx)
	defer cancel()
	var t *domain.Thread
	for {
		var err error
		if t != nil {
			t, err = s.Store.Thread(ctx, t.Key)
		} else if t, err = s.Thread(ctx, id); errors.Is(err, store.ErrNoThread) {
			after, err = 0, nil
		} else if err == nil && after > t.Seq {
			after = 0 // The follower's place was in a thread that had this id before.
		}
		if err == nil && (t == nil || after == t.Seq) {
			err = send(Update{})
		}
		for err == nil && t != nil && after < t.Seq {
			after, err = s.sendPage(ctx, t, after, send)
		}
		if err != nil || t != nil && t.Deleted && t.Run == nil || !sleep(ctx, signalBackstop, news) {
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
	}
}

// sendPage returns the Rev up to which everything has been sent.
func (s *Service) sendPage(ctx context.Context, t *domain.Thread, after int64, send func(Update) error) (int64, error) {
	span := store.Span{Thread: t.Key, After: after, Upto: t.Seq}
	messages, err := s.Store.ChangedMessages(ctx, span, followPage)
	if err != nil {
		return after, err
	}
	if len(messages) == followPage {
		span.Upto = messages[followPage-1].Rev
	}
	turns, err := s.Store.ChangedTurns(ctx, span, followPage)
	if err != nil {
		return after, err
	}
	if len(turns) == followPage {
		span.Upto = turns[followPage-1].Rev
	}
	var updates []Update
	for i := range messages {
		updates = append(updates, Update{Rev: messages[i].Rev, Thread: t, Message: &messages[i]})
	}
	for i := range turns {
		updates = append(updates, Update{Rev: turns[i].Rev, Thread: t, Turn: &turns[i]})
	}
	slices.SortFunc(updates, func(a, b Update) int { return cmp.Compare(a.Rev, b.Rev) })
	for _, update := range updates {
		if update.Rev > span.Upto {
			break
		}
		if err := send(update); err != nil {
			return after, err
		}
	}
	return span.Upto, nil
}
