package bwrap

import (
	"cmp"
	"debug/elf"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/sark/sark/box/agent"
	"github.com/sark/sark/domain"
)

// programDir is where a sandbox sees program.root.
const programDir = "/opt/sark/agent"

// A program is an agent's native executable on the host.
type program struct {
	// root is all that the sandbox is shown: the executable, or a folder that holds it at entry.
	root, entry string
}

// findProgram looks through links and npm's launchers, which would need Node and more of the host's files.
func findProgram(provider agent.Provider, path string) (program, error) {
	path, err := exec.LookPath(cmp.Or(path, provider.Program))
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return program{}, domain.Errorf(domain.Permanent, "The program %s is not on sark's PATH. Its operator must install it: npm install -g %s",
			provider.Program, provider.Package).Because(err)
	}
	for _, candidate := range append([]string{path}, platformBuilds(provider, path)...) {
		if candidate, err := filepath.EvalSymlinks(candidate); err == nil && isNative(candidate) {
			if info, err := os.Stat(candidate); err == nil && os.Geteuid() == 0 && info.Mode()&0o005 != 0o005 {
				return program{}, domain.Errorf(domain.Permanent,
					"Sandboxes do not run as root, and may not run %s. sark's operator must open its package to all: chmod -R a+rX", provider.Program).
					Because(&fs.PathError{Op: "exec", Path: candidate, Err: fs.ErrPermission})
			}
			// Codex finds its tools by their place in its package.
			root := filepath.Dir(filepath.Dir(candidate))
			if _, err := os.Stat(filepath.Join(root, "codex-package.json")); err == nil {
				return program{root: root, entry: candidate[len(root):]}, nil
			}
			return program{root: candidate}, nil
		}
	}
	return program{}, domain.Errorf(domain.Permanent,
		"The %s on sark's PATH is a script that a sandbox cannot run. Its operator must put the program itself first on PATH, or install it: npm install -g %s",
		provider.Program, provider.Package)
}

// platformBuilds lists the executables of this platform's npm package, wherever Node would look for it.
func platformBuilds(provider agent.Provider, launcher string) (paths []string) {
	arch := runtime.GOARCH
	if arch == "amd64" {
		arch = "x64"
	}
	for dir := filepath.Dir(launcher); dir != "/"; dir = filepath.Dir(dir) {
		pkg := filepath.Join(dir, "node_modules", provider.Package+"-linux-"+arch)
		paths = append(paths, filepath.Join(pkg, provider.Program))
		targets, _ := os.ReadDir(filepath.Join(pkg, "vendor"))
		for _, target := range targets {
			paths = append(paths, filepath.Join(pkg, "vendor", target.Name(), "bin", provider.Program))
		}
	}
	return paths
}

func isNative(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	magic := make([]byte, len(elf.ELFMAG))
	_, _ = file.Read(magic)
	return string(magic) == elf.ELFMAG
}
