// Package box is the contract between sark and a sandbox service. box/boxtest checks a backend against it.
package box

import (
	"context"
	"errors"
	"time"

	"github.com/sark/sark/domain"
)

// A Backend makes sandboxes and runs agents in them. It is safe for concurrent use, and keeps nothing that
// matters in memory: a backend made afresh, after a crash, carries on with the same boxes and runs.
//
// Its errors are the three sentinels below or a *domain.Error. Unavailable and Unsure are retried for as
// long as it takes, or up to the error's Tries; any other code fails the turn, and the thread is shown why.
type Backend interface {
	// For returns the backend as it serves one of the profiles that it was made with: Create, Resume,
	// Register, Prompt and Efforts go by that profile. Otherwise they go by the default one.
	For(profile domain.Profile) Backend

	// Create starts a box and returns its id, perhaps before it has booted. A repeat with the same
	// Spec.Key returns the same box. It returns ErrGone if Spec.From has no files left; a missing
	// template is Permanent.
	Create(ctx context.Context, spec Spec) (id string, err error)
	// Resume starts an archived box on its old files. It does nothing to an active one.
	Resume(ctx context.Context, id string) error
	// Archive stops a box and keeps its files. When it returns, a fork sees every write. It may be repeated.
	Archive(ctx context.Context, id string) error
	// Delete destroys a box and its files. A box that is already gone is no error.
	Delete(ctx context.Context, id string) error
	// Verify returns nil for an active box, and otherwise ErrArchived or ErrGone.
	Verify(ctx context.Context, id string) error
	// Active lists the boxes of this installation that are not archived.
	Active(ctx context.Context) ([]Listing, error)

	// Register waits for the box to boot, and makes the agent's next run reach sark's MCP server with token.
	Register(ctx context.Context, id, token string) error

	// Prompt starts a run. It is not idempotent: after an Unsure error, or a crash, call FindRun.
	// It calls domain.CheckLease after any waiting, just before the prompt leaves.
	Prompt(ctx context.Context, id string, prompt Prompt) (Run, error)
	// FindRun returns the run whose prompt carried marker. It takes as long as it must to be sure that
	// there is none.
	FindRun(ctx context.Context, id, marker string) (run Run, found bool, err error)
	// Poll reports on a run. A run that the box no longer knows has Failed.
	Poll(ctx context.Context, id string, run Run) (Progress, error)
	// Interrupt ends whatever runs in the box, with its child processes. With no run it does nothing.
	Interrupt(ctx context.Context, id string) error
	// Watch tells w about runs that are worth a Poll, above all those that ended, until ctx is done.
	Watch(ctx context.Context, w Watcher)
	// Events pages through the box's event log, oldest first. It works on an archived box too.
	Events(ctx context.Context, id string, query EventQuery) (EventPage, error)

	// ReadFile returns a regular file by the path that the agent knows it by. It never leaves the box.
	// Its codes are NotFound, Invalid, and TooLarge past limit bytes.
	ReadFile(ctx context.Context, id, path string, limit int64) ([]byte, error)
	// WriteFile saves an attachment under name, a clean relative path, and returns the path at which
	// the agent finds it.
	WriteFile(ctx context.Context, id, name string, content []byte) (path string, err error)

	// Desktop returns a secret link to the box's screen, or errors.ErrUnsupported.
	Desktop(ctx context.Context, id string) (url string, err error)
	// Efforts lists the reasoning efforts that the configured agent and model take, lowest first.
	Efforts(ctx context.Context) []string
	// Check examines the service, the template and the agent for `sark doctor`.
	Check(ctx context.Context) []domain.Finding
}

// What a call can find out about a box.
var (
	// ErrGone means that the box and its files no longer exist.
	ErrGone = errors.New("the box is gone")
	// ErrArchived means that the box is stopped and can be resumed. The call had no effect.
	ErrArchived = errors.New("the box is archived")
	// ErrNoConversation means that the agent cannot continue Prompt.Conversation, and did no work.
	// Prompt or Poll returns it.
	ErrNoConversation = errors.New("the agent's conversation is gone")
)

// A Spec describes a new box.
type Spec struct {
	// Key makes Create idempotent: up to 64 ASCII letters and digits. A repeat has the same Spec.
	Key string
	// From is an archived box to copy. Without it, the box starts from the configured template, if any.
	From string
	// Env names the thread to programs in the box: SLACK_THREAD_ID and, for a Slack thread, SLACK_CHANNEL,
	// SLACK_THREAD_TS and SLACK_TEAM. It replaces the source's. The backend adds SLACK_MCP_URL.
	Env map[string]string
}

// A Listing is an active box.
type Listing struct {
	ID string
	// Key is the Spec.Key that made it.
	Key string
}

// A Prompt is one turn, as the agent gets it.
type Prompt struct {
	// Marker is unique to this attempt at the turn: up to 64 ASCII letters and digits. Text has it within
	// its first 80 characters.
	Marker string
	Text   string
	// Messages are the turn's messages as they were typed, for the shell agent.
	Messages []string
	// Conversation is the one to continue, or "" to start one.
	Conversation string
	// Account pays for the run. Only a backend that meters is given one with a cap.
	Account domain.Account
	// Effort is one of Efforts, or "" for the agent's default.
	Effort string
	// Cap is the longest that the run may take. sark enforces it; a backend that can does so too.
	Cap time.Duration
	// Author is who the run is to git.
	Author domain.Author
}

// A Run is a prompt that a box has taken.
type Run struct {
	ID string
	// Conversation is the one that the run belongs to, if that is known yet.
	Conversation string
	// FirstPoll is how soon Poll is worth calling if Watch says nothing.
	FirstPoll time.Duration
}

// A Status is how a run stands.
type Status string

// A run is Running until it is one of the others. An agent that reports an error has Failed, whatever
// its exit code.
const (
	Running     Status = "running"
	Finished    Status = "finished"
	Failed      Status = "failed"
	Interrupted Status = "interrupted"
)

// Progress is a run so far. Once Status is not Running, it is complete and final.
type Progress struct {
	Status Status
	// Calls are all the run's tool calls, in the order that they began.
	Calls []domain.ToolCall
	// Answer is the agent's final text, whether or not it also posted it.
	Answer string
	// Error tells users why the run failed.
	Error string
	// Conversation is the one that the next prompt should continue, if that is known.
	Conversation string
	// Receipt is what the run has used and reached, as far as the backend can see that.
	Receipt domain.Receipt
	// PullRequests are the links to all that the run opened or updated.
	PullRequests []string
	// NextPoll is how soon Poll is worth calling again if Watch says nothing.
	NextPoll time.Duration
}

// A Watcher is sark's side of Backend.Watch.
type Watcher interface {
	// Runs returns the runs that sark is waiting on, and whether this replica is the one that should
	// look for their ends. It blocks until there is at least one.
	Runs(ctx context.Context) (runs []Watched, lead bool, err error)
	// Hint has the runs on these boxes polled now. A needless hint costs one Poll.
	Hint(ctx context.Context, ids ...string)
}

// Watched is a run that had started before Watcher.Runs returned.
type Watched struct {
	Box, Run string
}

// An EventQuery selects a page of events.
type EventQuery struct {
	// Cursor is an earlier page's NextCursor.
	Cursor string
	// Types, if any, are the only types to return.
	Types []string
}

// An EventPage is part of a box's event log.
type EventPage struct {
	Events     []Event
	NextCursor string
	HasMore    bool
}

// An Event is an entry in a box's log. Every backend has the types "prompt" and "response".
type Event struct {
	ID   string
	Type string
	At   time.Time
	// Run is the id of the run that it belongs to.
	Run  string
	Data map[string]any
}
