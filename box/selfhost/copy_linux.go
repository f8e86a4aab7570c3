package selfhost

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sark/sark/domain"
)

// maxCopyDepth bounds the descriptors that a copy holds open.
const maxCopyDepth = 500

var errTooDeep = domain.Errorf(domain.Permanent, "The box cannot be copied: its folders are nested more than %d deep.", maxCopyDepth)

// A copier copies a stopped box's files with their modes, times, links and holes. It works by
// descriptors, never follows a link, and leaves out sockets.
type copier struct {
	ctx      context.Context
	fail     context.CancelCauseFunc
	uid, gid int
	chown    bool
	// spare holds a token for each extra goroutine. They outnumber the cores, as many only wait for subfolders.
	spare chan struct{}

	// linking is held while a file with several names is copied. linked has the first copy of each.
	linking sync.Mutex
	linked  map[uint64]string
}

// A level is a folder of the source and its copy.
type level struct {
	from, to int
	toPath   string
	depth    int
}

// copyTree copies the folder from, if it exists, to a new one of the same name.
func copyTree(ctx context.Context, from, to string, uid, gid int) error {
	if _, err := os.Lstat(from); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	c := &copier{
		uid: uid, gid: gid, chown: uid != os.Geteuid() || gid != os.Getegid(),
		spare: make(chan struct{}, min(4*runtime.GOMAXPROCS(0), 32)), linked: map[uint64]string{},
	}
	c.ctx, c.fail = context.WithCancelCause(ctx)
	defer c.fail(nil)
	return within(unix.AT_FDCWD, filepath.Dir(from), unix.O_DIRECTORY, func(fromParent int) error {
		return within(unix.AT_FDCWD, filepath.Dir(to), unix.O_DIRECTORY, func(toParent int) error {
			err := c.entry(level{from: fromParent, to: toParent, toPath: filepath.Dir(to)}, filepath.Base(from))
			return cmp.Or(err, context.Cause(c.ctx))
		})
	})
}

// syncDisk writes out the file system that holds dir. A sync for each file would take far longer.
func syncDisk(dir string) error { return within(unix.AT_FDCWD, dir, unix.O_DIRECTORY, unix.Syncfs) }

// within calls do with a descriptor for name, which is not a link.
func within(dir int, name string, flags int, do func(fd int) error) error {
	fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(do(fd), unix.Close(fd))
}

func (c *copier) entry(at level, name string) error {
	var stat unix.Stat_t
	if err := unix.Fstatat(at.from, name, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	var err error
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		err = readable(at.from, name, &stat, 0o500, func() error { return c.folder(at, name, &stat) })
	case unix.S_IFREG:
		err = c.file(at, name, &stat)
	case unix.S_IFLNK:
		err = c.symlink(at, name)
	case unix.S_IFIFO:
		err = cmp.Or(unix.Mkfifoat(at.to, name, 0o600), c.own(at, name), unix.Fchmodat(at.to, name, stat.Mode&0o777, 0))
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return unix.UtimesNanoAt(at.to, name, []unix.Timespec{stat.Atim, stat.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
}

// readable lends the owner the permissions in need while it calls do. Root does without.
func readable(dir int, name string, stat *unix.Stat_t, need uint32, do func() error) error {
	if stat.Mode&need == need || os.Geteuid() == 0 {
		return do()
	}
	if err := unix.Fchmodat(dir, name, stat.Mode&0o7777|need, 0); err != nil {
		return err
	}
	return cmp.Or(do(), unix.Fchmodat(dir, name, stat.Mode&0o7777, 0))
}

func (c *copier) own(at level, name string) error {
	if !c.chown {
		return nil
	}
	return unix.Fchownat(at.to, name, c.uid, c.gid, unix.AT_SYMLINK_NOFOLLOW)
}

// finish gives an open copy its owner and then its mode, as a change of owner clears some of that.
func (c *copier) finish(fd int, stat *unix.Stat_t) error {
	if c.chown {
		if err := unix.Fchown(fd, c.uid, c.gid); err != nil {
			return err
		}
	}
	return unix.Fchmod(fd, stat.Mode&0o7777)
}

func (c *copier) folder(at level, name string, stat *unix.Stat_t) error {
	if at.depth > maxCopyDepth {
		return errTooDeep
	}
	if err := unix.Mkdirat(at.to, name, 0o700); err != nil {
		return err
	}
	return within(at.from, name, unix.O_DIRECTORY, func(from int) error {
		return within(at.to, name, unix.O_DIRECTORY, func(to int) error {
			return cmp.Or(c.contents(level{from: from, to: to, toPath: at.toPath + "/" + name, depth: at.depth + 1}), c.finish(to, stat))
		})
	})
}

// contents hands a subfolder to another goroutine when one is free. Files in one folder would only
// wait for each other's lock on it.
func (c *copier) contents(at level) error {
	fd, err := unix.FcntlInt(uintptr(at.from), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), at.toPath)
	entries, err := dir.ReadDir(-1)
	if err = cmp.Or(err, dir.Close()); err != nil {
		return err
	}
	var others sync.WaitGroup
	defer others.Wait()
	for _, entry := range entries {
		if c.ctx.Err() != nil {
			break
		}
		work := func() {
			if err := c.entry(at, entry.Name()); err != nil {
				c.fail(err)
			}
		}
		if entry.IsDir() && c.reserve() {
			others.Go(func() { work(); <-c.spare })
		} else {
			work()
		}
	}
	return nil
}

func (c *copier) reserve() bool {
	select {
	case c.spare <- struct{}{}:
		return true
	default:
		return false
	}
}

func (c *copier) symlink(at level, name string) error {
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(at.from, name, target)
	if err != nil {
		return err
	}
	return cmp.Or(unix.Symlinkat(string(target[:n]), at.to, name), c.own(at, name))
}

func (c *copier) file(at level, name string, stat *unix.Stat_t) error {
	if stat.Nlink > 1 {
		c.linking.Lock()
		defer c.linking.Unlock()
		// If the first copy is out of reach, this name gets a copy of its own.
		if first, ok := c.linked[stat.Ino]; ok && unix.Linkat(unix.AT_FDCWD, first, at.to, name, 0) == nil {
			return nil
		}
		c.linked[stat.Ino] = at.toPath + "/" + name
		// Another of its names may have had a borrowed mode when this one was looked at.
		if err := unix.Fstatat(at.from, name, stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return err
		}
	}
	return readable(at.from, name, stat, 0o400, func() error {
		return within(at.from, name, unix.O_RDONLY, func(from int) error {
			return within(at.to, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, func(to int) error {
				return cmp.Or(copyContent(from, to, stat), c.finish(to, stat))
			})
		})
	})
}

func copyContent(from, to int, stat *unix.Stat_t) error {
	if stat.Blocks*512 >= stat.Size {
		return copyRange(from, to, 0, stat.Size)
	}
	for end := int64(0); ; {
		start, err := unix.Seek(from, end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return unix.Ftruncate(to, stat.Size)
		}
		if err == nil {
			end, err = unix.Seek(from, start, unix.SEEK_HOLE)
		}
		if err == nil {
			err = copyRange(from, to, start, end)
		}
		if err != nil {
			return err
		}
	}
}

// copyRange copies inside the kernel, which shares the blocks where the file system can.
func copyRange(from, to int, start, end int64) error {
	for toOffset := start; start < end; {
		n, err := unix.CopyFileRange(from, &start, to, &toOffset, int(min(end-start, 1<<30)), 0)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return err
		case n == 0:
			return io.ErrUnexpectedEOF
		}
	}
	return nil
}
