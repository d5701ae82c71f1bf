package cache

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"hash"
	"hash/fnv"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"github.com/yarnctl/yarnctl/internal/files/archive"
)

// Memo remembers on the local disk the hash, name and size of each source, so that an unchanged one is not fetched,
// packed or hashed again. It only saves time, so its failures are ignored. The zero value remembers nothing.
type Memo struct{ dir string }

// UserMemo returns the memo in the user's cache folder.
func UserMemo() Memo {
	dir, err := os.UserCacheDir()
	if err != nil {
		return Memo{}
	}
	return Memo{filepath.Join(dir, "yarnctl", "hashes", "v1")}
}

type memoEntry struct {
	Version string `json:"version"`
	Name    string `json:"name"`
	Size    int64  `json:"size"`
	Sum     string `json:"sum"`
}

// hashOf is stored in place of a source or a version, since a URL may hold a secret.
func hashOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// Recall returns what was noted for this version of a source. The item can be looked up, but has no Path.
func (m Memo) Recall(source, version string) (Item, bool) {
	if m.dir == "" || version == "" {
		return Item{}, false
	}
	var n memoEntry
	text, err := os.ReadFile(filepath.Join(m.dir, hashOf(source)))
	if err != nil || json.Unmarshal(text, &n) != nil || n.Version != hashOf(version) || !isSum(n.Sum) {
		return Item{}, false
	}
	return Item{Name: safeName(n.Name), Size: n.Size, Sum: n.Sum}, true
}

// Note replaces what is known of a source. An empty version is not noted.
func (m Memo) Note(source, version string, item Item) {
	text, err := json.Marshal(memoEntry{hashOf(version), item.Name, item.Size, item.Sum})
	if m.dir == "" || version == "" || err != nil || os.MkdirAll(m.dir, 0o700) != nil {
		return
	}
	_ = renameio.WriteFile(filepath.Join(m.dir, hashOf(source)), text, 0o600, renameio.WithTempDir(m.dir))
}

// Version hashes the stamps of files, and so changes whenever their content does.
type Version struct {
	hash    hash.Hash
	line    []byte
	unknown bool
}

// NewVersion returns the version of no files.
func NewVersion() *Version { return &Version{hash: sha256.New()} }

// Stamp stands for one state of a file: its inode, size, mode and times.
type Stamp uint64

// unsettled is the stamp of a file that changed so recently that a second change could get the same time.
const unsettled Stamp = 1

// StampOf takes what stat has just said.
func StampOf(s *unix.Stat_t) Stamp {
	// Unlike mtime, which cp -p sets back, ctime shows every change. But it moves in steps, which are long on a
	// file system that stores no nanoseconds.
	step := 20 * time.Millisecond
	if s.Ctim.Nsec == 0 {
		step = 2 * time.Second
	}
	if time.Since(time.Unix(s.Ctim.Unix())) < step {
		return unsettled
	}
	sum := fnv.New64a()
	_ = binary.Write(sum, binary.LittleEndian, []uint64{uint64(s.Dev), s.Ino, uint64(s.Mode), uint64(s.Size), uint64(s.Mtim.Nano()), uint64(s.Ctim.Nano())}) //nolint:unconvert // macOS has other types
	return Stamp(sum.Sum64())
}

// StampOfFile follows links.
func StampOfFile(path string) Stamp {
	var s unix.Stat_t
	if unix.Stat(path, &s) != nil {
		return unsettled
	}
	return StampOf(&s)
}

// Add takes in what is said of a member, and the stamp of the file that holds its content, or 0.
func (v *Version) Add(stamp Stamp, description ...string) {
	v.unknown = v.unknown || stamp == unsettled
	v.line = binary.LittleEndian.AppendUint64(v.line[:0], uint64(stamp))
	for _, text := range description {
		v.line = append(binary.AppendUvarint(v.line, uint64(len(text))), text...)
	}
	v.hash.Write(v.line)
}

// String is empty if a file could not be examined, or changed so recently that a second change could get the same time.
func (v *Version) String() string {
	if v.unknown {
		return ""
	}
	return hex.EncodeToString(v.hash.Sum(nil))
}

// LocalVersion returns the [Version] of a file, or of all that is shipped of a folder, or "" if that is not known.
func LocalVersion(ctx context.Context, name string) string {
	info, err := os.Stat(name)
	if err != nil {
		return ""
	}
	version := NewVersion()
	version.Add(StampOfFile(name), "", "")
	if info.IsDir() {
		err = archive.Walk(ctx, name, func(m archive.Member) error {
			version.Add(StampOfFile(m.Path), m.Name, m.Link)
			return nil
		})
	}
	if err != nil {
		return ""
	}
	return version.String()
}
