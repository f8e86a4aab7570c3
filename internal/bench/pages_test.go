package bench

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
)

// A form's time takes in the page that it leads to.
var pages = []operation{
	{"sign-in-and-out", onBoat, simply(func(w *world) { w.signIn().post("/sign-out") })},
	{"list", onBoat, page("/")},
	{"list-filtered", onBoat, page("/?transport=slack&prefix=T0HOME:CQUIET:")},
	{"thread", onBoat, page("/thread?id=short")},
	{"thread-of-10k", onBoat, page("/thread?id=long")},
	{"thread-of-10k-earlier", onBoat, page("/thread?id=long&upto=5000")},
	{"live", onBoat, func(w *world) sampler {
		v, path := w.signIn(), fmt.Sprint("/thread/live?id=short&key=", w.claims(short).Thread)
		return func() time.Duration {
			return timed(func() {
				body := v.opened(v.Get(w.URL + path))
				defer body.Close()
				_, err := bufio.NewReader(body).ReadString('}')
				require.NoError(w.b, err)
			})
		}
	}},
	{"text", onBoat, page("/thread/text?id=long&seq=5000")},
	{"file", onBoat, func(w *world) sampler { return page(fmt.Sprint("/thread/file?id=busy&seq=", w.upload(1<<10)))(w) }},
	{"watch-link", selfHosted, func(w *world) sampler {
		var link struct{ URL string }
		require.NoError(w.b, json.Unmarshal([]byte(w.call(http.MethodPost, "/api/threads/short/watch", "")), &link))
		return page(strings.TrimPrefix(link.URL, w.URL))(w)
	}},
	{"docs", onBoat, page("/docs")},
	{"asset", onBoat, page("/assets/sark.js")},
	{"river", onBoat, page("/river/")},
	{"river-jobs", onBoat, page("/river/api/jobs?state=completed&limit=20")},
	{"form-new-thread", onBoat, func(w *world) sampler {
		v := w.signIn()
		return func() time.Duration { return v.post("/threads", "text", quick) }
	}},
	{"form-prompt", onBoat, form("prompt", func(*world, string) []string { return []string{"text", quick} })},
	{"form-choose", onBoat, form("choose", func(w *world, id string) []string { return []string{"seq", fmt.Sprint(w.question(id)), "choice", "1"} })},
	{"form-stop", onBoat, form("stop", func(w *world, id string) []string {
		w.Say(id, endless)
		w.Running(id)
		return nil
	})},
	{"form-rerun", onBoat, form("rerun", nil)},
	{"form-watch", onBoat, form("watch", nil)},
	{"form-fork", onBoat, form("fork", wake)},
	{"form-archive", onBoat, form("archive", wake)},
}

func wake(w *world, id string) []string {
	w.Ask(id, quick)
	return nil
}

func page(path string) func(*world) sampler {
	return func(w *world) sampler {
		v := w.signIn()
		return func() time.Duration { return timed(func() { v.read(v.Get(w.URL + path)) }) }
	}
}

// form sends one of a thread's forms. ready, if set, brings the thread to the state for it, and gives its fields.
func form(action string, ready func(w *world, id string) []string) func(*world) sampler {
	return func(w *world) sampler {
		v := w.signIn()
		return onThread(func(w *world, id string) time.Duration {
			var fields []string
			if ready != nil {
				fields = ready(w, id)
			}
			return v.post("/thread/"+action+"?id="+id, fields...)
		})(w)
	}
}

// A visitor is a browser with no script.
type visitor struct {
	*http.Client
	w *world
}

// navigating asks for pages as a browser does.
type navigating struct{}

func (navigating) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Accept", "text/html")
	return http.DefaultTransport.RoundTrip(r)
}

func (w *world) signIn() visitor {
	jar, err := cookiejar.New(nil)
	require.NoError(w.b, err)
	v := visitor{&http.Client{Jar: jar, Transport: navigating{}}, w}
	v.post("/sign-in", "password", w.Settings["ADMIN_PASSWORD"])
	return v
}

// post sends a form with these names and values.
func (v visitor) post(path string, fields ...string) time.Duration {
	values := url.Values{"nonce": {fresh("nonce-")}}
	for i := 0; i < len(fields); i += 2 {
		values.Set(fields[i], fields[i+1])
	}
	return timed(func() { v.read(v.PostForm(v.w.URL+path, values)) })
}

func (v visitor) opened(response *http.Response, err error) io.ReadCloser {
	require.NoError(v.w.b, err)
	require.Equal(v.w.b, http.StatusOK, response.StatusCode, response.Request.URL)
	return response.Body
}

func (v visitor) read(response *http.Response, err error) {
	body := v.opened(response, err)
	defer body.Close()
	_, err = io.Copy(io.Discard, body)
	require.NoError(v.w.b, err)
}
