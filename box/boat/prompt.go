package boat

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

const (
	// eventLag is how long a prompt's event is given to appear. Half a second has been seen.
	eventLag = 1500 * time.Millisecond
	// previewChars is how much of a conversation's last prompt Boat shows.
	previewChars = 80
	// hiddenRunTries take about five minutes. The time cap does not apply until a run is found.
	hiddenRunTries = 35
)

// Prompt implements box.Backend.
func (b *Backend) Prompt(ctx context.Context, id string, prompt box.Prompt) (box.Run, error) {
	body := object{"provider": b.config.Provider, "prompt": prompt.Text}
	for field, value := range map[string]string{"model": b.config.Model, "reasoningEffort": prompt.Effort, "conversationId": prompt.Conversation} {
		if value != "" {
			body[field] = value
		}
	}
	if prompt.Conversation == "" {
		body["new"] = true // or Boat continues the template's last conversation
	}
	var reply struct{ PromptID, ConversationID string }
	r := request{method: http.MethodPost, box: id, path: "/prompt", body: body, lane: urgent, names: prompt.Conversation != ""}
	err := b.call(ctx, r, &reply)
	switch refused := refusalIn(err); {
	case r.names && domain.CodeOf(err) == domain.Permanent && (refused.notFound() || strings.Contains(refused.code, "conversation")):
		return box.Run{}, cmp.Or(b.usable(ctx, id, urgent), box.ErrNoConversation)
	case err != nil:
		return box.Run{}, err
	case reply.PromptID == "":
		return box.Run{}, r.garbled(errors.New("no prompt id"))
	}
	return box.Run{ID: reply.PromptID, Conversation: cmp.Or(reply.ConversationID, prompt.Conversation), FirstPoll: b.pollInterval()}, nil
}

// FindRun looks for marker in the prompt events for as long as they may lag, and then in the list of
// conversations, which Boat keeps apart from them.
func (b *Backend) FindRun(ctx context.Context, id, marker string) (box.Run, bool, error) {
	// Further in, a marker is only quoted.
	marked := func(text string) bool {
		start, _ := domain.Cut(text, previewChars)
		return strings.Contains(start, marker)
	}
	var prompts []event
	look := func(limit int) (found bool, err error) {
		prompts, _, err = b.events(ctx, id, url.Values{"type": {"prompt"}, "sort": {"desc"}}, limit, ordinary)
		i := slices.IndexFunc(prompts, func(e event) bool { return marked(e.details().Prompt) })
		prompts = prompts[max(i, 0):]
		return i >= 0, err
	}
	answer := func(found bool, err error) (box.Run, bool, error) {
		if !found || err != nil {
			return box.Run{}, false, err
		}
		return box.Run{ID: prompts[0].TaskID, Conversation: prompts[0].ConversationID, FirstPoll: settlePoll}, true, nil
	}

	for range backoff(ctx, eventLag) {
		if found, err := look(5); found || err != nil {
			return answer(found, err)
		}
	}
	var reply struct {
		Conversations []struct {
			ID, LastPromptPreview string
			Prompts               int
		}
	}
	if err := b.call(ctx, request{method: http.MethodGet, box: id, path: "/conversations"}, &reply); err != nil {
		return answer(false, err)
	}
	if found, err := look(pageSize); found || err != nil {
		return answer(found, err)
	}
	for _, c := range reply.Conversations {
		if !marked(c.LastPromptPreview) {
			continue
		}
		// The prompt arrived. If none of the conversation's events is missing, a steer has rewritten its text.
		prompts = slices.DeleteFunc(prompts, func(e event) bool { return e.ConversationID != c.ID })
		if c.Prompts > 0 && len(prompts) >= c.Prompts {
			return answer(true, nil)
		}
		return answer(false, domain.Errorf(domain.Unavailable, "Boat has the prompt, but does not show its run yet.").After(time.Second).
			AtMost(hiddenRunTries, "Boat took the prompt, and never showed its run. Re-run the turn to try again."))
	}
	return answer(false, nil)
}

// Interrupt stops every conversation in the box.
func (b *Backend) Interrupt(ctx context.Context, id string) error {
	err := b.call(ctx, request{method: http.MethodPost, box: id, path: "/interrupt", body: object{}, lane: urgent}, nil)
	if errors.Is(err, box.ErrArchived) {
		return nil
	}
	// An archived box answers with a bare 500, and an idle one may answer 409.
	status := refusalIn(err).status
	if status != http.StatusInternalServerError && status != http.StatusConflict {
		return err
	}
	s, lookErr := b.get(ctx, id, urgent)
	switch {
	case lookErr != nil:
		return lookErr
	case s.stopped(), status == http.StatusConflict && (s.State == "idle" || s.State == "ready"):
		return nil
	case status == http.StatusConflict:
		return domain.Errorf(domain.Unavailable, "Boat cannot interrupt the agent yet.").After(time.Second).Because(err)
	}
	return err
}
