package notebook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/yarnctl/yarnctl/client/internal/project"
	"github.com/yarnctl/yarnctl/internal/base/vfs"
	"github.com/yarnctl/yarnctl/internal/files/store"
)

// Home is the folder that a notebook was started from. It remembers how each file was left there, so that a later edit shows.
type Home struct {
	Dir string `json:"dir"`
	// Local has each file's stamp from when it was sent or last brought back.
	Local map[string]string `json:"local"`
	// Fetched has the stamp of the saved file that was last brought back.
	Fetched map[string]string `json:"fetched"`
}

// Arrival is a file that has come back. Path differs from Name if the file of that name had been edited here.
type Arrival struct{ Name, Path string }

// NewHome notes what a folder holds, before it is sent.
func NewHome(ctx context.Context, dir string) (*Home, error) {
	listing, err := project.List(ctx, dir, nil)
	if err != nil {
		return nil, err
	}
	home := &Home{Dir: listing.Dir, Local: map[string]string{}, Fetched: map[string]string{}}
	for _, member := range listing.Members() {
		home.Local[member.Name] = stamp(vfs.DiskInfo(member.Path, member.Info))
	}
	return home, nil
}

func stamp(info vfs.Info) string { return fmt.Sprint(info.Size, info.Modified.UnixNano()) }

func recordPath(appID string) (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "yarnctl", "notebooks", appID+".json"), err
}

// LoadHome fails with [fs.ErrNotExist] for a notebook that was started elsewhere.
func LoadHome(appID string) (*Home, error) {
	path, err := recordPath(appID)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	home := &Home{}
	return home, json.Unmarshal(text, home)
}

// Save keeps the record for a later attachment.
func (h *Home) Save(ctx context.Context, appID string) error {
	path, err := recordPath(appID)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	text, _ := json.Marshal(h) // maps of text always encode
	return vfs.Disk{}.Put(ctx, path, bytes.NewReader(text), vfs.Private)
}

// Fetch brings back the saved files that are new since the last time. One that fails does not hold up the others.
func (h *Home) Fetch(ctx context.Context, saved []store.File) (arrivals []Arrival, err error) {
	for _, file := range saved {
		if h.Fetched[file.Name] == stamp(file.Info) {
			continue
		}
		path, fetchErr := h.fetch(ctx, file)
		if fetchErr != nil {
			err = errors.Join(err, fmt.Errorf("bringing back %s: %w", file.Name, fetchErr))
			continue
		}
		h.Fetched[file.Name] = stamp(file.Info)
		if path != "" {
			arrivals = append(arrivals, Arrival{Name: file.Name, Path: path})
		}
	}
	return arrivals, err
}

// fetch writes under the first name that holds no edit, and returns it. It returns "" if the content is there already.
func (h *Home) fetch(ctx context.Context, file store.File) (string, error) {
	for n := 0; ; n++ { // a folder has only so many files
		name := nameBeside(file.Name, n)
		local := store.Local(filepath.Join(h.Dir, name))
		there, err := os.Lstat(local.Path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		if err == nil && !there.Mode().IsRegular() {
			continue
		}
		if err == nil {
			now := stamp(vfs.DiskInfo(local.Path, there))
			if same, err := store.SameContent(ctx, file.Place, local); err != nil {
				return "", err
			} else if same {
				h.Local[name] = now
				return "", nil
			}
			if now != h.Local[name] {
				continue
			}
		}
		return name, h.write(ctx, file, name, local)
	}
}

func (h *Home) write(ctx context.Context, file store.File, name string, local store.Place) error {
	if err := store.Copy(ctx, file.Place, local, store.CopyOptions{}); err != nil {
		return err
	}
	written, err := local.Stat(ctx)
	h.Local[name] = stamp(written)
	return err
}

// nameBeside returns the name itself, and then NAME.notebook-1.EXT and so on.
func nameBeside(name string, n int) string {
	if n == 0 {
		return name
	}
	ending := filepath.Ext(name)
	return fmt.Sprintf("%s.notebook-%d%s", strings.TrimSuffix(name, ending), n, ending)
}
