package domain

import "time"

// Limits that no setting changes. docs/limits.md lists them for users.
const (
	MaxThreadIDBytes = 512
	// MaxPromptChars is the most text of one message that goes into a prompt.
	MaxPromptChars = 16_000
	// MaxQueued is the most messages that may wait for a thread's next turn.
	MaxQueued        = 20
	MaxNameChars     = 256
	MaxMetadataBytes = 16 << 10
	MaxMetadataDepth = 16
	// MaxPostBytes is the most text in one agent message.
	MaxPostBytes = 1 << 20
	// MaxFileBytes bounds one file, into or out of a sandbox.
	MaxFileBytes = 32 << 20
	// MaxThreadUploadBytes bounds all that one thread's agent uploads.
	MaxThreadUploadBytes = 256 << 20
	// MaxTurnFiles is the most attachments that one turn brings into its sandbox.
	MaxTurnFiles = 30
	// MaxReactions is the most emoji that the agent may put on one message.
	MaxReactions = 20
	// MaxToolCallsKept is how many of a turn's tool calls enter its transcript.
	MaxToolCallsKept = 2000
	// MaxHistoryMessages and MaxHistoryChars bound the earlier context in a prompt.
	MaxHistoryMessages = 100
	MaxHistoryChars    = 60_000
	// MaxSlotWait is how long a thread waits at the caps on active boxes.
	MaxSlotWait = 30 * time.Minute
)
