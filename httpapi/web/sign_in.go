package web

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/sark/sark/domain"
)

const (
	cookieName = "sark_sign_in"
	signInLife = 7 * 24 * time.Hour
)

var (
	errOff       = domain.Errorf(domain.Unavailable, "The web pages are off, because ADMIN_PASSWORD is not set.")
	errSignedOut = domain.Errorf(domain.Unauthorized, "You are signed out. Sign in again, in this tab or another.")
)

// digest keys a password and a cookie with the secret. A new password so voids every cookie.
func (p *Pages) digest(password, cookie string) []byte {
	hashed := sha256.Sum256([]byte(password))
	mac := hmac.New(sha256.New, p.Secret)
	mac.Write([]byte("sign-in to sark's pages: " + string(hashed[:]) + cookie))
	return mac.Sum(nil)
}

func (p *Pages) enabled(next page) page {
	if p.Password == "" {
		return func(http.ResponseWriter, *http.Request) error { return errOff }
	}
	return next
}

func (p *Pages) checkSignIn(r *http.Request) error {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return errSignedOut
	}
	if in, err := p.SignIns.SignedIn(r.Context(), p.digest(p.Password, cookie.Value)); in || err != nil {
		return err
	}
	return errSignedOut
}

// private lets only a signed-in browser through.
func (p *Pages) private(next page) page {
	return p.enabled(func(w http.ResponseWriter, r *http.Request) error {
		switch err := p.checkSignIn(r); {
		case err == nil:
			return next(w, r)
		case domain.CodeOf(err) == domain.Unauthorized && r.Method == http.MethodGet && wantsPage(r):
			return done(w, r, "/sign-in?next="+url.QueryEscape(r.URL.RequestURI()))
		default:
			return err
		}
	})
}

// ownPath matches the pages that a sign-in may lead on to. None can be read as another host.
var ownPath = regexp.MustCompile(`^/((thread(/file|/text)?|river/[\w/-]*)?(\?[!-~]*)?)$`)

func destination(r *http.Request) string {
	if next := r.URL.Query().Get("next"); ownPath.MatchString(next) {
		return next
	}
	return "/"
}

type signInPage struct {
	Frame
	Next, Problem string
}

func showSignIn(w http.ResponseWriter, r *http.Request, status int, problem string) error {
	return render(w, status, "sign-in", signInPage{Frame{Title: "Sign in"}, destination(r), problem})
}

func (p *Pages) askPassword(w http.ResponseWriter, r *http.Request) error {
	return showSignIn(w, r, http.StatusOK, "")
}

func (p *Pages) signIn(w http.ResponseWriter, r *http.Request) error {
	r.Body = http.MaxBytesReader(w, r.Body, maxSignInForm)
	right := hmac.Equal(p.digest(strings.TrimSpace(r.PostFormValue("password")), ""), p.digest(strings.TrimSpace(p.Password), ""))
	if !p.guesses.allow(r.RemoteAddr, right, time.Now()) {
		w.Header().Set("Retry-After", "60")
		return showSignIn(w, r, http.StatusTooManyRequests, "Too many wrong passwords. Wait a minute, and try again.")
	} else if !right {
		p.Logger.WarnContext(r.Context(), "a sign-in had the wrong password", "from", r.RemoteAddr)
		return showSignIn(w, r, http.StatusUnauthorized, "That is not the password.")
	}
	value := rand.Text()
	if err := p.SignIns.SignIn(r.Context(), p.digest(p.Password, value), time.Now().Add(signInLife)); err != nil {
		return err
	}
	p.setCookie(w, r, value, int(signInLife.Seconds()))
	return done(w, r, destination(r))
}

func (p *Pages) signOut(w http.ResponseWriter, r *http.Request) error {
	if cookie, err := r.Cookie(cookieName); err == nil {
		if err := p.SignIns.SignOut(r.Context(), p.digest(p.Password, cookie.Value)); err != nil {
			return err
		}
	}
	p.setCookie(w, r, "", -1)
	return done(w, r, "/sign-in")
}

// setCookie goes by the form's Origin, since only the browser knows whether a proxy gave it HTTPS.
func (p *Pages) setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	origin := r.Header.Get("Origin")
	if !strings.HasPrefix(origin, "http") {
		origin = p.PublicURL
	}
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: seconds,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(origin, "https:"),
	})
}
