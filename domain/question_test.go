package domain_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
)

func TestAChoiceSaysNoMoreThanItsButtonShows(t *testing.T) {
	t.Parallel()
	for choice, words := range map[string]string{
		"\u200d": "blank", "\u2800 \u2800": "blank", "\ufe0f": "blank", "\u00a0": "blank",
		"\u3164": "invisible", "yes\u3164": "invisible", "yes\u034f": "invisible", "\u202eon": "invisible", "yes\x1b[2K": "invisible",
	} {
		_, err := domain.NewQuestion([]string{choice})
		require.ErrorContains(t, err, words, "%+q", choice)
	}
	ordinary := []string{"👩\u200d💻", "❤\ufe0f", "نمی\u200cخواهم", "हाँ", "<b>&amp;", "?", strings.Repeat("é", domain.MaxChoiceChars)}
	q, err := domain.NewQuestion(ordinary)
	require.NoError(t, err)
	require.Equal(t, ordinary, q.Choices)
}

func TestAQuestionCannotBeReworded(t *testing.T) {
	t.Parallel()
	thread := &domain.Thread{}
	m, err := thread.Say("Run the tests?", domain.MessageDetail{Question: &domain.Question{Choices: []string{"Yes"}}}, time.Now())
	require.NoError(t, err)
	require.ErrorContains(t, thread.Edit(m, "Drop the database?"), "cannot be changed")
}
