package env

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/yarnctl/yarnctl/internal/container/layer"
)

// Inventory is what the container's folder held at one time. Checking it is much cheaper than making the folder anew.
type Inventory struct {
	folder *Folder
	root   *entry
	// linked has the time of every folder in each one that was assembled for an entry of files. Their files are read-only.
	linked map[string]map[string]unix.Timespec
}

type entry struct {
	stamp stamp
	// children is nil unless it is a folder.
	children map[string]*entry
}

// stamp changes whenever a file does. A folder has only its mode and identity.
type stamp struct {
	mode              uint32
	inode             uint64
	size              int64
	modified, changed unix.Timespec
}

func stampOf(path string) (s stamp, isFolder bool, err error) {
	var info unix.Stat_t
	err = unix.Lstat(path, &info)
	s = stamp{mode: uint32(info.Mode), inode: info.Ino} //nolint:unconvert // it is narrower on macOS
	if info.Mode&unix.S_IFMT == unix.S_IFDIR {
		return s, true, err
	}
	s.size = info.Size
	s.modified = info.Mtim
	s.changed = info.Ctim
	return s, false, err
}

// survivesReset reports whether a name in the container's folder is one that [Folder.Reset] keeps.
func survivesReset(name string) bool { return name == layer.PythonFolder || name == unpackedFolder }

// TakeInventory notes what is in the folder now. What cannot be read counts as changed later.
func (f *Folder) TakeInventory() Inventory {
	i := Inventory{folder: f, root: scan(f.path, true), linked: map[string]map[string]unix.Timespec{}}
	for _, target := range f.links {
		if f.assembled[target] {
			i.linked[target] = folderTimes(target)
		}
	}
	return i
}

func folderTimes(root string) map[string]unix.Timespec {
	times := map[string]unix.Timespec{}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error { // it returns no error
		if entry == nil || entry.IsDir() {
			// The clock ticks slowly, so a change within this tick shows only against an earlier time.
			_ = os.Chtimes(path, time.Time{}, time.Now().Add(-time.Second))
			times[path] = modifiedAt(path)
		}
		return nil
	})
	return times
}

func modifiedAt(path string) unix.Timespec {
	var info unix.Stat_t
	_ = unix.Lstat(path, &info) // one that is gone has no time
	return info.Mtim
}

func scan(path string, top bool) *entry {
	s, isFolder, _ := stampOf(path)
	e := &entry{stamp: s}
	if !isFolder {
		return e
	}
	e.children = map[string]*entry{}
	names, _ := os.ReadDir(path)
	for _, child := range names {
		if !top || !survivesReset(child.Name()) {
			e.children[child.Name()] = scan(path+"/"+child.Name(), false)
		}
	}
	return e
}

// Restore removes what has been added since. It reports whether the folder is then as it was.
func (i Inventory) Restore() bool {
	intact := true
	for target, times := range i.linked {
		for path, was := range times {
			if modifiedAt(path) != was {
				i.folder.assembled[target] = false
				intact = false
			}
		}
	}
	return intact && i.root.restore(i.folder.path, true)
}

func (e *entry) restore(path string, top bool) bool {
	if now, _, err := stampOf(path); err != nil || now != e.stamp {
		return false
	}
	if e.children == nil {
		return true
	}
	present, err := os.ReadDir(path)
	found := 0
	for _, child := range present {
		name := child.Name()
		switch known := e.children[name]; {
		case known != nil && known.restore(path+"/"+name, false):
			found++
		case known != nil:
			return false
		case !top || !survivesReset(name):
			err = cmp.Or(err, os.RemoveAll(path+"/"+name))
		}
	}
	return err == nil && found == len(e.children)
}
