// Package agent is the runner: the first process of a self-hosted sandbox. It starts one agent for each
// turn, reports what that does as Events, and relays the sandbox's traffic to the gateway.
//
// The runner dials ControlSocket and sends a Hello, then the Events of its latest run so far, then each
// new one. The service sends Commands. All are JSON, one to a line. When the service goes away the run
// goes on, and the runner dials until it is back.
package agent

import (
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// Paths that are the same in every sandbox.
const (
	WorkDir = "/work"
	HomeDir = "/home/agent"
	// RunnerPath is the sark executable.
	RunnerPath = "/opt/sark/bin/sark"
	// SocketDir is read-only, and holds ControlSocket and GatewaySocket.
	SocketDir     = "/run/sark"
	ControlSocket = "control.sock"
	GatewaySocket = "gateway.sock"
)

// SecretVar gives the runner the secret that tells it from its agent. The agent cannot read it.
const SecretVar = "SARK_RUNNER_SECRET"

// Bounds on what a runner sends. The service holds it to them.
const (
	// MaxLineBytes fits the longest answer, however it is escaped.
	MaxLineBytes = 7 * domain.MaxPostBytes
	MaxRunEvents = 20_000
	MaxRunBytes  = 32 << 20
)

// A Hello opens a connection.
type Hello struct {
	Secret string `json:"secret"`
	// Run is the latest run that the runner took, and Backlog how many Events it has had.
	Run     string `json:"run"`
	Backlog int    `json:"backlog"`
}

// A Command has one of its fields set.
type Command struct {
	Start *Task `json:"start,omitempty"`
	// Interrupt names the run to end.
	Interrupt string `json:"interrupt,omitempty"`
}

// A Task is a box.Prompt, and the agent that is to take it.
type Task struct {
	Run          string        `json:"run"`
	Provider     string        `json:"provider"`
	Model        string        `json:"model"`
	Effort       string        `json:"effort"`
	Conversation string        `json:"conversation"`
	Text         string        `json:"text"`
	Messages     []string      `json:"messages"`
	Cap          time.Duration `json:"cap"`
	Checkout     Checkout      `json:"checkout,omitzero"`
	// Confined means that the gateway refuses the vendor's web search, so the agent should not offer it.
	Confined bool `json:"confined,omitempty"`
	// Setup is the script to run when there is no Provider.
	Setup string `json:"setup,omitempty"`
}

// The types of Event.
const (
	// EventPrompt opens a run. The service writes it, and the runner the rest.
	EventPrompt       = "prompt"
	EventConversation = "conversation"
	EventToolCall     = "tool_call"
	EventToolFailed   = "tool_failed"
	EventResponse     = "response"
	EventEnd          = "end"
	// EventReceipt adds to the run's receipt. Only the service writes it, and it has no Seq.
	EventReceipt = "receipt"
)

// An Event is a step of a run, in the same form for every agent. Its tags are a storage format.
type Event struct {
	Run string `json:"run"`
	// Seq is 0 for the prompt, and counts up.
	Seq  int       `json:"seq"`
	Type string    `json:"type"`
	At   time.Time `json:"at"`
	// Text is a prompt, a response or, at the end, the answer.
	Text         string           `json:"text,omitempty"`
	Deadline     time.Time        `json:"deadline,omitzero"`
	Conversation string           `json:"conversation,omitempty"`
	Call         *domain.ToolCall `json:"call,omitempty"`
	// Author comes with a prompt whose run may push.
	Author domain.Author `json:"author,omitzero"`
	// CallNumber says which of the run's calls failed, counting from 1.
	CallNumber int        `json:"callNumber,omitempty"`
	Status     box.Status `json:"status,omitempty"`
	Error      string     `json:"error,omitempty"`
	// NoConversation marks the end of a run that could not continue its conversation.
	NoConversation bool `json:"noConversation,omitempty"`
	// Account is a prompt's.
	Account domain.Account `json:"account,omitzero"`
	// Receipt holds the facts to add.
	Receipt *domain.Receipt `json:"receipt,omitempty"`
	// Unsent marks the end of a run that never reached the runner.
	Unsent bool `json:"unsent,omitempty"`
}
