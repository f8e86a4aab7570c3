package apptest

import (
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/httpapi/client"
)

// Await returns once cond holds.
func (s *Sark) Await(what string, cond func() bool) {
	s.tb.Helper()
	for deadline := time.Now().Add(Patience); !cond(); time.Sleep(10 * time.Millisecond) {
		require.True(s.tb, time.Now().Before(deadline), "waited %s for %s", Patience, what)
	}
}

// Do sends a request with the API token, and any headers as name and value, and returns the reply.
func (s *Sark) Do(method, path, body string, headers ...string) (status int, reply string) {
	s.tb.Helper()
	request, err := http.NewRequestWithContext(context.Background(), method, s.URL+path, strings.NewReader(body))
	require.NoError(s.tb, err)
	request.Header.Set("Authorization", "Bearer "+s.Settings["API_TOKEN"])
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.http.Do(request)
	require.NoError(s.tb, err)
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	require.NoError(s.tb, err)
	return response.StatusCode, string(raw)
}

// Post sends a message that must be accepted.
func (s *Sark) Post(thread string, prompt client.Prompt) client.PromptReceipt {
	s.tb.Helper()
	response, err := s.Client.PromptWithResponse(context.Background(), thread, nil, prompt)
	require.NoError(s.tb, err)
	require.NotNil(s.tb, response.JSON202, "%s", response.Body)
	return *response.JSON202
}

// Say is Post for plain text.
func (s *Sark) Say(thread, text string) client.PromptReceipt {
	s.tb.Helper()
	return s.Post(thread, client.Prompt{Text: text})
}

// Ask sends a message whose turn must finish, and returns what the agent said in it, a post to a line.
func (s *Sark) Ask(thread, text string) string {
	s.tb.Helper()
	turn := s.Ended(thread, s.Say(thread, text).Turn)
	answer := strings.Join(s.Said(thread, client.MessageKindAgent, turn.Number), "\n")
	require.Equal(s.tb, client.TurnStatusFinished, turn.Status, "%s\n%s", turn.Error, answer)
	return answer
}

// Ended waits for a turn to end.
func (s *Sark) Ended(thread string, number int64) (turn client.Turn) {
	s.tb.Helper()
	s.Await("a turn of "+thread+" to end", func() bool {
		response, err := s.Client.ListTurnsWithResponse(context.Background(), thread, &client.ListTurnsParams{After: number - 1, Limit: 1})
		require.NoError(s.tb, err)
		require.NotNil(s.tb, response.JSON200, "%s", response.Body)
		for _, turn = range response.JSON200.Turns {
			return turn.EndedAt != 0
		}
		return false
	})
	return turn
}

// Thread returns how a thread stands.
func (s *Sark) Thread(id string) client.Thread {
	s.tb.Helper()
	response, err := s.Client.GetThreadWithResponse(context.Background(), id)
	require.NoError(s.tb, err)
	require.NotNil(s.tb, response.JSON200, "%s", response.Body)
	return *response.JSON200
}

// AwaitThread waits until cond holds for a thread, and returns it.
func (s *Sark) AwaitThread(id, what string, cond func(client.Thread) bool) (thread client.Thread) {
	s.tb.Helper()
	s.Await(id+" to be "+what, func() bool {
		thread = s.Thread(id)
		return cond(thread)
	})
	return thread
}

// Idle waits until a thread has nothing to do.
func (s *Sark) Idle(id string) client.Thread {
	s.tb.Helper()
	return s.AwaitThread(id, "idle", func(t client.Thread) bool { return t.Phase == client.ThreadPhaseIdle })
}

// Running waits until the agent has a thread's turn.
func (s *Sark) Running(id string) client.Thread {
	s.tb.Helper()
	return s.AwaitThread(id, "running", func(t client.Thread) bool { return t.Prompt.Status == client.RunStatusRunning })
}

// Archived waits until a thread's box is archived.
func (s *Sark) Archived(id string) client.Thread {
	s.tb.Helper()
	return s.AwaitThread(id, "archived", func(t client.Thread) bool { return t.BoxState == "archived" })
}

// Messages returns all of a thread's messages, steps included.
func (s *Sark) Messages(thread string) (all []client.Message) {
	s.tb.Helper()
	params := &client.ListMessagesParams{Kind: []client.ListMessagesParamsKind{"user", "context", "agent", "notice", "step"}}
	for {
		response, err := s.Client.ListMessagesWithResponse(context.Background(), thread, params)
		require.NoError(s.tb, err)
		require.NotNil(s.tb, response.JSON200, "%s", response.Body)
		if all = append(all, response.JSON200.Messages...); !response.JSON200.HasMore {
			return all
		}
		params.After = all[len(all)-1].Seq
	}
}

// Said returns the text of a thread's messages of one kind, in one turn or with 0 in any.
func (s *Sark) Said(thread string, kind client.MessageKind, turn int64) (texts []string) {
	s.tb.Helper()
	for _, m := range s.Messages(thread) {
		if m.Kind == kind && (turn == 0 || m.Turn == turn) {
			texts = append(texts, m.Text)
		}
	}
	return texts
}
