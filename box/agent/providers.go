package agent

// The values of BOX_PROVIDER.
const (
	ClaudeCode = "claude-code"
	Codex      = "codex"
	Shell      = "shell"
)

// A Provider is a kind of agent.
type Provider struct {
	// Program is what the runner looks for on the sandbox's PATH, and Package is where npm has it.
	// The shell agent has neither.
	Program, Package string
	// Efforts are the reasoning efforts that it takes, lowest first.
	Efforts []string

	run func(*turn) error
}

// Providers holds the agents that a runner can start, by name.
var Providers = map[string]Provider{
	ClaudeCode: {
		Program: "claude", Package: "@anthropic-ai/claude-code",
		Efforts: []string{"low", "medium", "high", "xhigh", "max"}, run: runClaude,
	},
	Codex: {
		Program: "codex", Package: "@openai/codex",
		Efforts: []string{"low", "medium", "high", "xhigh"}, run: runCodex,
	},
	Shell: {run: runShell},
}
