package httpapi

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/jobs"
)

// Metadata is a caller's JSON object, kept as it was written.
type Metadata struct {
	json.RawMessage
}

// Schema implements huma.SchemaProvider.
func (Metadata) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true, Examples: []any{map[string]any{"ticket": "ENG-42"}}}
}

// A Prompt is a message to the agent.
type Prompt struct {
	Text      string       `json:"text" doc:"What to tell the agent: not blank, and at most 16,000 characters." example:"Run the tests, and tell me what fails."`
	User      string       `json:"user,omitempty" maxLength:"256" doc:"The sender's id. A box counts against the user who started it." example:"U0123456789"`
	UserName  string       `json:"userName,omitempty" maxLength:"256" doc:"The sender's name, for the agent." example:"dev"`
	Metadata  Metadata     `json:"metadata,omitzero" required:"false" doc:"Passed to the agent with the message. At most 16 KiB, and 16 levels deep."`
	Effort    string       `json:"effort,omitempty" maxLength:"32" doc:"The reasoning effort for the turn, if the agent and model have such a setting." example:"high"`
	Profile   string       `json:"profile,omitempty" maxLength:"40" doc:"The profile for a new thread, from those that its channel allows. A thread keeps its profile." example:"backend"`
	Transport string       `json:"transport,omitempty" enum:"slack,memory" doc:"Where a new thread is answered. The default is slack if slack is given, and otherwise memory, which only stores what is said."`
	Slack     *SlackThread `json:"slack,omitempty" doc:"A Slack thread to answer in. The allowlist does not apply."`
}

// A SlackThread is where in Slack a thread is answered.
type SlackThread struct {
	Team        string `json:"team,omitempty" pattern:"^[A-Za-z0-9_-]{1,64}$" doc:"The workspace's id." example:"T0123456789"`
	TeamName    string `json:"teamName,omitempty" maxLength:"256" doc:"The workspace's name, for the agent." example:"Example"`
	Channel     string `json:"channel" pattern:"^[A-Za-z0-9_-]{1,64}$" doc:"The channel's id." example:"C0123456789"`
	ChannelName string `json:"channelName,omitempty" maxLength:"256" doc:"The channel's name, for the agent." example:"billing"`
	ThreadTS    string `json:"threadTs" pattern:"^[0-9]{1,12}\\.[0-9]{1,9}$" doc:"The ts of the thread's first message." example:"1700000000.000100"`
	TriggerTS   string `json:"triggerTs,omitempty" pattern:"^[0-9]{1,12}\\.[0-9]{1,9}$" doc:"The ts of the message to put reactions on." example:"1700000000.000200"`
}

// PromptReceipt says that a message is stored, and will be run.
type PromptReceipt struct {
	ThreadID  string `json:"threadId" doc:"The thread's id." example:"demo"`
	BoxID     string `json:"boxId,omitempty" doc:"The thread's sandbox, if it has one yet." example:"box-7f3a9c2e"`
	Queued    int    `json:"queued" doc:"How many messages are waiting for a turn. It is 0 if this one went straight to the agent."`
	Seq       int64  `json:"seq" doc:"The message's seq. Its answers come after it." example:"34"`
	Turn      int    `json:"turn" doc:"The number of the turn that takes the message."`
	Duplicate bool   `json:"duplicate,omitempty" doc:"True if this Idempotency-Key or choice was seen before, and nothing new was stored."`
}

type promptInput struct {
	ThreadPath
	Key  string `header:"Idempotency-Key" doc:"Makes a retry safe: a thread takes each key once. At most 512 bytes." example:"ticket-42-comment-7"`
	Body Prompt
}

// Resolve gives missing, blank and oversize text their own statuses, in place of a failed validation's.
func (in *promptInput) Resolve(huma.Context) []error {
	if err := domain.CheckPromptText(in.Body.Text); err != nil {
		return []error{asProblem(err)}
	}
	return nil
}

func (a *api) addPrompt() {
	route(a, huma.Operation{
		OperationID: "prompt", Method: http.MethodPost, Path: "/api/threads/{id}/prompt", Tags: []string{"Threads"},
		Summary: "Send a message", DefaultStatus: http.StatusAccepted,
		Description: "Does what a mention does in Slack: stores the message, makes the thread and its sandbox if need be, and starts a turn. " +
			"Messages that arrive during a run wait, 20 at most, and then go into one turn together.",
		Errors: []int{http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests},
	}, a.prompt)
}

func (a *api) prompt(ctx context.Context, in *promptInput) (PromptReceipt, error) {
	post, err := in.post()
	if err != nil {
		return PromptReceipt{}, err
	}
	accepted, err := a.Service.Post(ctx, post)
	if err != nil {
		return PromptReceipt{}, err
	}
	if accepted.Duplicate && accepted.Message.Text != domain.Clean(in.Body.Text) {
		return PromptReceipt{}, domain.Errorf(domain.Conflict, "This Idempotency-Key came with a different text before. Use a new key for a new message.")
	}
	return showAccepted(accepted), nil
}

func showAccepted(accepted jobs.Accepted) PromptReceipt {
	t, m := accepted.Thread, accepted.Message
	return PromptReceipt{ThreadID: t.ID, BoxID: t.Box.ID, Queued: t.Inbox.Queued, Seq: m.Seq, Turn: m.Turn, Duplicate: accepted.Duplicate}
}

func (in *promptInput) post() (post jobs.Post, err error) {
	body := in.Body
	post = jobs.Post{ThreadID: in.ID, Effort: body.Effort, Profile: body.Profile, Memory: body.Transport == "memory", Message: domain.Message{Text: body.Text}}
	post.Message.Sender = domain.Person{ID: body.User, Name: body.UserName}
	if in.Key != "" {
		if err := domain.CheckKey("An Idempotency-Key", in.Key); err != nil {
			return post, err
		}
		post.Message.Key = "api:" + in.Key
	}
	switch s := body.Slack; {
	case s == nil && body.Transport == "slack":
		return post, domain.Errorf(domain.Invalid, "The slack transport needs slack.channel and slack.threadTs.")
	case s != nil && !post.Memory:
		post.Slack = &domain.Place{Team: s.Team, TeamName: s.TeamName, Channel: s.Channel, ChannelName: s.ChannelName, ThreadTS: s.ThreadTS}
		post.Message.SlackTS = s.TriggerTS
	}
	post.Message.Metadata, err = domain.CleanMetadata(body.Metadata.RawMessage)
	return post, err
}

// millis is a time as the API gives it: milliseconds since 1970, or 0 for none.
func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}
