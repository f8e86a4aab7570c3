// Package github holds sark's GitHub credentials. It sends git's requests with them, and keeps a branch's
// pull request. Its errors are *domain.Error, written for whoever ran the command in the sandbox.
package github

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/sark/sark/domain"
)

const (
	callTimeout = 30 * time.Second
	// silenceLimit ends a request of git's that GitHub takes and never begins to answer.
	silenceLimit  = 3 * time.Minute
	maxReplyBytes = 8 << 20
	// replayBytes is the size up to which git sends a body whole. Before a larger one, it sends a probe.
	replayBytes = 1 << 20
)

// Config says where GitHub is, and who sark is there. With neither an app nor a token, it can only fetch
// public repositories.
type Config struct {
	// URL is that of github.com or of an Enterprise host, with no trailing slash.
	URL string
	// AppID and AppKey, which is in PEM form, take precedence over Token.
	AppID  string
	AppKey []byte
	Token  string
}

// A Client is safe for concurrent use.
type Client struct {
	// URL is Config.URL.
	URL *url.URL

	config Config
	api    string
	key    *rsa.PrivateKey
	http   *http.Client
	tokens tokens
}

// New checks config, and makes no request.
func New(config Config) (_ *Client, err error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute, TLSHandshakeTimeout: callTimeout, ResponseHeaderTimeout: silenceLimit}
	c := &Client{config: config, api: config.URL + "/api/v3", http: &http.Client{
		Transport: transport,
		// A moved repository is not the one that the profile names.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if c.URL, err = url.Parse(config.URL); err != nil || c.URL.Host == "" {
		return nil, errors.New("GITHUB_URL must be a URL such as https://github.com")
	}
	if host := c.URL.Host; host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		c.api = "https://api." + host
	}
	if config.AppID != "" {
		if c.key, err = jwt.ParseRSAPrivateKeyFromPEM(bytes.TrimPrefix(config.AppKey, []byte("\uFEFF"))); err != nil {
			return nil, errors.New("GITHUB_APP_KEY_FILE must be the .pem file that GitHub made for the app")
		}
	}
	return c, nil
}

var errUnreachable = domain.Errorf(domain.Unsure, "sark got no answer from GitHub. Try again.")

// A GitRequest is one of smart HTTP's.
type GitRequest struct {
	Repository domain.Repository
	// Path follows the repository's, and may have a query.
	Method, Path string
	Header       http.Header
	Body         io.Reader
	Writes       bool
}

// Git sends a request with a token for that one repository. The reply has status 200.
func (c *Client) Git(ctx context.Context, r GitRequest) (*http.Response, error) {
	head, err := io.ReadAll(io.LimitReader(r.Body, replayBytes+1))
	if err != nil {
		return nil, domain.Errorf(domain.Invalid, "The request was cut short.").Because(err)
	}
	whole := len(head) <= replayBytes
	reply, err := c.withToken(ctx, scope{r.Repository, r.Writes}, whole, func(token string) (*http.Response, error) {
		var body io.Reader = bytes.NewReader(head)
		if !whole {
			body = io.MultiReader(body, r.Body)
		}
		request, err := http.NewRequestWithContext(ctx, r.Method, c.config.URL+"/"+r.Repository.String()+".git/"+r.Path, body)
		if err != nil {
			return nil, err
		}
		if request.Header = r.Header.Clone(); token != "" {
			request.SetBasicAuth("x-access-token", token)
		}
		return c.http.Do(request)
	})
	if err != nil || reply.StatusCode == http.StatusOK {
		return reply, err
	}
	return nil, refusal(reply, r.Repository)
}

// call makes a call to the API about a repository, with a token that may write to it.
func (c *Client) call(ctx context.Context, repo domain.Repository, method, path string, body, into any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := c.withToken(ctx, scope{repo, true}, true, func(token string) (*http.Response, error) { //nolint:bodyclose // decode closes it.
		return c.send(ctx, token, method, "/repos/"+repo.String()+path, body)
	})
	if err != nil {
		return err
	}
	return decode(reply, repo, into)
}

func (c *Client) send(ctx context.Context, bearer, method, path string, body any) (*http.Response, error) {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body) //nolint:errchkjson // Bodies are maps of strings and the like.
	}
	request, err := http.NewRequestWithContext(ctx, method, c.api+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"Authorization": {"Bearer " + bearer}, "Accept": {"application/vnd.github+json"}, "Content-Type": {"application/json"},
		"X-Github-Api-Version": {"2022-11-28"}, "User-Agent": {"sark"},
	}
	return c.http.Do(request)
}

func decode(reply *http.Response, repo domain.Repository, into any) error {
	if reply.StatusCode/100 != 2 {
		return refusal(reply, repo)
	}
	defer func() { _ = reply.Body.Close() }()
	if err := json.NewDecoder(io.LimitReader(reply.Body, maxReplyBytes)).Decode(into); err != nil {
		return errUnreachable.Because(err)
	}
	return nil
}

// refusal closes a reply, and explains it. Only a failed validation is quoted, as its words are about the request.
func refusal(reply *http.Response, repo domain.Repository) error {
	defer func() { _ = reply.Body.Close() }()
	tooMany := reply.StatusCode == http.StatusTooManyRequests || reply.StatusCode == http.StatusForbidden && limited(reply)
	var body struct {
		Message string
		Errors  []struct{ Message, Field, Code string }
	}
	_ = json.NewDecoder(io.LimitReader(reply.Body, maxReplyBytes)).Decode(&body) // git's refusals are plain text.
	cause := fmt.Errorf("GitHub answered %s with %d %s", reply.Request.URL.Path, reply.StatusCode, body.Message)
	switch status := reply.StatusCode; {
	case status >= http.StatusInternalServerError:
		return errUnreachable.Because(cause)
	case tooMany:
		return domain.Errorf(domain.Unavailable, "GitHub is limiting sark's requests. Try again in %d min.", minutesToWait(reply.Header)).Because(cause)
	case status == http.StatusRequestEntityTooLarge:
		return domain.Errorf(domain.Invalid, "That is too large for GitHub. Push fewer commits at a time, or leave out the largest files.").Because(cause)
	case status == http.StatusUnprocessableEntity:
		for _, e := range body.Errors {
			body.Message += ": " + cmp.Or(e.Message, e.Field+" is "+e.Code)
		}
		return domain.Errorf(domain.Invalid, "GitHub refused: %s", domain.Line(body.Message, 500)).Because(cause)
	case status/100 == 3:
		return domain.Errorf(domain.Permanent, "%s has moved. sark's operator must put its new name in the profile.", repo).Because(cause)
	case status == http.StatusUnauthorized:
		return domain.Errorf(domain.Permanent, "GitHub did not let sark in. Its operator must check GITHUB_APP_ID and its key, or GITHUB_TOKEN.").Because(cause)
	case status == http.StatusForbidden, status == http.StatusNotFound:
		return errNoAccess(repo).Because(cause)
	default:
		return domain.Errorf(domain.Permanent, "GitHub refused that with status %d, %s.", status, http.StatusText(status)).Because(cause)
	}
}

// limited tells a 403 for a rate limit from one for access. A secondary limit may show only in the
// message, so it reads the start of the body, and puts that back.
func limited(reply *http.Response) bool {
	start, _ := io.ReadAll(io.LimitReader(reply.Body, 1024))
	reply.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), reply.Body), reply.Body}
	return reply.Header.Get("Retry-After") != "" || reply.Header.Get("X-Ratelimit-Remaining") == "0" || bytes.Contains(start, []byte("rate limit"))
}

func minutesToWait(header http.Header) int64 {
	seconds, _ := strconv.ParseInt(header.Get("Retry-After"), 10, 32)
	if reset, err := strconv.ParseInt(header.Get("X-Ratelimit-Reset"), 10, 64); err == nil && header.Get("X-Ratelimit-Remaining") == "0" {
		seconds = max(seconds, reset-time.Now().Unix())
	}
	return max((seconds+59)/60, 1)
}

func errNoAccess(repo domain.Repository) *domain.Error {
	return domain.Errorf(domain.Permanent,
		"GitHub does not let sark do that in %s. Its operator must check the name, and give the app or token write access to its contents and pull requests.", repo)
}

// Check tries the credentials on a repository for `sark doctor`. It changes nothing there.
func (c *Client) Check(ctx context.Context, repo domain.Repository) domain.Finding {
	f := domain.Finding{Subject: "repository " + repo.String(), OK: true, Detail: "sark may fetch and push"}
	request := GitRequest{Repository: repo, Method: http.MethodGet, Path: "info/refs?service=git-receive-pack", Header: http.Header{}, Body: http.NoBody, Writes: true}
	if c.anonymous() {
		request.Path, request.Writes, f.Detail = "info/refs?service=git-upload-pack", false, "sark may fetch, and has no credentials to push with"
	}
	reply, err := c.Git(ctx, request)
	if err != nil {
		e := domain.Classify(err)
		return domain.Finding{Subject: f.Subject, Detail: fmt.Sprint(e.Cause), Remedy: e.Message}
	}
	_ = reply.Body.Close()
	return f
}
