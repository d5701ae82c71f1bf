package logs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
)

// errStop carries a caller's break out of a parser.
var errStop = errors.New("stopped")

// read yields the files in one node's uploads, and an error for each upload that is not whole.
func (f *folder) read(ctx context.Context, appID, node string) iter.Seq2[*File, error] {
	return func(yield func(*File, error) bool) {
		u := f.nodes[node]
		if u == nil {
			return
		}
		appending, validSize, err := f.appendInProgress(ctx, u)
		if err != nil && !yield(nil, explain(path.Join(f.path, u.checksum), err)) {
			return
		}
		for _, name := range u.files {
			limit := int64(-1)
			if name == appending {
				limit = validSize
			}
			name = path.Join(f.path, name)
			err := f.readUpload(ctx, name, appID, limit, func(file *File) error {
				file.Node, file.Reader = node, explained{file.Reader, name}
				if !yield(file, nil) {
					return errStop
				}
				return nil
			})
			if errors.Is(err, errStop) || (err != nil && !yield(nil, explain(name, err))) {
				return
			}
		}
		if u.writing || appending != "" {
			yield(nil, ErrNotAggregated)
		}
	}
}

// appendInProgress returns the indexed file that a node is appending to, and how much of it is valid.
func (f *folder) appendInProgress(ctx context.Context, u *uploads) (name string, size int64, err error) {
	if u.checksum == "" {
		return "", 0, nil
	}
	blob, err := f.fsys.Open(ctx, path.Join(f.path, u.checksum))
	if errors.Is(err, fs.ErrNotExist) {
		return "", 0, nil // the append has just ended
	}
	if err != nil {
		return "", 0, storageError{err}
	}
	defer blob.Close()
	const longestMarker = 4096
	data, err := io.ReadAll(io.NewSectionReader(markedBlob{blob}, 0, min(blob.Size(), longestMarker)))
	if err != nil {
		return "", 0, err
	}
	end := len(data) - 8
	if end < 4 || int64(binary.BigEndian.Uint32(data)) != int64(end-4) {
		return "", 0, ErrNotAggregated // the marker itself is being written
	}
	return string(data[4:end]), int64(binary.BigEndian.Uint64(data[end:])), nil
}

// readUpload parses one file, up to limit bytes of it unless that is negative.
func (f *folder) readUpload(ctx context.Context, name, appID string, limit int64, visit func(*File) error) error {
	if limit == 0 {
		return nil
	}
	blob, err := f.fsys.Open(ctx, name)
	if err != nil {
		return storageError{err}
	}
	defer blob.Close()
	size := blob.Size()
	if limit > 0 {
		size = min(size, limit)
	}
	return parseUpload(io.NewSectionReader(markedBlob{blob}, 0, size), appID, visit)
}

// parseUpload tells the format by a file's first bytes, since a site names its formats freely.
func parseUpload(upload *io.SectionReader, appID string, visit func(*File) error) error {
	mark := sha256.Sum256([]byte(appID))
	head, err := readRange(upload, 0, min(upload.Size(), sha256.Size))
	switch {
	case err != nil:
		return err
	case bytes.HasPrefix(head, []byte(tfileMagic)):
		return parseTFile(upload, visit)
	case bytes.HasPrefix(mark[:], head):
		return parseIndexed(upload, mark[:], visit)
	}
	return errors.New("it is neither a TFile nor this application's indexed file")
}
