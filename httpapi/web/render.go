package web

import (
	"bytes"
	"crypto/rand"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sark/sark/domain"
)

//go:embed templates assets
var embedded embed.FS

// templates are parsed on first use, which spares every other command of the binary.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"asset": assetURL, "markdown": markdown, "span": span, "size": size, "count": count, "nonce": rand.Text,
		"join": strings.Join, "next": func(i int) int { return i + 1 },
		"iso": func(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") },
	}).ParseFS(embedded, "templates/*.html"))
})

// A Frame is what surrounds every page.
type Frame struct {
	Title string
	// Section is the navigation's current link. A page without one has no navigation.
	Section string
}

func fragment(name string, data any) ([]byte, error) {
	var html bytes.Buffer
	err := templates().ExecuteTemplate(&html, name, data)
	return html.Bytes(), err
}

func render(w http.ResponseWriter, status int, name string, data any) error {
	html, err := fragment(name, data)
	if err == nil {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(status)
		_, _ = w.Write(html)
	}
	return err
}

// wantsPage tells a browser that is going somewhere from a script that is asking for something.
func wantsPage(r *http.Request) bool { return strings.Contains(r.Header.Get("Accept"), "text/html") }

// done ends a form that worked. The script stays on its page if that is where this leads.
func done(w http.ResponseWriter, r *http.Request, next string) error {
	w.Header().Set("Location", next)
	if wantsPage(r) {
		w.WriteHeader(http.StatusSeeOther)
	} else {
		w.WriteHeader(http.StatusNoContent)
	}
	return nil
}

// assetVersion changes with the assets, so that browsers can keep them for good.
var assetVersion = sync.OnceValue(func() string {
	var all []byte
	names, _ := fs.Glob(embedded, "assets/*")
	for _, name := range names {
		content, _ := embedded.ReadFile(name)
		all = append(all, content...)
	}
	return domain.Digest(string(all))
})

func assetURL(name string) string { return "/assets/" + name + "?v=" + assetVersion() }

func serveAsset(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	content, err := embedded.ReadFile("assets/" + name)
	if err != nil {
		return domain.Errorf(domain.NotFound, "There is no such file.")
	}
	// During an upgrade, an old replica may be asked for a new one's version.
	if r.URL.Query().Get("v") == assetVersion() {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return nil
}

// span is the time between two others, as precisely as a person cares about.
func span(from, to time.Time) string {
	switch d := max(to.Sub(from), 0); {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Truncate(100*time.Millisecond).Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", int(d.Minutes()), int(d.Seconds())%60)
	default:
		return fmt.Sprintf("%d h %d min", int(d.Hours()), int(d.Minutes())%60)
	}
}

func size(n int64) string {
	switch {
	case n < 1<<10:
		return count(int(n), "byte")
	case n < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	default:
		return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

// number reads a field that may be left out, and is then 0.
func number(r *http.Request, name string) (int64, error) {
	text := r.FormValue(name)
	n, err := strconv.ParseInt(text, 10, 64)
	if text != "" && (err != nil || n < 0) {
		return 0, domain.Errorf(domain.Invalid, "%s must be a whole number.", name)
	}
	return n, nil
}
