package logging_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/logging"
)

type lazy string

func (l lazy) LogValue() slog.Value { return slog.StringValue(string(l)) }

func TestNoPartOfARecordKeepsASecret(t *testing.T) {
	t.Parallel()
	const password = `hunter2 "with/quotes" é`
	for secret, trace := range map[string]string{password: "hunter2", domain.Signer("key").Sign(domain.Claims{}): "sark_"} {
		var out strings.Builder
		log := logging.Redacted(slog.New(slog.NewJSONHandler(&out, nil)), []string{password})
		log.With("with", secret).WithGroup(secret).Info("message "+secret,
			slog.String(secret, "key"), slog.Any("error", errors.New(secret)), slog.Any("quoted", fmt.Errorf("%q", secret)),
			slog.String("url", "/?p="+url.QueryEscape(secret)), slog.Any("bytes", []byte(secret)), slog.Any("lazy", lazy(secret)),
			slog.Group("group", slog.Any("map", map[string][]string{"header": {secret}})), slog.Any("struct", &struct{ S string }{secret}),
			slog.Int("turn", 7))
		log.Debug(secret)
		require.NotContains(t, out.String(), trace)
		require.Equal(t, 11, strings.Count(out.String(), "[redacted]"), out.String())
		require.Contains(t, out.String(), `"turn":7`)
	}
}
