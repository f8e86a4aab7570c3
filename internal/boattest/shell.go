package boattest

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	home         = "/home/user"
	maxFileBytes = 5 << 20
)

func (x *Box) tmp() string { return x.Home + ".tmp" }

// local maps a path in the sandbox to this machine, or returns "" for one that Boat refuses.
func (x *Box) local(name string) string {
	if !path.IsAbs(name) {
		name = home + "/" + name
	}
	for inside, folder := range map[string]string{home + "/": x.Home, "/tmp/": x.tmp()} {
		if rest, ok := strings.CutPrefix(path.Clean(name)+"/", inside); ok {
			return filepath.Join(folder, rest)
		}
	}
	return ""
}

// hold keeps a call waiting while its box boots, and refuses it with down if the box is not up by then.
func (s *Server) hold(c Call, down string) (reply, bool) {
	if c.Box.phase == booting {
		moved, limit := c.Box.moved, cmp.Or(s.options.HoldLimit, time.Minute)
		s.unlocked(func() {
			select {
			case <-moved:
			case <-time.After(limit):
			case <-c.Context().Done():
			case <-s.ctx.Done():
			}
		})
	}
	switch c.Box.phase {
	case up:
		return reply{}, false
	case booting:
		return refuse(http.StatusConflict, "boat_starting"), true
	default:
		return refuse(http.StatusConflict, down), true
	}
}

// readFile answers 404 for a missing file and 502 for a folder. Neither is on record.
func (s *Server) readFile(c Call) reply {
	if refusal, refused := s.hold(c, "machine_not_running"); refused {
		return refusal
	}
	name := c.Box.local(c.URL.Query().Get("path"))
	info, err := os.Stat(name)
	switch {
	case name == "":
		return refuse(http.StatusBadRequest, "invalid_path")
	case errors.Is(err, fs.ErrNotExist):
		return refuse(http.StatusNotFound, "not_found")
	case err != nil || !info.Mode().IsRegular():
		return refuse(http.StatusBadGateway, "sandbox_direct_failed")
	case info.Size() > maxFileBytes:
		return refuse(http.StatusRequestEntityTooLarge, "file_too_large")
	}
	raw, _ := os.ReadFile(name)
	file := object{"success": true, "size": len(raw), "encoding": "utf8", "content": string(raw)}
	if c.URL.Query().Get("encoding") == "base64" {
		file["encoding"], file["content"] = "base64", raw
	}
	return succeed(http.StatusOK, "file.read", file)
}

func (s *Server) writeFile(c Call) reply {
	if refusal, refused := s.hold(c, "machine_not_running"); refused {
		return refusal
	}
	var body struct{ Path, Content, Encoding string }
	c.decode(&body)
	name, content := c.Box.local(body.Path), []byte(body.Content)
	if body.Encoding == "base64" {
		content, _ = base64.StdEncoding.DecodeString(body.Content)
	}
	switch {
	case name == "":
		return refuse(http.StatusBadRequest, "invalid_path")
	case len(content) > maxFileBytes:
		return refuse(http.StatusRequestEntityTooLarge, "file_too_large")
	case os.MkdirAll(filepath.Dir(name), 0o700) != nil || os.WriteFile(name, content, 0o600) != nil:
		return refuse(http.StatusBadGateway, "sandbox_direct_failed")
	}
	return succeed(http.StatusOK, "file.written", object{"success": true, "path": body.Path, "size": len(content)})
}

func (s *Server) command(c Call) (answer reply) {
	if refusal, refused := s.hold(c, "sandbox_not_ready"); refused {
		return refusal
	}
	var body struct {
		Command        string
		TimeoutSeconds int
	}
	c.decode(&body)
	c.Box.commands = append(c.Box.commands, body.Command)
	s.unlocked(func() {
		ctx, cancel := context.WithTimeout(s.ctx, time.Duration(cmp.Or(body.TimeoutSeconds, 30))*time.Second)
		defer cancel()
		stdout, stderr, err := c.Box.bash(ctx, body.Command)
		exitCode := 0
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			exitCode = exit.ExitCode()
		}
		answer = succeed(http.StatusOK, "command.finished", object{
			"success": err == nil, "exitCode": exitCode, "stdout": stdout, "stderr": stderr, "timedOut": ctx.Err() != nil,
		})
	})
	return answer
}

// bash runs a command on this machine, with the sandbox's two folders mapped in its text. It is no
// sandbox: tests give it only their own commands.
func (x *Box) bash(ctx context.Context, command string) (stdout, stderr string, err error) {
	if err := os.MkdirAll(x.tmp(), 0o700); err != nil {
		return "", "", err
	}
	var out, errs strings.Builder
	cmd := exec.CommandContext(ctx, "bash", "-c", strings.NewReplacer(home, x.Home, "/tmp/", x.tmp()+"/").Replace(command))
	cmd.Dir, cmd.Stdout, cmd.Stderr = x.Home, &out, &errs
	cmd.Env = []string{"HOME=" + x.Home, "PATH=/usr/bin:/bin"}
	for name, value := range x.Env() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err = cmd.Run()
	return strings.ReplaceAll(out.String(), x.Home, home), errs.String(), err
}
