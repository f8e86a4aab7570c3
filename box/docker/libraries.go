package docker

import (
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"strings"
	"syscall"
)

const libraryDir = "/opt/sark/lib"

// mappedLibrary finds a shared object's path in /proc/self/maps. One that was upgraded since is "deleted".
var mappedLibrary = regexp.MustCompile(`(?m)^\S+ r-xp [^/\n]+(/.*\.so[.\d]*)(?: \(deleted\))?$`)

// libraries returns what this executable needs in order to run in any image: files, by their paths in
// the sandbox, and the words to put before its command. A static executable needs neither, but a plain
// `go install` links to the host's C library, which an image may have in an older version or not at all.
func libraries() (files map[string][]byte, loader []string, err error) {
	files = map[string][]byte{}
	self, err := elf.Open("/proc/self/exe")
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = self.Close() }()
	interpreter := self.Section(".interp")
	if interpreter == nil {
		return files, nil, nil
	}
	name, err := io.ReadAll(interpreter.Open())
	if err != nil {
		return nil, nil, err
	}
	loaderPath := strings.TrimRight(string(name), "\x00")
	hostPaths := map[string]string{path.Base(loaderPath): loaderPath}

	mapped, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return nil, nil, err
	}
	for _, match := range mappedLibrary.FindAllStringSubmatch(string(mapped), -1) {
		hostPaths[soname(match[1])] = match[1]
	}
	for name, hostPath := range hostPaths {
		if files[path.Join(libraryDir, name)], err = os.ReadFile(hostPath); err != nil {
			return nil, nil, fmt.Errorf("copying sark's C library: %w", err)
		}
	}
	return files, []string{path.Join(libraryDir, path.Base(loaderPath)), "--library-path", libraryDir}, nil
}

// soname is the name by which programs ask for a library, which need not be its file's.
func soname(file string) string {
	if library, err := elf.Open(file); err == nil {
		defer func() { _ = library.Close() }()
		if names, _ := library.DynString(elf.DT_SONAME); len(names) > 0 {
			return path.Base(names[0])
		}
	}
	return path.Base(file)
}

// writeProgram holds off forks meanwhile: a child that had the file open would make it too busy to run.
func writeProgram(file string, content []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(file, content, 0o600)
}
