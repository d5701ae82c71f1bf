package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"path"
	"path/filepath"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
)

// File is a plain file below a folder.
type File struct {
	Place
	// Name is its path from that folder, as it was before any escaping.
	Name string
	Info vfs.Info
}

// Files lists the files at any depth below a folder, without drafts. The folder must hold no links, which it would follow.
func (p Place) Files(ctx context.Context) ([]File, error) {
	entries, err := p.listLongNames(ctx)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, entry := range entries {
		child := p.Join(entry.Name)
		name := naming(p.Scheme).nameAt(child.Path)
		if !p.canJoin(entry.Name) || !filepath.IsLocal(name) {
			continue
		}
		if entry.Mode.IsRegular() && !vfs.IsDraft(name) {
			files = append(files, File{Place: child, Name: name, Info: entry})
		} else if entry.Mode.IsDir() {
			below, err := child.Files(ctx)
			if err != nil {
				return nil, err
			}
			for _, file := range below {
				file.Name = path.Join(name, file.Name)
				files = append(files, file)
			}
		}
	}
	return files, nil
}

// SameContent reports whether two files hold the same bytes.
func SameContent(ctx context.Context, a, b Place) (bool, error) {
	var sums [2][]byte
	for n, place := range []Place{a, b} {
		file, err := place.Open(ctx)
		if err != nil {
			return false, err
		}
		hash := sha256.New()
		_, err = io.Copy(hash, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return false, err
		}
		sums[n] = hash.Sum(nil)
	}
	return bytes.Equal(sums[0], sums[1]), nil
}
