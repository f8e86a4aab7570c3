package domain

import "time"

// An Outbox tracks how much of a Slack thread's transcript has reached Slack.
type Outbox struct {
	// Newest is the Seq of the newest message that Slack should show. All up to Posted are there.
	Newest int64 `json:"newest,omitempty"`
	Posted int64 `json:"posted,omitempty"`
	// Changed is the Rev of the newest edit or reaction. All up to Revised are there.
	Changed int64 `json:"changed,omitempty"`
	Revised int64 `json:"revised,omitempty"`
	// Revising is true while the lane's last failure was an edit's, which must not hold up a new post.
	Revising bool `json:"revising,omitempty"`
	// DoubtAt is when a post may have reached Slack without being recorded. Until that is settled, Slack is
	// searched before anything is sent.
	DoubtAt time.Time `json:"doubtAt,omitzero"`
	// File is Slack's id for an upload that is staged, and FileFor the post that will share it.
	File    string `json:"file,omitempty"`
	FileFor string `json:"fileFor,omitempty"`
	// Closed says why Slack takes nothing more. The next turn tries again, and sends what was held back.
	Closed string `json:"closed,omitempty"`
}

// A Post is one message as Slack is asked to show it: Markdown, a status or a staged file with its title.
type Post struct {
	Text      string
	Status    *StatusView
	Question  *QuestionView
	File      string
	Broadcast bool
	// TS is the message to change. Without it there is a new one.
	TS string
	// Key lets a post whose reply was lost be found, among the messages after Since.
	Key   string
	Since time.Time
}

// owe notes a message that was just added or revised.
func (t *Thread) owe(m Message) {
	spoken := m.Kind == AgentMessage || m.Kind == NoticeMessage
	switch out := &t.Outbox; {
	case t.Slack == nil:
	case m.Rev == m.Seq && spoken:
		out.Newest = m.Seq
	case m.Rev > m.Seq && (spoken || len(m.Reactions) > 0):
		out.Changed = m.Rev
	}
}

// Pending reports whether Slack is still to get a post or a change.
func (o *Outbox) Pending() bool { return o.Posted < o.Newest || o.Revised < o.Changed }

func nextDelivery(t *Thread) Step {
	switch out := &t.Outbox; {
	case out.Closed != "" || !out.Pending():
		return Step{}
	case out.Revising && out.Posted < out.Newest:
		return Step{Action: DoDeliver}
	}
	return Step{DoDeliver, t.Lanes[DeliverLane].Retry.At}
}

// PostLag is how long a post that Slack has taken may take to show. Nothing is sent so soon after a doubt.
const PostLag = 1500 * time.Millisecond

// Doubt notes that a lane's job may have posted something, and not said so. One that was still waiting out
// an earlier doubt has not, so a run of crashes does not keep putting a post off.
func (t *Thread) Doubt(lane LaneID, now time.Time) {
	var at *time.Time
	switch lane {
	case DeliverLane:
		at = &t.Outbox.DoubtAt
	case StatusLane:
		at = &t.Status.DoubtAt
	default:
		return
	}
	if now.Sub(*at) >= PostLag {
		*at = now
	}
}

// CloseOutbox ends delivery, and with it the turn, whose answer nobody would see.
func (t *Thread) CloseOutbox(problem string, now time.Time) {
	if t.Run != nil {
		t.Abort("The turn was stopped because Slack would not take its messages. "+problem, now)
	}
	t.Outbox.Closed, t.LastError = problem, problem
}

// CanSpeak refuses a tool call once delivery has failed for good, and in Slack between a stopped turn and the
// next. After any other turn, what a background process says is still news, and belongs to no turn.
func (t *Thread) CanSpeak() error {
	switch {
	case t.Outbox.Closed != "":
		return Errorf(Conflict, "Nothing more can be delivered to this thread. %s", t.Outbox.Closed)
	case t.Slack != nil && t.Turn.Status == TurnInterrupted:
		return Errorf(Conflict, "The turn was stopped, so this thread takes nothing more until its next turn.")
	}
	return nil
}
