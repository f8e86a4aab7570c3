// Package web serves sark's pages: the threads, River UI and the API reference. The server renders
// everything, and every control is a form. assets/sark.js only keeps a page up to date.
package web

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"

	"riverqueue.com/riverui"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/httpapi"
	"github.com/sark/sark/jobs"
	"github.com/sark/sark/store"
)

// WatchPath leads to a thread's read-only page, once a pass is put after it.
const WatchPath = "/watch?pass="

const (
	riverPath = "/river"
	// maxForm has room for the longest prompt, percent-encoded.
	maxForm = 1 << 20
	// maxSignInForm is small, since anyone may send it.
	maxSignInForm = 16 << 10

	basePolicy = "default-src 'none'; script-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
	pagePolicy = basePolicy + "style-src 'self'; img-src 'self'"
	// River UI's components bring styles and icons of their own.
	riverPolicy = basePolicy + "style-src 'self' 'unsafe-inline'; img-src 'self' data:"
)

// Config is what the pages are made from.
type Config struct {
	Service *jobs.Service
	SignIns *store.Store
	// Password signs in. Without one, only watch links and the API reference work.
	Password string
	// Secret is shared by all replicas, and keeps the database from giving away a sign-in or the password.
	Secret    []byte
	PublicURL string
	Logger    *slog.Logger
}

// Pages are the mounted pages.
type Pages struct {
	Config
	origins *http.CrossOriginProtection
	guesses guesses
	river   *riverui.Handler
}

// A page answers a request, or returns the error to show in its place.
type page func(http.ResponseWriter, *http.Request) error

// Mount adds the pages to mux. Call Start afterwards.
func Mount(mux *http.ServeMux, config Config) (*Pages, error) {
	p := &Pages{Config: config, origins: http.NewCrossOriginProtection()}
	public, err := url.Parse(config.PublicURL)
	if err != nil {
		return nil, err
	}
	p.river, err = riverui.NewHandler(&riverui.HandlerOpts{
		Endpoints: riverui.NewEndpoints(config.Service.River(), nil), Logger: config.Logger, Prefix: riverPath,
	})
	// A proxy may change Host, which is all that an Origin is otherwise compared with.
	if err = errors.Join(err, p.origins.AddTrustedOrigin(public.Scheme+"://"+public.Host)); err != nil {
		return nil, err
	}
	for pattern, page := range map[string]page{
		"GET /assets/{name}": serveAsset,
		"GET /docs":          p.reference(),
		"GET /sign-in":       p.enabled(p.askPassword),
		"POST /sign-in":      p.enabled(p.signIn),
		"POST /sign-out":     p.enabled(p.signOut),

		"GET /{$}":      p.private(p.list),
		"POST /threads": p.private(p.start),
		riverPath + "/": p.private(p.serveRiver),

		"GET /thread":          p.asAdmin(p.show),
		"GET /thread/live":     p.asAdmin(p.live),
		"GET /thread/file":     p.asAdmin(p.file),
		"GET /thread/text":     p.asAdmin(p.text),
		"POST /thread/prompt":  p.asAdmin(p.prompt),
		"POST /thread/choose":  p.asAdmin(p.choose),
		"POST /thread/stop":    p.asAdmin(p.stop),
		"POST /thread/rerun":   p.asAdmin(p.rerun),
		"POST /thread/fork":    p.asAdmin(p.fork),
		"POST /thread/archive": p.asAdmin(p.archive),
		"POST /thread/watch":   p.asAdmin(p.watch),

		"GET /watch":      p.asGuest(p.show),
		"GET /watch/live": p.asGuest(p.live),
		"GET /watch/file": p.asGuest(p.file),
		"GET /watch/text": p.asGuest(p.text),
	} {
		mux.Handle(pattern, p.serve(page))
	}
	return p, nil
}

// Start has River UI keep its counts until ctx is done. It returns at once.
func (p *Pages) Start(ctx context.Context) error {
	if p.Password == "" {
		return nil
	}
	if err := p.river.Start(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// serve gives every page its headers, its guard against other sites' requests, and its errors.
func (p *Pages) serve(page page) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", pagePolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		header.Set("X-Robots-Tag", "noindex")
		// With no-referrer, browsers would blank the Origin of our own forms.
		header.Set("Referrer-Policy", "same-origin")
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		if p.origins.Check(r) != nil {
			p.refuse(w, r, http.StatusForbidden, "This request came from another site, so sark did not act on it.")
		} else if err := page(w, r); err != nil && r.Context().Err() == nil {
			status, message := p.explain(r, err)
			p.refuse(w, r, status, message)
		}
	}
}

// explain also logs what the reader is not told. The query stays out of the log, as it may hold a pass.
func (p *Pages) explain(r *http.Request, err error) (status int, message string) {
	e := domain.Classify(err)
	if status = httpapi.StatusOf(e.Code); status >= http.StatusInternalServerError && !errors.Is(err, errOff) {
		p.Logger.ErrorContext(r.Context(), "a page failed", "path", r.URL.Path, "error", err)
	}
	return status, e.Message
}

func (p *Pages) refuse(w http.ResponseWriter, r *http.Request, status int, message string) {
	title := cmp.Or(map[int]string{http.StatusNotFound: "Not found", http.StatusServiceUnavailable: "Not available"}[status], "That did not work")
	if !wantsPage(r) || render(w, status, "problem", problemPage{Frame{Title: title}, message}) != nil {
		http.Error(w, message, status)
	}
}

type problemPage struct {
	Frame
	Message string
}

func (p *Pages) serveRiver(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Content-Security-Policy", riverPolicy)
	p.river.ServeHTTP(w, r)
	return nil
}
