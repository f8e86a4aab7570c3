package boat

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
)

// A transcript is what one run's events say.
type transcript struct {
	// status and reason are from the prompt event.
	status       box.Status
	reason       string
	conversation string
	calls        []domain.ToolCall
	// pending indexes the calls that have no result.
	pending []int
	// text is the newest thing that the agent wrote. It is narration if a call came after it.
	text                 string
	streaming, narration bool
	overLimit            bool
}

// ownTool finds sark's tools under any agent's way of prefixing them, which Boat does not document for Codex.
var ownTool = regexp.MustCompile(`^(?:mcp_+)?` + domain.MCPServer + `[_./:]+(slack_[a-z_]+)$`)

// readTranscript takes a run's events, newest first.
func readTranscript(events []event) transcript {
	t := transcript{status: box.Running}
	var textAt int64
	for _, e := range slices.Backward(events) {
		t.conversation = cmp.Or(e.ConversationID, t.conversation)
		switch d := e.details(); {
		case e.Type == "usage_limit":
			t.overLimit = true
		case e.Type == "prompt" && t.status == box.Running:
			t.status, t.reason = statusOf(d.Status), d.Error
		case e.Type == "response" && !d.Reverted:
			// A partial text and its final form share a timestamp, and may be listed together.
			if strings.TrimSpace(d.Content) != "" && (!d.Streaming || e.Timestamp != textAt) {
				t.text, t.streaming, t.narration, textAt = d.Content, d.Streaming, false, e.Timestamp
			}
			for _, tool := range d.Tools {
				call := domain.NewToolCall(ownTool.ReplaceAllString(tool.Use.Name, "$1"), tool.Use.Input, time.UnixMilli(e.Timestamp))
				if tool.Result.IsError == nil {
					t.pending = append(t.pending, len(t.calls))
				} else {
					call.Failed = *tool.Result.IsError
				}
				t.calls, t.narration = append(t.calls, call), true
			}
		}
	}
	return t
}

// statusOf takes any status that it does not know for a run that is still going.
func statusOf(status string) box.Status {
	switch s := box.Status(status); s {
	case box.Finished, box.Failed, box.Interrupted:
		return s
	default:
		return box.Running
	}
}

// lostConversation matches how Claude Code and Codex say that they cannot resume a session.
var lostConversation = regexp.MustCompile(`(?i)no conversation found|no rollout found`)

// ended returns the final progress of a run that ended with status.
func (t transcript) ended(status box.Status) (box.Progress, error) {
	p := box.Progress{Status: status, Calls: t.calls, Conversation: t.conversation}
	if status == box.Finished || !t.narration && !t.streaming {
		p.Answer = t.text
	}
	if status == box.Finished {
		return p, nil
	}
	for _, i := range t.pending {
		p.Calls[i].Failed = true
	}
	switch {
	case status == box.Interrupted:
	case len(t.calls) == 0 && lostConversation.MatchString(t.reason):
		return box.Progress{}, box.ErrNoConversation
	case t.reason != "":
		p.Error, _ = domain.Cut(domain.Clean(t.reason), 2000)
	case t.overLimit:
		p.Error = "The model's usage limit was reached."
	default:
		p.Error = "The agent failed, and Boat gave no reason."
	}
	return p, nil
}
