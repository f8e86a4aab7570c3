package domain

import (
	"encoding/json"
	"time"
)

// A MessageKind says who wrote a message, and to what end.
type MessageKind string

// The kinds of message.
const (
	// UserMessage asks the agent for something. It goes into exactly one turn.
	UserMessage MessageKind = "user"
	// ContextMessage was said in the thread, but not to the agent. The next turn sees it as history.
	ContextMessage MessageKind = "context"
	// AgentMessage was posted through MCP, or recovered from the agent's log.
	AgentMessage MessageKind = "agent"
	// NoticeMessage is sark's own word to the thread.
	NoticeMessage MessageKind = "notice"
	// StepMessage records a tool call in the transcript. It is never delivered.
	StepMessage MessageKind = "step"
)

// Spoken are the kinds that a person in the thread would see.
var Spoken = []MessageKind{UserMessage, ContextMessage, AgentMessage, NoticeMessage}

// A Person is a sender, as Slack or an API caller names them. Both fields are untrusted text.
type Person struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
}

// A Message is one entry in a thread's transcript.
type Message struct {
	// Seq orders a thread's messages. Rev starts equal to it, and moves on with each change.
	Seq, Rev int64
	Kind     MessageKind
	// Turn is the turn that the message asked for or came from, or 0.
	Turn      int
	Text      string
	CreatedAt time.Time
	// Key, if set, lets the message into its thread once only.
	Key string
	// Dropped marks a user message that Stop cleared from the queue.
	Dropped bool
	MessageDetail
}

// MessageDetail is the part of a message that is stored as JSON. Its tags are a storage format.
type MessageDetail struct {
	Sender Person `json:"sender,omitzero"`
	// SlackTS is the id that Slack gave a person's message.
	SlackTS     string          `json:"slackTs,omitempty"`
	Permalink   string          `json:"permalink,omitempty"`
	Metadata    json.RawMessage `json:"metadata,omitempty"`
	Attachments []Attachment    `json:"attachments,omitempty"`
	// Reactions are the emoji that the agent put on this message.
	Reactions []string `json:"reactions,omitempty"`
	// File is what the agent uploaded with this message.
	File      *File `json:"file,omitempty"`
	Broadcast bool  `json:"broadcast,omitempty"`
	// Recovered marks an answer that sark took from the agent's log.
	Recovered bool `json:"recovered,omitempty"`
	// Question is set if the agent offered choices. Answers is the start of the message whose choice this one is.
	Question *Question `json:"question,omitempty"`
	Answers  string    `json:"answers,omitempty"`
	// Tool names a step's tool.
	Tool string `json:"tool,omitempty"`
}

// FromBot reports whether sark or its agent wrote m.
func (m *Message) FromBot() bool { return m.Kind != UserMessage && m.Kind != ContextMessage }

// An Attachment is a file that came with a person's message.
type Attachment struct {
	Name string `json:"name"`
	// Source tells the chat service which file to fetch.
	Source string `json:"source,omitempty"`
	// Path is where the agent finds the file, once it is in the sandbox.
	Path string `json:"path,omitempty"`
	// Problem says why the file could not be put there.
	Problem string `json:"problem,omitempty"`
}

// A File describes an upload.
type File struct {
	Name   string `json:"name"`
	Title  string `json:"title,omitempty"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	// Content is set only on the way in, and is stored apart.
	Content []byte `json:"-"`
}

// A Place is where a Slack thread lives.
type Place struct {
	Team        string `json:"team,omitempty"`
	TeamName    string `json:"teamName,omitempty"`
	Channel     string `json:"channel"`
	ChannelName string `json:"channelName,omitempty"`
	ThreadTS    string `json:"threadTs"`
}

// ThreadID is the id of the sark thread that serves p.
func (p Place) ThreadID() string { return p.Team + ":" + p.Channel + ":" + p.ThreadTS }
