package githubtest

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"
)

const (
	// AppID is the client id of an app that is installed on every repository.
	AppID = "Iv23liTestApp"
	// Token is a personal access token that may do anything.
	Token = "github_pat_dummy_for_tests_4c1d9b"
	// TokenPrefix begins each of the app's tokens.
	TokenPrefix = "ghs_dummy"
)

var (
	everything = map[string]string{"contents": "write", "pull_requests": "write", "workflows": "write"}
	appKey     = sync.OnceValue(func() *rsa.PrivateKey {
		key, _ := rsa.GenerateKey(rand.Reader, 2048)
		return key
	})
)

// A grant is what a token may do. With no Repositories, it may in all.
type grant struct {
	Repositories []string          `json:"repositories"`
	Permissions  map[string]string `json:"permissions"`
	expired      bool
	// unknownFor is how many more requests find that it has not reached their server.
	unknownFor int
}

func (g *grant) sees(repo string) bool {
	return len(g.Repositories) == 0 || slices.Contains(g.Repositories, filepath.Base(repo))
}

func (s *Server) grantOf(token string) *grant {
	if token == Token {
		return &grant{Permissions: everything}
	}
	g := s.tokens[token]
	if g == nil || g.expired {
		return nil
	}
	if g.unknownFor > 0 {
		g.unknownFor--
		return nil
	}
	return g
}

// DelayTokens has each of the app's later tokens refused at first, as before it has reached every server.
func (s *Server) DelayTokens(refusals int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokenDelay = refusals
}

// AppSettings are those with which sark acts as the app.
func (s *Server) AppSettings() map[string]string {
	s.tb.Helper()
	file := filepath.Join(s.tb.TempDir(), "app.pem")
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())})
	require.NoError(s.tb, os.WriteFile(file, key, 0o600))
	return map[string]string{"GITHUB_URL": s.URL, "GITHUB_APP_ID": AppID, "GITHUB_APP_KEY_FILE": file}
}

// ExpireTokens ends the app's tokens before their stated time.
func (s *Server) ExpireTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.tokens {
		g.expired = true
	}
}

// Scopes describes each token that the app was given, such as "shop: contents=read", sorted and without repeats.
func (s *Server) Scopes() (scopes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range s.tokens {
		scope := []string{strings.Join(g.Repositories, " ") + ":"}
		for _, name := range slices.Sorted(maps.Keys(g.Permissions)) {
			scope = append(scope, name+"="+g.Permissions[name])
		}
		scopes = append(scopes, strings.Join(scope, " "))
	}
	slices.Sort(scopes)
	return slices.Compact(scopes)
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func isApp(r *http.Request) bool {
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(bearer(r), &claims, func(*jwt.Token) (any, error) { return &appKey().PublicKey, nil },
		jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(AppID), jwt.WithExpirationRequired(), jwt.WithIssuedAt())
	return err == nil && claims.IssuedAt != nil && time.Until(claims.ExpiresAt.Time) <= 10*time.Minute
}

func (s *Server) installation(r *http.Request) (int, any) {
	if !isApp(r) {
		return problem(http.StatusUnauthorized, "A JSON web token could not be decoded")
	} else if !s.exists(repoOf(r)) {
		return problem(http.StatusNotFound, "Not Found")
	}
	return http.StatusOK, object{"id": 4711}
}

func (s *Server) mint(r *http.Request) (int, any) {
	if !isApp(r) {
		return problem(http.StatusUnauthorized, "A JSON web token could not be decoded")
	}
	g := &grant{unknownFor: s.tokenDelay}
	_ = json.NewDecoder(r.Body).Decode(g)
	if strings.Contains(strings.Join(g.Repositories, ""), "/") {
		return problem(http.StatusUnprocessableEntity, "There is at least one repository that does not exist or is not accessible to the parent installation.")
	}
	if g.Permissions == nil {
		g.Permissions = everything
	}
	token := TokenPrefix + rand.Text()
	s.tokens[token] = g
	return http.StatusCreated, object{"token": token, "expires_at": time.Now().Add(time.Hour).UTC().Format(time.RFC3339)}
}
