package layer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/base/paths"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// ErrSpoilt means that a node's copy of a layer is no longer as it was unpacked.
var ErrSpoilt = errors.New("the node's copy has been changed")

// Tree is an unpacked layer, or an unpacked archive of any other kind.
type Tree struct {
	dir     string
	entries []*pb.LayerEntry
	// newest is the latest time of change of anything in an archive that is no layer, in Unix nanoseconds.
	newest int64
	// otherModes are the files whose mode is not the one that YARN gives.
	otherModes []string
}

// NeedsAssembly reports whether an unpacked archive is of no use as it is.
func NeedsAssembly(dir string) bool {
	return paths.Exists(dir, indexFile) || paths.Exists(dir, MovesFile)
}

// Open lists an unpacked archive. Of a layer it checks the size and the time of every file.
func Open(dir string, isLayer bool) (*Tree, error) {
	if !isLayer && !paths.Exists(dir, indexFile) {
		return openPlain(dir)
	}
	entries, err := readIndex(filepath.Join(dir, indexFile))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSpoilt, err)
	}
	opened, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	t := &Tree{dir: dir, entries: entries}
	for _, e := range entries {
		if !isFile(e) {
			continue
		}
		var info unix.Stat_t
		err := unix.Fstatat(int(opened.Fd()), e.GetStored(), &info, unix.AT_SYMLINK_NOFOLLOW)
		if err != nil || info.Size != e.GetSize() || info.Mtim.Sec != e.GetModifiedAt() {
			return nil, fmt.Errorf("%w: %q", ErrSpoilt, e.GetName())
		}
		t.noteMode(e.GetStored(), fs.FileMode(info.Mode).Perm())
	}
	return t, nil
}

func (t *Tree) noteMode(stored string, mode fs.FileMode) {
	if mode.IsRegular() && mode.Perm() != privateMode {
		t.otherModes = append(t.otherModes, stored)
	}
}

// RestoreModes undoes an earlier script's chmod, which reached a node's private copy through a hard link.
func (t *Tree) RestoreModes() (err error) {
	for _, stored := range t.otherModes {
		err = cmp.Or(err, os.Chmod(filepath.Join(t.dir, stored), privateMode))
	}
	return err
}

func readIndex(path string) ([]*pb.LayerEntry, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseIndex(data)
}

func parseIndex(data []byte) ([]*pb.LayerEntry, error) {
	var index pb.LayerIndex
	if err := proto.Unmarshal(data, &index); err != nil {
		return nil, err
	}
	for _, e := range index.GetEntries() {
		if !filepath.IsLocal(string(e.GetName())) {
			return nil, fmt.Errorf("the entry %q is outside the archive's folder", e.GetName())
		}
	}
	return index.GetEntries(), nil
}

func openPlain(dir string) (*Tree, error) {
	moved, err := readIndex(filepath.Join(dir, MovesFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	t := &Tree{dir: dir}
	err = filepath.WalkDir(dir+"/", func(path string, found fs.DirEntry, err error) error {
		name, _ := filepath.Rel(dir, path) // it is below dir
		if err != nil || name == "." || name == MovesFile {
			return err
		}
		info, err := found.Info()
		if err != nil {
			return err
		}
		var link string
		if info.Mode().Type() == fs.ModeSymlink {
			link, err = os.Readlink(path)
		}
		t.noteMode(name, info.Mode())
		t.newest = max(t.newest, info.ModTime().UnixNano())
		t.entries = append(t.entries, &pb.LayerEntry{
			Name: []byte(name), Stored: name, Permissions: uint32(info.Mode().Perm()), Folder: info.IsDir(), Link: []byte(link), ModifiedAt: info.ModTime().Unix(),
		})
		return err
	})
	takeMoves(t.entries, moved)
	return t, err
}

// takeMoves gives each entry the moves that its namesake has.
func takeMoves(entries, moved []*pb.LayerEntry) {
	byName := map[string]*pb.LayerEntry{}
	for _, e := range moved {
		byName[string(e.GetName())] = e
	}
	for _, e := range entries {
		if from := byName[string(e.GetName())]; from != nil {
			e.Moves = from.GetMoves()
			e.Binary = from.GetBinary()
		}
	}
}

// ChangedSince is for an archive with no index to be checked against. The time is in Unix nanoseconds.
func (t *Tree) ChangedSince(unpackedAt int64) bool { return t.newest > unpackedAt }

// Names lists all that is in the tree.
func (t *Tree) Names() []string {
	names := make([]string, len(t.entries))
	for i, e := range t.entries {
		names[i] = string(e.GetName())
	}
	return names
}

// CopyTo puts writable copies of the tree's files into root, which is an absolute path.
func (t *Tree) CopyTo(ctx context.Context, root string) error { return t.assemble(ctx, root, false) }

// LinkTo is [Tree.CopyTo] with hard links where it can. Such a file is read-only, but can be removed or replaced.
// Symbolic links would not do: Python and libraries find each other by their real paths.
func (t *Tree) LinkTo(ctx context.Context, root string) error { return t.assemble(ctx, root, true) }

// assembly is one tree's being put into a folder. Both are held open, since looking up their long paths for each file
// would take most of the time.
type assembly struct {
	from, to *os.File
	share    bool
	made     map[string]bool
}

func (t *Tree) assemble(ctx context.Context, root string, share bool) error {
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	from, err := os.Open(t.dir)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Open(root)
	if err != nil {
		return err
	}
	defer to.Close()
	a := &assembly{from: from, to: to, share: share, made: map[string]bool{".": true}}
	// Links come last, so that nothing is written through one.
	var links []*pb.LayerEntry
	for _, e := range t.entries {
		name := string(e.GetName())
		err := cmp.Or(ctx.Err(), a.makeFolder(filepath.Dir(name), 0o755))
		switch {
		case err != nil:
		case e.GetFolder():
			err = a.makeFolder(name, e.GetPermissions())
		case isFile(e):
			err = a.putFile(e, name)
		default:
			links = append(links, e)
		}
		if err != nil {
			return err
		}
	}
	for _, e := range links {
		if err := os.Symlink(string(e.GetLink()), filepath.Join(root, string(e.GetName()))); err != nil {
			return err
		}
	}
	return nil
}

// makeFolder allows for another layer's making it too.
func (a *assembly) makeFolder(name string, permissions uint32) error {
	if a.made[name] {
		return nil
	}
	if err := a.makeFolder(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	a.made[name] = true
	if err := unix.Mkdirat(int(a.to.Fd()), name, permissions&0o777|0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return &fs.PathError{Op: "mkdir", Path: filepath.Join(a.to.Name(), name), Err: err}
	}
	return nil
}

func (a *assembly) putFile(e *pb.LayerEntry, name string) error {
	// A link fails if the node keeps the layer on another disk, or as another user.
	if a.share && len(e.GetMoves()) == 0 && unix.Linkat(int(a.from.Fd()), e.GetStored(), int(a.to.Fd()), name, 0) == nil {
		return nil
	}
	path := filepath.Join(a.to.Name(), name)
	err := CopyFile(filepath.Join(a.from.Name(), e.GetStored()), path, fs.FileMode(e.GetPermissions()).Perm(), time.Unix(e.GetModifiedAt(), 0))
	if err != nil || len(e.GetMoves()) == 0 {
		return err
	}
	return mover{e.GetMoves(), a.to.Name()}.rewrite(path, e.GetBinary())
}

// CopyFile makes a new file that its owner can read and write. Python checks its bytecode against the time.
func CopyFile(from, to string, mode fs.FileMode, modified time.Time) error {
	if err := paths.Copy(from, to, mode|0o600); err != nil {
		return err
	}
	return os.Chtimes(to, time.Time{}, modified)
}
