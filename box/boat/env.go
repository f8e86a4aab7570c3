package boat

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A resume can replace a box's env, which is how a new model key reaches old threads, but Boat never shows
// the env. So the thread's part of it, which holds no secret, is also kept in numbered labels.
const (
	labelEnv      = "sark.env."
	maxLabelBytes = 256
)

// env returns a box's whole environment.
func (b *Backend) env(thread map[string]string) map[string]string {
	env := map[string]string{"SLACK_MCP_URL": b.config.MCPURL}
	maps.Copy(env, thread)
	prefix, key, baseURL := b.config.modelAccess()
	if key != "" {
		env[prefix+"_API_KEY"] = key
	}
	if baseURL != "" {
		env[prefix+"_BASE_URL"] = baseURL
	}
	return env
}

func envLabels(thread map[string]string) map[string]string {
	values := url.Values{}
	for name, value := range thread {
		values.Set(name, value)
	}
	labels := map[string]string{}
	for piece := range slices.Chunk([]byte(values.Encode()), maxLabelBytes) {
		labels[labelEnv+strconv.Itoa(len(labels))] = string(piece)
	}
	return labels
}

// envFromLabels undoes envLabels. It returns nothing for a box that lacks them.
func envFromLabels(labels map[string]string) map[string]string {
	var encoded strings.Builder
	for i := range len(labels) {
		encoded.WriteString(labels[labelEnv+strconv.Itoa(i)])
	}
	values, _ := url.ParseQuery(encoded.String())
	thread := map[string]string{}
	for name := range values {
		thread[name] = values.Get(name)
	}
	return thread
}
