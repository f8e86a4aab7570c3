package selfhost_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sark/sark/box"
	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/modeltest"
)

func TestRealAgentIsOfferedNoSearchUnderAnEgressList(t *testing.T) {
	search := regexp.MustCompile(`"type":"web_search|\\nWebSearch|"WebSearch"`)
	eachAgent(t, turns{"please-post": {{Shell: "true"}, posting("Hello.")}}, func(t *testing.T, l *lab, model *modeltest.Server) {
		id := l.newBox()
		ask := func(words, modelName, host string) box.Progress {
			l.config.Profiles.ByName = map[string]domain.Profile{domain.DefaultProfile: {Agent: l.config.Provider, Model: modelName, Egress: []string{host}}}
			l.restart()
			progress := l.try(id, words)
			require.Equal(t, box.Finished, progress.Status, progress.Error)
			return progress
		}
		// Codex offers the vendor's search only to some models.
		ask("hello", "scripted", "*")
		require.True(t, search.MatchString(lastRequest(t, model).Body))
		ask("hello", "scripted", "example.com")
		require.False(t, search.MatchString(lastRequest(t, model).Body))
		require.Len(t, ask("please-post", "", "example.com").Calls, 2)
	})
}
