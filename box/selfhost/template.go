package selfhost

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/sark/sark/domain"
	"github.com/sark/sark/internal/clock"
)

const (
	templatesDir = "templates"
	statusFile   = "status.json"
	// firstRebuild is the wait after a failed build. It doubles, up to the profile's own interval.
	firstRebuild = time.Minute
)

// A template is the disk that a profile's new boxes copy. Each build is a version, in a folder that
// nothing writes to once it is in place.
type template struct {
	b       *Backend
	profile domain.Profile
	// site is where its repositories come from.
	site string

	// copying is held for reading while a version is copied, so that none is removed under a copy.
	copying sync.RWMutex

	mu     sync.Mutex
	status templateStatus
	// pending is true until this process has tried to build the profile as it now stands, if it must.
	pending bool
	// spare is a ready copy of the version, or "". stocking is true while one is being made.
	spare    string
	stocking bool
}

// templateStatus names the last good version, and says how the last build went. Its tags are a storage format.
type templateStatus struct {
	Version string    `json:"version,omitempty"`
	BuiltAt time.Time `json:"builtAt,omitzero"`
	// Contents stands for the version's repositories and image, and Script for its set-up script.
	Contents string `json:"contents,omitempty"`
	Script   string `json:"script,omitempty"`
	Problem  string `json:"problem,omitempty"`
}

func contentsOf(site string, p domain.Profile) string {
	if len(p.Repositories) == 0 {
		site = ""
	}
	return domain.Digest(fmt.Sprint(site, p.Repositories, p.Image))
}

// readStatus forgets a version that is gone, or that holds other repositories than the profile now grants.
func readStatus(dataDir, site string, p domain.Profile) (status templateStatus) {
	dir := filepath.Join(dataDir, templatesDir, p.Name)
	content, _ := os.ReadFile(filepath.Join(dir, statusFile)) //nolint:gosec // The operator chose the folder.
	_ = json.Unmarshal(content, &status)                      // Without it, the template is built again.
	if _, err := os.Stat(filepath.Join(dir, status.Version, diskDir)); err != nil || status.Contents != contentsOf(site, p) {
		status = templateStatus{Problem: status.Problem}
	}
	return status
}

// keepTemplates starts the builds, and removes the templates that no profile needs.
func (b *Backend) keepTemplates() {
	for name, p := range b.config.Profiles.ByName {
		if p.Built() {
			t := &template{b: b, profile: p, site: b.checkout(p, "").Site}
			t.status = readStatus(b.config.DataDir, t.site, p)
			t.pending = t.status.Version == "" || t.status.Script != domain.Digest(p.Setup)
			b.templates[name] = t
		}
	}
	b.background.Go(func() {
		b.removeAllBut(b.path(templatesDir), func(name string) bool { return b.templates[name] != nil })
	})
	for _, t := range b.templates {
		b.background.Go(t.keep)
	}
}

// removeAllBut moves each folder away first, so that none is ever seen half removed.
func (b *Backend) removeAllBut(dir string, keep func(name string) bool) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if away := b.path("scratch", rand.Text()); entry.IsDir() && !keep(entry.Name()) && os.Rename(filepath.Join(dir, entry.Name()), away) == nil {
			b.discard(away)
		}
	}
}

func (t *template) path(name string) string { return t.b.path(templatesDir, t.profile.Name, name) }

// keep builds the template whenever it is due. It alone changes status, so it reads that without the lock.
func (t *template) keep() {
	wait := time.Until(t.status.BuiltAt.Add(t.profile.Refresh))
	if t.pending || t.status.Problem != "" {
		wait = 0
	}
	for retry := firstRebuild; ; {
		t.tidy()
		t.restock()
		if !clock.Sleep(t.b.ctx, wait) {
			return
		}
		if t.rebuild() {
			wait, retry = t.profile.Refresh, firstRebuild
		} else {
			wait = min(retry, t.profile.Refresh)
			retry = 2 * wait
		}
	}
}

// rebuild makes a new version, and reports whether it did. If not, the last good one stays.
func (t *template) rebuild() bool {
	log, began := t.b.config.Logger.With("profile", t.profile.Name), time.Now()
	log.Info("building a template")
	status := templateStatus{
		Version: began.UTC().Format("20060102-150405-") + rand.Text()[:4], Contents: contentsOf(t.site, t.profile), Script: domain.Digest(t.profile.Setup),
	}
	err := os.MkdirAll(t.path(""), 0o700)
	if err == nil {
		err = t.b.buildTemplate(t.profile, t.path(status.Version))
	}
	var spare string
	if t.b.ctx.Err() != nil {
		return false
	} else if err != nil {
		status = t.status
		status.Problem = err.Error()
		log.Error("could not build a template", "error", err, "lastGood", status.Version)
	} else {
		spare, _ = t.copy(t.b.ctx, status.Version) // Without it, the next box copies for itself.
		status.BuiltAt = time.Now()
		log.Info("built a template", "version", status.Version, "seconds", time.Since(began).Seconds())
	}
	content, _ := json.Marshal(status)
	if err := saveFile(t.path(statusFile), bytes.NewReader(content), 0o600, true); err != nil {
		log.Error("could not save a template's status", "error", err)
	}
	t.mu.Lock()
	if t.status, t.pending = status, false; err == nil {
		t.spare, spare = spare, t.spare
	}
	t.mu.Unlock()
	if spare != "" {
		t.b.discard(spare)
	}
	return err == nil
}

// tidy removes the older versions, once the copies that may be reading them are done.
func (t *template) tidy() {
	t.copying.Lock()
	t.copying.Unlock() //nolint:staticcheck // It only waits: later copies read the new version.
	t.b.removeAllBut(t.path(""), func(name string) bool { return name == t.status.Version })
}

func (t *template) copy(ctx context.Context, version string) (string, error) {
	if err := t.b.checkSpace(); err != nil {
		return "", err
	}
	return t.b.newSandbox(version, t.path(version)).copy(ctx)
}

// draft returns a new box's folder, in scratch.
func (t *template) draft(ctx context.Context) (string, error) {
	t.copying.RLock()
	defer t.copying.RUnlock()
	t.mu.Lock()
	version, pending, spare := t.status.Version, t.pending, ""
	if !pending {
		spare, t.spare = t.spare, ""
	}
	t.mu.Unlock()
	switch {
	case pending:
		return "", domain.Errorf(domain.Unavailable, "sark is preparing the profile %s, which takes as long as its set-up.", t.profile.Name).After(2 * time.Second)
	case version == "":
		return "", domain.Errorf(domain.Permanent,
			"sark could not prepare a sandbox for the profile %s, and keeps trying. Its operator can see why with `sark doctor`.", t.profile.Name)
	case spare != "":
		return spare, nil
	}
	return t.copy(ctx, version)
}

// restock copies the template ahead of need, so that the next box starts at once whatever its size.
func (t *template) restock() {
	t.copying.RLock()
	defer t.copying.RUnlock()
	t.mu.Lock()
	version := t.status.Version
	if version == "" || t.pending || t.spare != "" || t.stocking {
		t.mu.Unlock()
		return
	}
	t.stocking = true
	t.mu.Unlock()

	spare, _ := t.copy(t.b.ctx, version)
	t.mu.Lock()
	if t.stocking = false; t.status.Version == version {
		t.spare, spare = spare, ""
	}
	t.mu.Unlock()
	if spare != "" {
		t.b.discard(spare)
	}
}

// CheckTemplate says how a profile's built template stands. It only reads, so it is safe beside the service.
func CheckTemplate(dataDir, site string, p domain.Profile) domain.Finding {
	status := readStatus(dataDir, site, p)
	f := domain.Finding{Subject: "template of " + p.Name, OK: status.Problem == "", Detail: "not built yet; sark builds it while it runs"}
	if status.Version != "" {
		f.Detail = "built at " + status.BuiltAt.UTC().Format(time.RFC3339)
	}
	if !f.OK {
		if f.Detail = "the last build failed, so threads get the one " + f.Detail; status.Version == "" {
			f.Detail = "the build failed, so no thread can start"
		}
		problem := []rune(status.Problem)
		if len(problem) > 850 { // A finding is one line, and a script's last words say the most.
			problem = slices.Concat(problem[:250], []rune(" … "), problem[len(problem)-600:])
		}
		f.Detail += ": " + string(problem)
		f.Remedy = "Correct the profile's repositories, setup or egress. sark tries again by itself, and at once when it restarts."
	}
	return f
}
