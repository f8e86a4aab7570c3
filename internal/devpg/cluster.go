package devpg

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const (
	dataName     = "data"
	draftName    = "data.new"
	passwordName = "password"
	superuser    = "sark"
)

// initialize makes the cluster under another name and then renames it, so that an interrupted initdb
// leaves nothing that looks like data.
func (s *Server) initialize(ctx context.Context) error {
	data, draft := filepath.Join(s.dir, dataName), filepath.Join(s.dir, draftName)
	if err := os.Remove(data); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has files but no PG_VERSION: restore it, or move it away to start afresh", data)
	}
	folder, err := s.claimFolder(ctx)
	if err != nil {
		return err
	}
	defer folder.Close()

	password, verifierPath := rand.Text(), filepath.Join(s.dir, "verifier")
	defer os.Remove(verifierPath)
	if err := errors.Join(
		os.RemoveAll(draft),
		os.Mkdir(draft, 0o700),
		writeDurably(filepath.Join(s.dir, passwordName), password),
		os.WriteFile(verifierPath, []byte(verifier(password)), 0o600),
		s.handOver(draft),
		s.handOver(verifierPath),
	); err != nil {
		return fmt.Errorf("prepare the database's folder: %w", err)
	}
	args := []string{
		"--pgdata", s.childPath(draftName), "--pwfile", s.childPath("verifier"),
		"--username", superuser, "--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C",
	}
	if s.opts.Disposable {
		args = append(args, "--no-sync")
	}
	proc, err := s.spawn(folder, "initdb", args...)
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		proc.stop()
		return ctx.Err()
	case <-proc.exited:
	}
	if proc.err != nil {
		return s.failure("initdb", proc.err)
	}
	if err := os.Rename(draft, data); err != nil {
		return err
	}
	return folder.Sync()
}

// verifier returns what Postgres stores for a SCRAM password (RFC 5802). The password is random, so
// stretching it would only slow each connection down: there is one iteration.
func verifier(password string) string {
	mac := func(key []byte, text string) []byte {
		h := hmac.New(sha256.New, key)
		h.Write([]byte(text))
		return h.Sum(nil)
	}
	salt := rand.Text()
	salted := mac([]byte(password), salt+"\x00\x00\x00\x01")
	stored := sha256.Sum256(mac(salted, "Client Key"))
	b64 := base64.StdEncoding.EncodeToString
	return "SCRAM-SHA-256$1:" + b64([]byte(salt)) + "$" + b64(stored[:]) + ":" + b64(mac(salted, "Server Key"))
}

func writeDurably(path, content string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	return errors.Join(err, f.Sync(), f.Close())
}

func readPassword(dir string) (string, error) {
	password, err := os.ReadFile(filepath.Join(dir, passwordName))
	if err != nil {
		return "", fmt.Errorf("read the database's password: %w", err)
	}
	return strings.TrimSpace(string(password)), nil
}

// chooseAccount picks whom Postgres runs as, since it refuses root: the data's owner, or else a system
// account. It lets that account pass through dir.
func chooseAccount(dir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	if err := os.Chmod(dir, 0o711); err != nil {
		return nil, err
	}
	data := filepath.Join(dir, dataName)
	info, statErr := os.Stat(data)
	if statErr == nil {
		if stat := info.Sys().(*syscall.Stat_t); stat.Uid != 0 {
			return &syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}, nil
		}
	}
	u, err := user.Lookup("postgres")
	if err != nil {
		u, err = user.Lookup("nobody")
	}
	if err != nil {
		return nil, fmt.Errorf("there is no account named postgres or nobody, and Postgres will not run as root: %w", err)
	}
	uid, _ := strconv.Atoi(u.Uid) // decimal on every Unix
	gid, _ := strconv.Atoi(u.Gid)
	if statErr == nil {
		// A copy made by root belongs to root.
		err = filepath.WalkDir(data, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || path == data {
				return err
			}
			return os.Lchown(path, uid, gid)
		})
		if err == nil {
			err = os.Chown(data, uid, gid) // last, as it marks the rest as done
		}
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, err
}

func (s *Server) handOver(path string) error {
	if s.account == nil {
		return nil
	}
	return os.Chown(path, int(s.account.Uid), int(s.account.Gid))
}
