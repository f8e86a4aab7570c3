package httpapi

import (
	"fmt"
	"net/url"

	"github.com/sark/sark/domain"
)

// A Message is an entry in a thread's transcript.
type Message struct {
	Seq         int64              `json:"seq" doc:"Rises with each message in the thread, with gaps." example:"34"`
	TS          string             `json:"ts" doc:"sark's id for the message, which the MCP tools use." example:"12.000034"`
	Kind        domain.MessageKind `json:"kind" enum:"user,context,agent,notice,step" doc:"user: a request. context: said in the thread, but not to the agent. agent: an answer. notice: from sark. step: a tool call."`
	Bot         bool               `json:"bot" doc:"Whether the agent or sark wrote it."`
	Text        string             `json:"text" doc:"Markdown, if the agent wrote it." example:"All 96 tests pass."`
	Turn        int                `json:"turn,omitempty" doc:"The turn that it asked for, or came from."`
	CreatedAt   int64              `json:"createdAt" doc:"In milliseconds since 1970." example:"1700000000000"`
	User        string             `json:"user,omitempty" doc:"The sender's id." example:"U0123456789"`
	UserName    string             `json:"userName,omitempty" doc:"The sender's name." example:"dev"`
	Metadata    Metadata           `json:"metadata,omitzero" required:"false" doc:"What the sender passed with it."`
	Attachments []string           `json:"attachments,omitempty" nullable:"false" doc:"The names of the files that came with it."`
	Reactions   []string           `json:"reactions,omitempty" nullable:"false" doc:"The emoji that the agent put on it."`
	File        *File              `json:"file,omitempty" doc:"What the agent uploaded with it."`
	Choices     []string           `json:"choices,omitempty" nullable:"false" doc:"The answers that the agent offered with it."`
	Chosen      int                `json:"chosen,omitempty" doc:"Which of them was chosen, counting from 1."`
	Tool        string             `json:"tool,omitempty" doc:"A step's tool." example:"Bash"`
	Broadcast   bool               `json:"broadcast,omitempty" doc:"Whether the agent asked for it to show in the channel too."`
	Recovered   bool               `json:"recovered,omitempty" doc:"True for an answer that the agent did not post, and sark took from its log."`
	Dropped     bool               `json:"dropped,omitempty" doc:"True for a request that an interrupt cleared from the queue."`
}

// A File is an upload.
type File struct {
	Name   string `json:"name" doc:"The file's name." example:"report.pdf"`
	Title  string `json:"title,omitempty" doc:"The title that the agent gave it." example:"Test report"`
	Size   int64  `json:"size" doc:"In bytes." example:"48213"`
	SHA256 string `json:"sha256" doc:"The SHA-256 of its bytes, in hex." example:"9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"`
	URL    string `json:"url" doc:"The path from which to download it, with the API token." example:"/api/threads/demo/files/34"`
}

func showMessage(t *domain.Thread, m domain.Message) Message {
	shown := Message{
		Seq: m.Seq, TS: domain.MessageTS(t.Key, m.Seq), Kind: m.Kind, Bot: m.FromBot(), Text: m.Text, Turn: m.Turn,
		CreatedAt: millis(m.CreatedAt), User: m.Sender.ID, UserName: m.Sender.Name, Metadata: Metadata{m.Metadata},
		Reactions: m.Reactions, Tool: m.Tool, Broadcast: m.Broadcast, Recovered: m.Recovered, Dropped: m.Dropped,
	}
	for _, attachment := range m.Attachments {
		shown.Attachments = append(shown.Attachments, attachment.Name)
	}
	if q := m.Question; q != nil {
		shown.Choices, shown.Chosen = q.Choices, q.Chosen
	}
	if f := m.File; f != nil {
		shown.File = &File{Name: f.Name, Title: f.Title, Size: f.Size, SHA256: f.SHA256, URL: fmt.Sprintf("%s%s/files/%d", threadsPath, url.PathEscape(t.ID), m.Seq)}
	}
	return shown
}

// A Turn is one run of the agent, over the messages that were waiting when it began.
type Turn struct {
	Number     int               `json:"number" doc:"Counts the thread's turns from 1."`
	Status     domain.TurnStatus `json:"status" enum:"queued,running,finished,failed,interrupted" doc:"queued until the agent has it. The last three are final."`
	Phase      string            `json:"phase,omitempty" doc:"The thread's phase, until the turn ends." example:"running"`
	Delay      string            `json:"delay,omitempty" doc:"Why the turn is waiting, if that is for a slot, or for a pause or an outage to end." example:"Waiting for a free sandbox."`
	Activity   string            `json:"activity,omitempty" doc:"The agent's latest tool call, until the turn ends." example:"Bash: make test"`
	Error      string            `json:"error,omitempty" doc:"Why the turn failed, or why sark stopped it." example:"The command exited with status 1."`
	User       string            `json:"user,omitempty" doc:"The id of whoever asked for it." example:"U0123456789"`
	UserName   string            `json:"userName,omitempty" doc:"Their name." example:"dev"`
	Effort     string            `json:"effort,omitempty" doc:"The reasoning effort, if one was chosen." example:"high"`
	RerunOf    int               `json:"rerunOf,omitempty" doc:"The turn whose messages this one runs again."`
	PromptID   string            `json:"promptId,omitempty" doc:"The sandbox's id for the run." example:"run-3"`
	ToolCalls  int               `json:"toolCalls" doc:"How many tool calls the agent made."`
	AgentPosts int               `json:"agentPosts" doc:"How many messages and files it posted."`
	OpenedAt   int64             `json:"openedAt" doc:"When the turn was opened, in milliseconds since 1970." example:"1700000000000"`
	StartedAt  int64             `json:"startedAt,omitempty" doc:"When the agent got it." example:"1700000000120"`
	EndedAt    int64             `json:"endedAt,omitempty" doc:"When it ended." example:"1700000042000"`
	Receipt    Receipt           `json:"receipt" doc:"What it used and reached, so far."`
}

func showTurn(turn domain.Turn) Turn {
	shown := Turn{
		Number: turn.Number, Status: turn.Status, Phase: string(turn.Phase), Delay: turn.Delay, Activity: turn.Activity, Error: turn.Error,
		User: turn.Requester.ID, UserName: turn.Requester.Name, Effort: turn.Effort, PromptID: turn.RunID,
		ToolCalls: turn.ToolCalls, AgentPosts: turn.Posts, Receipt: showReceipt(turn),
		OpenedAt: millis(turn.OpenedAt), StartedAt: millis(turn.StartedAt), EndedAt: millis(turn.EndedAt),
	}
	if turn.Source != turn.Number {
		shown.RerunOf = turn.Source
	}
	return shown
}
