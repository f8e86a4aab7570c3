package jobs

import (
	"context"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// maxExcerptTurns only matters to a thread that has thousands of turns in a row with no message.
const maxExcerptTurns = 5000

// An Excerpt is a stretch of a transcript, with the turns that last changed in it.
type Excerpt struct {
	Messages []domain.Message
	Turns    []domain.Turn
	// After is the Seq at which the stretch before this one ends, or 0 if there is none.
	After int64
}

// Excerpt returns the last limit messages up to a Seq, each cut to chars characters.
func (s *Service) Excerpt(ctx context.Context, t *domain.Thread, upto int64, limit, chars int) (e Excerpt, err error) {
	if e.Messages, err = s.Store.Excerpts(ctx, t.Key, upto, limit+1, chars); err != nil {
		return e, err
	}
	if len(e.Messages) > limit {
		e.Messages = e.Messages[1:]
		e.After = e.Messages[0].Seq - 1
	}
	e.Turns, err = s.Store.ChangedTurns(ctx, store.Span{Thread: t.Key, After: e.After, Upto: upto}, maxExcerptTurns)
	return e, err
}

// Message returns one message of a thread, whole.
func (s *Service) Message(ctx context.Context, t *domain.Thread, seq int64) (domain.Message, error) {
	return s.Store.Message(ctx, t.Key, seq)
}

// Openings returns the start of each thread's first request, by the thread's Key.
func (s *Service) Openings(ctx context.Context, threads ...*domain.Thread) (map[int64]string, error) {
	keys := make([]int64, len(threads))
	for i, t := range threads {
		keys[i] = t.Key
	}
	return s.Store.Openings(ctx, keys)
}
