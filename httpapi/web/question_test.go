package web_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi/client"
	"github.com/sark/sark/store"
)

func TestAQuestionIsAnsweredFromThePage(t *testing.T) {
	t.Parallel()
	s, question := start(t), agentSays("Which one?")
	question.Question = &domain.Question{Choices: []string{"echo left", "echo '<b>right</b>'"}}
	write(t, s, "t", question)
	guest := visitor{tb: t, url: s.URL}.get(watchLink(t, s, "t")).Body
	require.Len(t, found(`<button [^>]*name="choice"[^>]* (disabled)>`, guest), 2)
	require.NotContains(t, guest, "/choose")

	b := signedInTab(t, s, at("", "t"))
	require.Equal(t, question.Question.Choices, b.texts(".question button"))
	b.look("question")
	b.click("#m1-choice2")
	b.sees(".question", "admin chose: echo '<b>right</b>'")
	b.sees("#t1 .receipt", "not metered")
	signedIn(t, s).post(at("/choose", "t")+"&seq=1&choice=2", nil)
	require.Equal(t, []string{"echo '<b>right</b>'"}, s.Said("t", client.MessageKindUser, 0))
}

func TestAReceiptShowsAllThatATurnDid(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.Ended("t", s.Post("t", client.Prompt{Text: "echo done", UserName: "dev"}).Turn)
	require.NoError(t, s.App.Service.Store.InTx(t.Context(), func(ctx context.Context, tx *store.Tx) error {
		thread, err := tx.LockByID(ctx, "t")
		if err != nil {
			return err
		}
		thread.Account(domain.Receipt{
			Spend: domain.Spend{Calls: 2, Cost: 421_500, Tokens: domain.Tokens{Input: 11, Output: 22, CacheRead: 33, CacheWrite: 44}},
			Hosts: []string{"example.com", "example.org"}, RefusedHosts: []string{"example.net"},
			Branch: "sark/<b>fix</b>", PullRequest: "https://example.com/o/r/pull/7",
		}, thread.ActiveAt)
		return tx.Save(ctx, thread)
	}))
	b := signedInTab(t, s, at("", "t"))
	require.Subset(t, b.texts(".receipt dd"), []string{
		"dev", "$0.42", "11 in, 22 out, 33 cache read, 44 cache write", "example.com, example.org", "example.net", "sark/<b>fix</b>", "https://example.com/o/r/pull/7",
	})
	b.look("receipt")
}
