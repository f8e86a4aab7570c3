package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/store/db"
)

// pageBytes is about the most text in one page of messages.
const pageBytes = 4 << 20

func decodeMessage(row db.Message) (domain.Message, error) {
	m := domain.Message{
		Seq: row.Seq, Rev: row.Rev, Kind: domain.MessageKind(row.Kind), Turn: int(row.Turn), Text: row.Text,
		Dropped: row.Dropped, CreatedAt: row.CreatedAt,
	}
	if row.Key != nil {
		m.Key = *row.Key
	}
	if err := json.Unmarshal(row.Detail, &m.MessageDetail); err != nil {
		return m, fmt.Errorf("decode message %d of thread %d: %w", row.Seq, row.ThreadKey, err)
	}
	return m, nil
}

func oneMessage(row db.Message, err error) (domain.Message, error) {
	if err != nil {
		return domain.Message{}, orMissing(err, ErrNoMessage)
	}
	return decodeMessage(row)
}

func (tx *Tx) saveMessages(ctx context.Context, t *domain.Thread) error {
	for _, m := range t.Changes.Added {
		detail, err := json.Marshal(m.MessageDetail)
		if err == nil {
			err = tx.q.InsertMessage(ctx, db.InsertMessageParams{
				ThreadKey: t.Key, Seq: m.Seq, Kind: string(m.Kind), Turn: small(m.Turn), Text: domain.Clean(m.Text),
				Key: orNull(m.Key), Detail: detail, CreatedAt: m.CreatedAt,
			})
		}
		if err == nil && m.File != nil {
			err = tx.q.InsertFile(ctx, db.InsertFileParams{ThreadKey: t.Key, Seq: m.Seq, Content: m.File.Content})
		}
		if err != nil {
			return err
		}
	}
	for _, m := range t.Changes.Revised {
		detail, err := json.Marshal(m.MessageDetail)
		if err == nil {
			err = tx.q.UpdateMessage(ctx, db.UpdateMessageParams{
				ThreadKey: t.Key, Seq: m.Seq, Rev: m.Rev, Turn: small(m.Turn), Text: domain.Clean(m.Text), Dropped: m.Dropped, Detail: detail,
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Message returns one message of a thread.
func (r Reader) Message(ctx context.Context, thread, seq int64) (domain.Message, error) {
	return oneMessage(r.q.GetMessage(ctx, db.GetMessageParams{ThreadKey: thread, Seq: seq}))
}

// MessageByKey returns the message that came in with this idempotency key.
func (r Reader) MessageByKey(ctx context.Context, thread int64, key string) (domain.Message, error) {
	return oneMessage(r.q.GetMessageByKey(ctx, db.GetMessageByKeyParams{ThreadKey: thread, Key: key}))
}

// A Span is part of a thread's transcript: what has a Seq, or Rev, above After and up to Upto.
type Span struct {
	Thread, After, Upto int64
}

// Messages returns the first messages of these kinds after a Seq. Long ones make the page shorter.
func (r Reader) Messages(ctx context.Context, thread, after int64, kinds []domain.MessageKind, limit int) ([]domain.Message, error) {
	rows, err := r.q.ListMessages(ctx, db.ListMessagesParams{
		ThreadKey: thread, After: after, Kinds: kindNames(kinds), RowLimit: small(limit), ByteLimit: pageBytes,
	})
	return decodeAll(rows, err, decodeMessage)
}

// NewestMessages returns the last messages of these kinds, oldest first, without those that Stop dropped.
// Their text is cut just past the most that a prompt takes.
func (r Reader) NewestMessages(ctx context.Context, span Span, kinds []domain.MessageKind, limit int) ([]domain.Message, error) {
	rows, err := r.q.ListNewestMessages(ctx, db.ListNewestMessagesParams{
		ThreadKey: span.Thread, After: span.After, Upto: span.Upto, Kinds: kindNames(kinds), RowLimit: small(limit),
		TextLimit: domain.MaxPromptChars + 1,
	})
	slices.Reverse(rows)
	return decodeAll(rows, err, func(row db.ListNewestMessagesRow) (domain.Message, error) { return decodeMessage(db.Message(row)) })
}

// AskedMessages returns what people said in a span: all the user messages, and the newest of the context.
func (r Reader) AskedMessages(ctx context.Context, span Span) ([]domain.Message, error) {
	rows, err := r.q.ListAskedMessages(ctx, db.ListAskedMessagesParams{
		ThreadKey: span.Thread, After: span.After, Upto: span.Upto, RowLimit: domain.MaxHistoryMessages,
	})
	return decodeAll(rows, err, decodeMessage)
}

// ChangedMessages returns the first messages whose Rev is in a span, in that order.
func (r Reader) ChangedMessages(ctx context.Context, span Span, limit int) ([]domain.Message, error) {
	rows, err := r.q.ListChangedMessages(ctx, db.ListChangedMessagesParams{
		ThreadKey: span.Thread, After: span.After, Upto: span.Upto, RowLimit: small(limit),
	})
	return decodeAll(rows, err, decodeMessage)
}

// File returns the bytes that were uploaded with a message.
func (r Reader) File(ctx context.Context, thread, seq int64) ([]byte, error) {
	content, err := r.q.GetFile(ctx, db.GetFileParams{ThreadKey: thread, Seq: seq})
	return content, orMissing(err, ErrNoFile)
}

func kindNames(kinds []domain.MessageKind) []string {
	names := make([]string, len(kinds))
	for i, kind := range kinds {
		names[i] = string(kind)
	}
	return names
}
