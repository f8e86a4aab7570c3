package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sark/sark/box/meter"
	"github.com/sark/sark/domain"
)

// countRoute is free of charge.
const countRoute = "/v1/messages/count_tokens"

// A Model is an inference API, and the operator's key to it.
type Model struct {
	// vendor begins the names of its settings.
	vendor            string
	baseURL           *url.URL
	key               string
	header, keyPrefix string
	// routes leave out all that stores files, runs batches or manages the account.
	routes []string
	api    meter.API
	// patience, if set, stands for silenceLimit.
	patience time.Duration
}

// Anthropic returns the Messages API. An empty baseURL means the vendor's own.
func Anthropic(baseURL, key string) (*Model, error) {
	m := &Model{vendor: "ANTHROPIC", api: meter.Messages, key: key, header: "X-Api-Key", routes: []string{"/v1/messages", countRoute}}
	return m, m.setBaseURL(cmp.Or(baseURL, "https://api.anthropic.com"))
}

// OpenAI returns the Responses API. An empty baseURL means the vendor's own, which ends in /v1.
func OpenAI(baseURL, key string) (*Model, error) {
	m := &Model{vendor: "OPENAI", api: meter.Responses, key: key, header: "Authorization", keyPrefix: "Bearer ", routes: []string{"/responses", "/responses/compact"}}
	return m, m.setBaseURL(cmp.Or(baseURL, "https://api.openai.com/v1"))
}

func (m *Model) setBaseURL(raw string) (err error) {
	m.baseURL, err = url.Parse(raw)
	if err != nil || m.baseURL.Host == "" || m.baseURL.Scheme != "http" && m.baseURL.Scheme != "https" {
		return fmt.Errorf("%s_BASE_URL must be an http or https URL", m.vendor)
	}
	return nil
}

// CheckKey returns an error for the operator if there is no key. A nil Model needs none.
func (m *Model) CheckKey() error {
	if m != nil && m.key == "" {
		return domain.Errorf(domain.Permanent, "sark has no model key. Its operator must set %s_API_KEY.", m.vendor)
	}
	return nil
}

var errKeyRefused = errors.New("the model's API refused the key")

// droppedHeaders would speak for another account, or keep the usage from being read. Without
// Accept-Encoding, the transport asks for gzip and undoes it.
var droppedHeaders = []string{
	"Authorization", "X-Api-Key", "Cookie", "OpenAI-Organization", "OpenAI-Project",
	"Upgrade", "Accept-Encoding", "Content-Encoding", "Range", "X-Codex-Exclude", "X-Codex-Exclude-Stream-Fields",
}

func (m *Model) serve(w http.ResponseWriter, r *http.Request, box Box, config Config) {
	route := strings.TrimPrefix(r.URL.Path, ModelPath)
	if r.Method != http.MethodPost || !slices.Contains(m.routes, route) {
		refuse(w, http.StatusNotFound, "sark passes on inference calls only.")
		return
	}
	body, err := readBody(w, r)
	if err == nil && config.Egress.Confined() {
		err = checkConfined(body)
	}
	if err != nil {
		m.explain(w, err)
		return
	}
	// Agents retry a 401 for minutes, so every refusal that is final is a 400.
	tab := box.Tab(r.Context())
	if tab == nil {
		refuse(w, http.StatusBadRequest, "sark passes on model calls only during a turn.")
		return
	}
	defer tab.Close()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(tab.Context(), cancel)()

	tap := &tap{turn: tab.Context(), sandbox: http.NewResponseController(w), patience: cmp.Or(m.patience, silenceLimit)}
	if route != countRoute {
		request, err := meter.ReadRequest(m.api, body)
		if err == nil {
			tap.call, err = config.Meter.Begin(ctx, tab, request)
		}
		if err != nil {
			m.explain(w, err)
			return
		}
		defer tap.end()
	}
	lasting, release := tap.context(r.Context())
	defer release()
	m.pass(w, r.WithContext(lasting), route, tap, config.Logger)
}

func (m *Model) pass(w http.ResponseWriter, r *http.Request, route string, tap *tap, logger *slog.Logger) {
	proxy := httputil.ReverseProxy{
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Path, p.Out.URL.RawPath = route, ""
			p.SetURL(m.baseURL)
			for _, name := range droppedHeaders {
				p.Out.Header.Del(name)
			}
			p.Out.Header.Set(m.header, m.keyPrefix+m.key)
		},
		ModifyResponse: func(reply *http.Response) error {
			reply.Header.Del("Set-Cookie")
			err := tap.watch(reply)
			if reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden {
				return fmt.Errorf("%w with status %d", errKeyRefused, reply.StatusCode) // Its body may quote the key.
			}
			return err
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if r.Context().Err() == nil {
				logger.Warn("a model call failed", "error", err)
			}
			m.explain(w, err)
		},
	}
	proxy.ServeHTTP(w, r)
}

func (m *Model) explain(w http.ResponseWriter, err error) {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case errors.Is(err, errKeyRefused):
		refuse(w, http.StatusBadRequest, "The model's API refused sark's key. Its operator must check "+m.vendor+"_API_KEY.")
	case domain.CodeOf(err) == domain.Invalid:
		refuse(w, http.StatusBadRequest, domain.Classify(err).Message)
	case tooLarge:
		refuse(w, http.StatusRequestEntityTooLarge, "The request is too large.")
	default:
		refuse(w, http.StatusBadGateway, "sark could not reach the model's API. Its log has the details.")
	}
}

// refuse answers in a form that both vendors' clients read.
func refuse(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{
		"type": "error", "error": map[string]string{"type": "invalid_request_error", "message": message},
	})
}
