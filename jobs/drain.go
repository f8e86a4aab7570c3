package jobs

import (
	"context"
	"slices"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store"
)

// turnInput returns the unfinished turn's messages, and what else people have said that the agent has
// not seen.
func (s *Service) turnInput(ctx context.Context, t *domain.Thread) (messages, unseen []domain.Message, err error) {
	turn := t.Turn
	asked, err := s.Store.AskedMessages(ctx, store.Span{Thread: t.Key, After: min(turn.From, turn.ContextFrom), Upto: turn.To})
	for _, m := range asked {
		if turn.Runs(m) {
			messages = append(messages, m)
		} else if m.Seq > turn.ContextFrom && turn.Follows(m) {
			unseen = append(unseen, m)
		}
	}
	return messages, unseen, err
}

// wholeHistory returns what an agent with no memory of the thread needs: its first message and its
// newest, from before a fork too.
func (s *Service) wholeHistory(ctx context.Context, t *domain.Thread) ([]domain.Message, error) {
	history, err := s.firstAndNewest(ctx, store.Span{Thread: t.Key, Upto: t.Turn.To})
	history = slices.DeleteFunc(history, func(m domain.Message) bool { return !t.Turn.Follows(m) })
	if err != nil || t.Origin.Seq == 0 {
		return history, err
	}
	inherited, err := s.firstAndNewest(ctx, store.Span{Thread: t.Origin.Parent, Upto: t.Origin.Seq})
	return append(inherited, history...), err
}

func (s *Service) firstAndNewest(ctx context.Context, span store.Span) ([]domain.Message, error) {
	const limit = domain.MaxHistoryMessages + domain.MaxQueued
	kinds := []domain.MessageKind{domain.UserMessage, domain.ContextMessage, domain.AgentMessage}
	newest, err := s.Store.NewestMessages(ctx, span, kinds, limit)
	if err != nil || len(newest) < limit {
		return newest, err
	}
	first, err := s.Store.Messages(ctx, span.Thread, 0, kinds, 1)
	if len(first) == 1 && first[0].Seq != newest[0].Seq && !first[0].Dropped {
		newest = append(first, newest...)
	}
	return newest, err
}
