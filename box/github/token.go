package github

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/singleflight"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/clock"
)

const (
	// renewBefore keeps a token from running out during a long transfer.
	renewBefore = 10 * time.Minute
	// A new token can take seconds to reach all of GitHub's servers, which refuse it until then.
	spreadTime  = 6 * time.Second
	spreadPause = time.Second
)

// A scope is all that one of an app's tokens can do.
type scope struct {
	repo   domain.Repository
	writes bool
}

type token struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
	mintedAt  time.Time
}

// tokens has the app's newest token for each scope.
type tokens struct {
	byScope sync.Map
	minting singleflight.Group
}

func (c *Client) anonymous() bool { return c.key == nil && c.config.Token == "" }

// withToken calls send with a token. If GitHub refuses it, a new one is given time and an old one is
// replaced, and send is repeated if it can be.
func (c *Client) withToken(ctx context.Context, s scope, repeatable bool, send func(token string) (*http.Response, error)) (*http.Response, error) {
	for replaced := false; ; {
		t, err := c.token(ctx, s)
		if err != nil {
			return nil, err
		}
		reply, err := send(t.Token)
		if err != nil {
			return nil, errUnreachable.Because(err)
		}
		switch {
		case c.key == nil:
			return reply, nil
		case repeatable && time.Since(t.mintedAt) < spreadTime && mayBeUnknown(reply):
			_ = reply.Body.Close()
			if !clock.Sleep(ctx, spreadPause) {
				return nil, errUnreachable.Because(ctx.Err())
			}
		case reply.StatusCode == http.StatusUnauthorized:
			if c.tokens.byScope.CompareAndDelete(s, t); replaced || !repeatable {
				return reply, nil
			}
			replaced, _ = true, reply.Body.Close()
		default:
			if mayBeUnknown(reply) { // The app's rights may have changed, and a token keeps those that it began with.
				c.tokens.byScope.CompareAndDelete(s, t)
			}
			return reply, nil
		}
	}
}

// mayBeUnknown reports whether a reply is one that GitHub gives to a token that it does not know.
func mayBeUnknown(reply *http.Response) bool {
	status := reply.StatusCode
	return status == http.StatusUnauthorized || status == http.StatusNotFound || status == http.StatusForbidden && !limited(reply)
}

func (c *Client) token(ctx context.Context, s scope) (token, error) {
	if s.writes && c.anonymous() {
		return token{}, domain.Errorf(domain.Permanent, "sark has no GitHub credentials. Its operator must set GITHUB_APP_ID and its key, or GITHUB_TOKEN.")
	} else if c.key == nil {
		return token{Token: c.config.Token}, nil
	}
	known, _ := c.tokens.byScope.Load(s)
	if t, ok := known.(token); ok && time.Until(t.ExpiresAt) > renewBefore {
		return t, nil
	}
	minted, err, _ := c.tokens.minting.Do(fmt.Sprint(s.repo, s.writes), func() (any, error) {
		// Other sandboxes may be waiting for the same token.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
		t, err := c.mint(ctx, s)
		if err == nil {
			c.tokens.byScope.Store(s, t)
		}
		return t, err
	})
	t, _ := minted.(token)
	return t, err
}

// mint asks for no permission to change workflows, so GitHub refuses a push that does.
func (c *Client) mint(ctx context.Context, s scope) (t token, err error) {
	// GitHub takes a lifetime of ten minutes at most, by its own clock.
	now := time.Now()
	app, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer: c.config.AppID, IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(now.Add(5 * time.Minute)),
	}).SignedString(c.key)
	if err != nil {
		return t, err
	}
	asApp := func(method, path string, body, into any) error {
		reply, err := c.send(ctx, app, method, path, body) //nolint:bodyclose // decode closes it.
		if err != nil {
			return errUnreachable.Because(err)
		}
		return decode(reply, s.repo, into)
	}
	var installation struct{ ID int64 }
	if err := asApp(http.MethodGet, "/repos/"+s.repo.String()+"/installation", nil, &installation); err != nil {
		return t, err
	}
	permissions := map[string]string{"contents": "read"}
	if s.writes {
		permissions = map[string]string{"contents": "write", "pull_requests": "write"}
	}
	err = asApp(http.MethodPost, fmt.Sprintf("/app/installations/%d/access_tokens", installation.ID),
		map[string]any{"repositories": []string{s.repo.Name}, "permissions": permissions}, &t)
	if domain.CodeOf(err) == domain.Invalid { // The app lacks the repository, or one of the permissions.
		err = errNoAccess(s.repo).Because(err)
	}
	t.mintedAt = time.Now()
	return t, err
}
