package vfs

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/yarnctl/yarnctl/internal/base/paths"
)

// realPath returns an absolute path without links, or "" if there is none.
func realPath(name string) string {
	resolved, err := filepath.EvalSymlinks(name)
	if err != nil {
		return ""
	}
	if filepath.IsAbs(resolved) {
		return resolved
	}
	// Not filepath.Abs, which takes $PWD with the links in it.
	current, err := syscall.Getwd()
	if err != nil {
		return ""
	}
	return filepath.Join(current, resolved)
}

// Trail is the local folders that a walk is inside. It keeps a walk that follows links from going in circles.
type Trail []string

// Enter returns the trail with one more folder. It refuses one that is on the trail, or above any that is.
func (t Trail) Enter(folder string) (Trail, bool) {
	entered := realPath(folder)
	if entered == "" {
		return t, true // the caller gets the error when it lists the folder
	}
	if slices.ContainsFunc(t, func(inside string) bool { return paths.IsWithin(inside, entered) }) {
		return t, false
	}
	return append(slices.Clip(t), entered), true
}

// With returns the trail with one more folder, which the walk is not inside but must not enter either.
func (t Trail) With(folder string) Trail { return append(slices.Clip(t), realPath(folder)) }

// leadsIntoPrivate reports whether a link leads into a private folder that the link itself is not in.
func leadsIntoPrivate(link string) bool {
	start, target := realPath(filepath.Dir(link)), realPath(link)
	if start == "" || target == "" {
		return true
	}
	for folder := filepath.Dir(target); !paths.IsWithin(start, folder); folder = filepath.Dir(folder) {
		if info, err := os.Stat(folder); err != nil || DiskInfo(folder, info).CopyLimit() == Private {
			return true
		}
	}
	return false
}
