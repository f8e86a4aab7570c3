// Package httpapi is sark's HTTP API. It authenticates and translates; the rules are in jobs and domain.
package httpapi

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sark/sark/jobs"
)

// Config is what the API is made from.
type Config struct {
	Service *jobs.Service
	// Token guards every route under /api. Without one they all answer 503.
	Token string
	// Health returns why this replica cannot do its work, or nil.
	Health func(context.Context) error
	Logger *slog.Logger
}

type api struct {
	Config
	huma      huma.API
	tokenHash [sha256.Size]byte
}

// New returns the handler for /api, /health and /openapi.*.
func New(config Config) http.Handler {
	a, mux := build(config)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if !strings.HasPrefix(r.URL.Path, "/api/") {
			mux.ServeHTTP(w, r)
		} else if a.admit(w, r) {
			// Every body is JSON, so a caller who forgot to say so is not turned away.
			r.Header.Set("Content-Type", "application/json")
			joinLists(r.URL)
			mux.ServeHTTP(w, r)
		}
	})
}

// joinLists reads kind=a&kind=b, which many clients send for a list, as kind=a,b. Huma would drop the b.
func joinLists(u *url.URL) {
	query := u.Query()
	for _, name := range []string{"kind", "type", "by"} {
		if values := query[name]; len(values) > 1 {
			query.Set(name, strings.Join(values, ","))
			u.RawQuery = query.Encode()
		}
	}
}

// OpenAPI returns the API's description, as openapi.yaml holds it.
func OpenAPI() ([]byte, error) { return Spec().YAML() }

// Spec returns the same, before it is written out.
func Spec() *huma.OpenAPI {
	a, _ := build(Config{})
	return a.huma.OpenAPI()
}

const description = `sark gives each thread its own sandbox, and runs a coding agent in it.

Send a message with ` + "`POST /api/threads/{id}/prompt`" + `, then read the answer from the thread's stream or its messages.
A thread id is any UTF-8 string of up to 512 bytes with no NUL, percent-encoded in the path. A Slack thread's is
` + "`{team}:{channel}:{thread_ts}`" + `. Errors follow RFC 9457.`

func build(config Config) (*api, http.Handler) {
	settings := huma.DefaultConfig("sark", "1")
	settings.Info.Description = description
	settings.Info.License = &huma.License{Name: "MIT", Identifier: "MIT"}
	settings.Tags = []*huma.Tag{
		{Name: "Threads", Description: "Start, find and end threads."},
		{Name: "Transcript", Description: "Read what was said and done in a thread."},
		{Name: "Controls", Description: "What the buttons do in Slack."},
		{Name: "Service", Description: "Check and run sark itself."},
	}
	settings.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"token": {Type: "http", Scheme: "bearer", Description: "The API_TOKEN setting. It has all of the bot's authority."},
	}
	settings.DocsPath, settings.SchemasPath, settings.CreateHooks = "", "", nil
	settings.Transformers = []huma.Transformer{dropEchoes}
	settings.Formats = map[string]huma.Format{"application/json": jsonFormat, "json": jsonFormat}

	mux := newThreadMux()
	a := &api{Config: config, huma: humago.New(mux, settings), tokenHash: sha256.Sum256([]byte(config.Token))}
	a.addPrompt()
	a.addChoose()
	a.addThreads()
	a.addTranscript()
	a.addStream()
	a.addControls()
	a.addOperations()
	a.addUsage()
	a.addHealth()
	return a, mux
}

// jsonFormat reads a body as editors save it, with or without a byte order mark.
var jsonFormat = huma.Format{
	Marshal: func(w io.Writer, v any) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(v)
	},
	Unmarshal: func(data []byte, v any) error {
		data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
		if err != nil || !utf8.Valid(data) {
			return errors.New("the body is not UTF-8")
		}
		return json.Unmarshal(data, v)
	},
}

// admit checks the bearer token, and answers the request itself if that fails.
func (a *api) admit(w http.ResponseWriter, r *http.Request) bool {
	if a.Token == "" {
		writeProblem(w, http.StatusServiceUnavailable, "The API is off, because API_TOKEN is not set.")
		return false
	}
	return checkBearer(w, r, a.tokenHash, "API_TOKEN")
}

// checkBearer refuses a request that lacks the token with this hash, which the named setting holds.
func checkBearer(w http.ResponseWriter, r *http.Request, hash [sha256.Size]byte, setting string) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given := sha256.Sum256([]byte(strings.TrimSpace(token)))
	if strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], hash[:]) == 1 {
		return true
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	writeProblem(w, http.StatusUnauthorized, "Send the header Authorization: Bearer, followed by "+setting+".")
	return false
}

// guarded completes the description of a route under /api.
func guarded(op huma.Operation) huma.Operation {
	op.Security = []map[string][]string{{"token": {}}}
	op.Errors = append(op.Errors, http.StatusBadRequest, http.StatusUnauthorized, http.StatusServiceUnavailable)
	return op
}

// A reply is a response that has only a body.
type reply[Body any] struct {
	Body Body
}

// route adds an operation under /api whose handler returns a body, or a domain error.
func route[In, Body any](a *api, op huma.Operation, handle func(context.Context, *In) (Body, error)) {
	huma.Register(a.huma, guarded(op), func(ctx context.Context, in *In) (*reply[Body], error) {
		body, err := handle(ctx, in)
		if err != nil {
			return nil, a.problem(ctx, op.OperationID, err)
		}
		return &reply[Body]{body}, nil
	})
}

// Health is the reply of a replica that can do its work.
type Health struct {
	OK bool `json:"ok" doc:"Always true."`
}

func (a *api) addHealth() {
	huma.Register(a.huma, huma.Operation{
		OperationID: "getHealth", Method: http.MethodGet, Path: "/health", Tags: []string{"Service"},
		Summary:     "Check this replica",
		Description: "Answers 200 only while this replica can do its work. It needs no token.",
		Errors:      []int{http.StatusServiceUnavailable},
	}, func(ctx context.Context, _ *struct{}) (*reply[Health], error) {
		if err := a.Health(ctx); err != nil {
			return nil, huma.Error503ServiceUnavailable(err.Error())
		}
		return &reply[Health]{Health{OK: true}}, nil
	})
}
