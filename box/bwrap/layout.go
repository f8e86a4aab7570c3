package bwrap

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/box/selfhost"
)

const sandboxPath = "/opt/sark/bin:" + agent.HomeDir + "/.local/bin:/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

// sharedEtc is what programs need from the host's /etc. The rest of it may hold secrets.
var sharedEtc = []string{
	"alternatives", "ca-certificates", "crypto-policies", "fonts", "java*", "ld.so.*", "localtime", "mime.types",
	"os-release", "pki/ca-trust", "pki/tls/cert.pem", "pki/tls/certs", "protocols", "services", "ssl/cert.pem",
	"ssl/certs", "ssl/openssl.cnf", "terminfo",
}

// etcFiles stand in for the host's own. They follow the info file among bubblewrap's descriptors.
var etcFiles = []struct{ path, content string }{
	{"/etc/passwd", "agent:x:1000:1000:agent:" + agent.HomeDir + ":/bin/bash\nnobody:x:65534:65534::/:/bin/false\n"},
	{"/etc/group", "agent:x:1000:\nnogroup:x:65534:\n"},
	{"/etc/hosts", "127.0.0.1 localhost sandbox\n::1 localhost\n"},
}

const infoFD = 3

// A layout is a sandbox's file system: what comes from the system, and then the box's own mounts.
type layout struct {
	system []string
	mounts []selfhost.Mount
}

func (e Engine) layOut(launch selfhost.Launch) (layout, error) {
	l := layout{mounts: slices.Clone(launch.Mounts), system: []string{"--proc", "/proc", "--dev", "/dev", "--symlink", "/tmp", "/var/tmp"}}
	var shared []string
	for _, dir := range []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"} {
		if target, err := os.Readlink(dir); err == nil {
			l.system = append(l.system, "--symlink", target, dir)
		} else {
			l.system, shared = append(l.system, "--ro-bind-try", dir, dir), append(shared, dir+"/")
		}
	}
	// Settings, a home or sark's data can live under /usr too.
	home, _ := os.UserHomeDir()
	for _, dir := range []string{launch.DataDir, home, "/home", "/usr/etc", "/usr/local/etc", "/usr/local/var"} {
		dir, err := filepath.EvalSymlinks(dir)
		if err == nil && slices.ContainsFunc(shared, func(top string) bool { return strings.HasPrefix(dir, top) }) {
			l.system = append(l.system, "--tmpfs", dir)
		}
	}
	for _, pattern := range sharedEtc {
		paths, _ := filepath.Glob("/etc/" + pattern)
		for _, path := range paths {
			l.system = append(l.system, "--ro-bind-try", path, path)
		}
	}
	for i, file := range etcFiles {
		l.system = append(l.system, "--perms", "0644", "--file", strconv.Itoa(infoFD+1+i), file.path)
	}

	if launch.Agent.Program != "" {
		program, err := findProgram(launch.Agent, e.Program)
		if err != nil {
			return layout{}, err
		}
		l.mounts = append(l.mounts, selfhost.Mount{Host: program.root, Path: programDir, ReadOnly: true})
		l.system = append(l.system, "--symlink", filepath.Join(programDir, program.entry), "/opt/sark/bin/"+launch.Agent.Program)
	}
	return l, nil
}

// args is bubblewrap's command line. It has no --die-with-parent, since a sandbox outlives the service.
func (l layout) args() []string {
	args := []string{
		"bwrap", "--unshare-all", "--unshare-user", "--disable-userns", "--uid", "1000", "--gid", "1000",
		"--cap-drop", "ALL", "--hostname", "sandbox", "--new-session", "--as-pid-1", "--info-fd", strconv.Itoa(infoFD),
	}
	args = append(args, l.system...)
	for _, mount := range l.mounts {
		option := "--bind"
		if mount.ReadOnly {
			option = "--ro-bind"
		}
		args = append(args, option, mount.Host, mount.Path)
	}
	return append(args, "--remount-ro", "/", "--chdir", agent.WorkDir, agent.RunnerPath, agent.Subcommand)
}
