package boattest

import (
	"net/http"
	"strings"
)

// An Op is one of Boat's operations.
type Op string

// The operations that the double serves. Any stands for all of them.
const (
	Any           Op = ""
	Create        Op = "POST /v1/sandboxes"
	List          Op = "GET /v1/sandboxes"
	Get           Op = "GET /v1/sandboxes/{id}"
	Delete        Op = "DELETE /v1/sandboxes/{id}"
	Fork          Op = "POST /v1/sandboxes/{id}/fork"
	Stop          Op = "POST /v1/sandboxes/{id}/stop"
	Resume        Op = "POST /v1/sandboxes/{id}/resume"
	Prompt        Op = "POST /v1/sandboxes/{id}/prompt"
	Status        Op = "GET /v1/sandboxes/{id}/prompts/{run}"
	Events        Op = "GET /v1/sandboxes/{id}/events"
	Conversations Op = "GET /v1/sandboxes/{id}/conversations"
	Interrupt     Op = "POST /v1/sandboxes/{id}/interrupt"
	Desktop       Op = "POST /v1/sandboxes/{id}/desktop"
	Command       Op = "POST /v1/sandboxes/{id}/commands"
	Read          Op = "GET /v1/sandboxes/{id}/files"
	Write         Op = "PUT /v1/sandboxes/{id}/files"
	Limits        Op = "GET /v1/limits"
	SavedSnapshot Op = "GET /v1/saved-snapshots/{name}"
	Catalog       Op = "GET /provider-models"
)

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	for op, work := range map[Op]handler{
		Create: s.start, Fork: s.start, Resume: s.resume,
		List: s.list, Get: s.get, Stop: s.stop, Delete: s.delete, Desktop: s.desktop,
		Prompt: s.prompt, Status: s.status, Events: s.events, Conversations: s.conversations, Interrupt: s.interrupt,
		Command: s.command, Read: s.readFile, Write: s.writeFile,
		Limits: s.limits, SavedSnapshot: s.savedSnapshot, Catalog: catalog,
	} {
		mux.Handle(strings.Replace(string(op), " ", " /api", 1), s.serve(op, work))
	}
	return mux
}

func catalog(Call) reply {
	model := func(id string, efforts ...string) object {
		return object{"id": id, "reasoningEffort": object{"supported": efforts}}
	}
	return reply{status: http.StatusOK, body: object{
		"claude-code": object{"default": "sonnet", "models": []object{
			model("sonnet", "low", "medium", "high", "xhigh"),
			model("opus", "low", "medium", "high", "xhigh", "max"),
			model("claude-next", "medium", "max"),
			{"id": "haiku"},
		}},
		"codex": object{"default": "gpt-5.6-terra", "models": []object{model("gpt-5.6-terra", "none", "low", "medium", "high", "xhigh", "max")}},
	}}
}
