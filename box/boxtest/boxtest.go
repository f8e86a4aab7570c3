// Package boxtest checks a box.Backend against its contract. Every backend's tests call Run.
package boxtest

import (
	"net/http"
	"testing"

	"github.com/sark/sark/box"
)

// A Harness is one installation of a backend, with no boxes yet.
type Harness struct {
	Backend box.Backend
	// Restart drops the backend as a crash would, and returns a new one for the same installation.
	Restart func() box.Backend
	// Say returns the words that make this backend's agent take step. The suite sends them as the only
	// entry of Prompt.Messages, and as Prompt.Text after a first line that holds the marker.
	Say func(step Step) string
}

// A Step is all that an agent does in one run.
type Step struct {
	Op Op
	// Name is a path, absolute or relative to the agent's work folder, or the name of a variable.
	// Name and Text hold only ASCII letters, digits and "/._-".
	Name, Text string
}

// An Op is a kind of Step.
type Op string

// What the suite asks of an agent. All but Sleep and Fail end as box.Finished.
const (
	// Write saves exactly Text in the file Name, with a tool call.
	Write Op = "write"
	// Read gives an answer that contains the file Name.
	Read Op = "read"
	// Getenv gives an answer that contains the value of the variable Name.
	Getenv Op = "getenv"
	// Post calls slack_post_message with a text that contains Text, using the registered token.
	Post Op = "post"
	// Sleep runs until it is interrupted.
	Sleep Op = "sleep"
	// Fail ends the run as box.Failed.
	Fail Op = "fail"
)

// InShell is Harness.Say for the shell agent.
func InShell(step Step) string {
	return map[Op]string{
		Write:  "printf " + step.Text + " >" + step.Name,
		Read:   "cat " + step.Name,
		Getenv: "printenv " + step.Name,
		Post:   "echo " + step.Text,
		Sleep:  "sleep 600",
		Fail:   "exit 3",
	}[step.Op]
}

// Run checks a backend. It calls setup once for each of its parallel subtests, with the handler that the
// boxes' MCP calls must reach. setup registers its own clean-up, boxes included.
func Run(t *testing.T, setup func(t *testing.T, mcp http.Handler) Harness) {
	for name, check := range map[string]func(*suite){
		"CreateIsIdempotent":         (*suite).createIsIdempotent,
		"ArchiveKeepsFiles":          (*suite).archiveKeepsFiles,
		"ArchivedBoxRefusesWork":     (*suite).archivedBoxRefusesWork,
		"DeletedBoxIsGone":           (*suite).deletedBoxIsGone,
		"ForkCopiesFilesAndNotEnv":   (*suite).forkCopiesFilesAndNotEnv,
		"FilesGoInAndOut":            (*suite).filesGoInAndOut,
		"DescribesItself":            (*suite).describesItself,
		"PostCarriesTheNewestToken":  (*suite).postCarriesTheNewestToken,
		"ConversationContinues":      (*suite).conversationContinues,
		"FailureIsReported":          (*suite).failureIsReported,
		"InterruptEndsTheRun":        (*suite).interruptEndsTheRun,
		"ArchiveEndsTheRun":          (*suite).archiveEndsTheRun,
		"RunOutlivesTheBackend":      (*suite).runOutlivesTheBackend,
		"RefusedPromptIsNotSent":     (*suite).refusedPromptIsNotSent,
		"WatchAnnouncesTheEnd":       (*suite).watchAnnouncesTheEnd,
		"WatchAnnouncesAnEarlierEnd": (*suite).watchAnnouncesAnEarlierEnd,
		"EventsArePagedAndFiltered":  (*suite).eventsArePagedAndFiltered,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mcp := NewMCP()
			check(&suite{t: t, ctx: t.Context(), mcp: mcp, Harness: setup(t, mcp)})
		})
	}
}
