package slack

import (
	"io"
	"net/http"
	"net/url"

	slackgo "github.com/slack-go/slack"
)

const (
	maxPayloadBytes = 4 << 20
	// A signature covers the whole body, so anyone can have one read. Few large ones are read at once, and
	// they cannot hold up those of an ordinary size.
	ordinaryPayloadBytes = 128 << 10
	maxLargePayloads     = 4
)

// Mount adds the routes that Slack calls. In Socket Mode there are none.
func (d *Door) Mount(mux *http.ServeMux) {
	if d.config.AppToken == "" {
		mux.HandleFunc("POST "+eventsPath, d.serve)
		mux.HandleFunc("POST "+interactivePath, d.serve)
	}
}

// signedBody returns a body that Slack signed, or else refuses the request.
func (d *Door) signedBody(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	verifier, err := slackgo.NewSecretsVerifier(r.Header, d.config.SigningSecret)
	if err != nil {
		http.Error(w, "The signature is missing or stale.", http.StatusUnauthorized)
		return nil, false
	}
	if r.ContentLength < 0 || r.ContentLength > ordinaryPayloadBytes {
		d.largePayloads <- struct{}{} // The server's read timeout ends each one ahead.
		defer func() { <-d.largePayloads }()
	}
	body, err = io.ReadAll(io.TeeReader(http.MaxBytesReader(w, r.Body, maxPayloadBytes), &verifier))
	if err != nil {
		http.Error(w, "The body is too large, or was cut off.", http.StatusRequestEntityTooLarge)
		return nil, false
	}
	if verifier.Ensure() != nil {
		http.Error(w, "The signature does not match SLACK_SIGNING_SECRET.", http.StatusUnauthorized)
		return nil, false
	}
	return body, true
}

// serve acknowledges a request only once it is stored. Anything else makes Slack send it again.
func (d *Door) serve(w http.ResponseWriter, r *http.Request) {
	body, ok := d.signedBody(w, r)
	if !ok {
		return
	}
	if r.URL.Path == interactivePath {
		form, _ := url.ParseQuery(string(body))
		body = []byte(form.Get("payload"))
	}
	var p payload
	if decode(body, &p) != nil {
		http.Error(w, "The payload is not JSON.", http.StatusBadRequest)
		return
	}
	if p.Type == "url_verification" {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, p.Challenge)
		return
	}
	<-d.open
	if err := d.intake(r.Context(), &p)(); err != nil {
		d.log.ErrorContext(r.Context(), "storing a Slack event", "error", err)
		http.Error(w, "The event could not be stored.", http.StatusServiceUnavailable)
	}
}
