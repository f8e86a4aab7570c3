package devpg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// oldestMajor is the oldest Postgres that sark's SQL runs on.
const oldestMajor = 15

var versionOutput = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// Programs returns the folder of the programs that Start would run on dir. It changes nothing.
func Programs(ctx context.Context, dir string) (string, error) {
	major, err := dataMajor(dir)
	if err != nil {
		return "", err
	}
	return findPrograms(ctx, candidates(), major)
}

// dataMajor returns the version of Postgres that wrote the cluster in dir, or "" if there is none.
func dataMajor(dir string) (string, error) {
	version, err := os.ReadFile(filepath.Join(dir, dataName, "PG_VERSION"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("read the database's version: %w", err)
	}
	return strings.TrimSpace(string(version)), nil
}

// candidates lists the folders that may hold Postgres's server programs, which packages keep off PATH.
func candidates() []string {
	var dirs []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) {
			dirs = append(dirs, dir)
		}
	}
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin",         // Debian, Ubuntu
		"/usr/pgsql-*/bin",                  // Fedora and RHEL, from postgresql.org
		"/usr/lib64/pgsql/postgresql-*/bin", // Fedora's own, for an upgrade
		"/usr/libexec/postgresql*",          // Alpine
		"/opt/homebrew/opt/postgresql*/bin",
		"/usr/local/opt/postgresql*/bin",
		"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	} {
		matches, _ := filepath.Glob(pattern) // the patterns are well formed
		dirs = append(dirs, matches...)
	}
	return dirs
}

// findPrograms returns the one of dirs with the programs for the major version want, or with the newest
// if want is empty.
func findPrograms(ctx context.Context, dirs []string, want string) (string, error) {
	best, bestMajor := "", oldestMajor-1
	for _, dir := range dirs {
		if _, err := os.Stat(filepath.Join(dir, "initdb")); err != nil {
			continue
		}
		out, _ := exec.CommandContext(ctx, filepath.Join(dir, "postgres"), "--version").Output()
		match := versionOutput.FindSubmatch(out)
		if match == nil {
			continue
		}
		if string(match[1]) == want {
			return dir, nil
		}
		if major, _ := strconv.Atoi(string(match[1])); major > bestMajor {
			best, bestMajor = dir, major
		}
	}
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case want != "":
		return "", fmt.Errorf("sark's data was written by Postgres %[1]s, which is not installed: install it "+
			"(apt install postgresql-%[1]s, dnf install postgresql%[1]s-server, or brew install postgresql@%[1]s); "+
			"the data has not been touched", want)
	case best == "":
		return "", fmt.Errorf("found no Postgres server of version %d or later: install one (apt install postgresql, "+
			"dnf install postgresql-server, or brew install postgresql@17), or give `sark serve` a DATABASE_URL", oldestMajor)
	}
	return best, nil
}
