// Package logging keeps secrets out of the log.
package logging

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strconv"

	"github.com/sark/sark/domain"
)

// Redacted returns a logger that writes to another, less these secrets and any thread token.
func Redacted(logger *slog.Logger, secrets []string) *slog.Logger {
	var spellings []string
	for _, secret := range secrets {
		// Errors quote what they were given, and hold URLs.
		quoted := strconv.Quote(secret)
		spellings = append(spellings, secret, quoted[1:len(quoted)-1], url.QueryEscape(secret), url.PathEscape(secret))
	}
	slices.Sort(spellings)
	return slog.New(handler{logger.Handler(), domain.NewRedactor(slices.Compact(spellings))})
}

type handler struct {
	next     slog.Handler
	redactor domain.Redactor
}

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next.Enabled(ctx, level)
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	clean := slog.NewRecord(r.Time, r.Level, h.redactor.Text(r.Message), r.PC)
	for a := range r.Attrs {
		clean.AddAttrs(h.attr(a))
	}
	return h.next.Handle(ctx, clean)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.next.WithAttrs(h.attrs(attrs)), h.redactor}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.next.WithGroup(h.redactor.Text(name)), h.redactor}
}

func (h handler) attrs(attrs []slog.Attr) []slog.Attr {
	clean := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		clean[i] = h.attr(a)
	}
	return clean
}

// attr turns any value that could hold text into text, so that what is searched is what is written.
func (h handler) attr(a slog.Attr) slog.Attr {
	v := a.Value.Resolve()
	switch v.Kind() {
	case slog.KindGroup:
		v = slog.GroupValue(h.attrs(v.Group())...)
	case slog.KindString:
		v = slog.StringValue(h.redactor.Text(v.String()))
	case slog.KindAny:
		switch value := v.Any().(type) {
		case nil:
		case []byte:
			v = slog.StringValue(h.redactor.Text(string(value)))
		default:
			v = slog.StringValue(h.redactor.Text(fmt.Sprintf("%+v", value)))
		}
	default:
	}
	return slog.Attr{Key: h.redactor.Text(a.Key), Value: v}
}
