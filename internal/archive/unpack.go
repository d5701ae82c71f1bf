// Package archive packs a folder for shipping, repacks the archives that YARN mishandles, and unpacks archives
// for local runs.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// DamagedError reports an archive that is cut short, corrupt, not what its name says, or has entries outside itself.
type DamagedError struct {
	Path string
	Err  error
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("%s is damaged or is not the kind of archive that its name says (%v); pack it again", e.Path, e.Err)
}

func (e *DamagedError) Unwrap() error { return e.Err }

// damaged blames an error of reading on the archive, unless it came from the disk.
func damaged(err error) error {
	if _, fromDisk := errors.AsType[*fs.PathError](err); fromDisk || err == nil {
		return err
	}
	return &DamagedError{Err: err}
}

// YARNUnpacks says whether a NodeManager unpacks an archive of this name. Any other it leaves packed, without a word.
func YARNUnpacks(name string) bool { return readerFor(name) != nil }

func readerFor(name string) func(sink, *os.File, int64) error {
	switch name = strings.ToLower(name); {
	case strings.HasSuffix(name, ".zip"), strings.HasSuffix(name, ".jar"):
		return readZip
	case strings.HasSuffix(name, ".tar.gz"), strings.HasSuffix(name, ".tgz"):
		return readTarGzip
	case strings.HasSuffix(name, ".tar"):
		return func(x sink, f *os.File, _ int64) error { return readTar(x, bufio.NewReader(f)) }
	}
	return nil
}

// Unpack extracts an archive whose name satisfies [Known] into dir, which it makes if need be.
// It keeps permissions, times, and symbolic and hard links, and leaves out devices and pipes.
// A link may point anywhere, but nothing is written outside dir.
// A fault of the archive is a [*DamagedError]. After any error, dir may hold part of the contents.
func Unpack(ctx context.Context, archivePath, dir string) error {
	err := unpack(ctx, archivePath, dir)
	if e, ok := errors.AsType[*DamagedError](err); ok {
		e.Path = archivePath
		return e
	} else if err != nil {
		return fmt.Errorf("cannot unpack %s: %w", archivePath, err)
	}
	return nil
}

func unpack(ctx context.Context, archivePath, dir string) error {
	read := anyReaderFor(archivePath)
	if read == nil {
		return errors.New("its name must end in " + Endings)
	}
	info, err := os.Stat(archivePath)
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return errors.New("it is not a regular file")
	case info.Size() == 0:
		return damaged(errors.New("the file is empty"))
	}
	f, err := os.Open(archivePath)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	x := newExtractor(ctx, root)
	if err := read(x, f, info.Size()); err != nil {
		return err
	}
	return x.finish()
}

func readTarGzip(x sink, f *os.File, _ int64) error {
	unzipped, err := gzip.NewReader(f)
	if err != nil {
		return damaged(err)
	}
	if err := readTar(x, unzipped); err != nil {
		return err
	}
	// The checksum comes after the tar's end. Like gzip itself, overlook padding after that.
	if _, err := io.Copy(io.Discard, x.content(unzipped)); !errors.Is(err, gzip.ErrHeader) {
		return err
	}
	return nil
}

func readTar(x sink, r io.Reader) error {
	archive := tar.NewReader(r)
	for {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damaged(err)
		}
		if h.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		e := entry{name: h.Name, size: h.Size, mode: h.FileInfo().Mode(), modified: h.ModTime, target: h.Linkname, hardLink: h.Typeflag == tar.TypeLink}
		if err := x.add(e, archive); err != nil {
			return err
		}
	}
}

func readZip(x sink, f *os.File, size int64) error {
	// Through a section, or an offset before the start would look like a fault of the disk.
	archive, err := zip.NewReader(io.NewSectionReader(f, 0, size), size)
	if err != nil {
		return damaged(err)
	}
	for _, file := range archive.File {
		if err := addZipEntry(x, file); err != nil {
			return err
		}
	}
	return nil
}

func addZipEntry(x sink, file *zip.File) error {
	content, err := file.Open()
	if err != nil {
		return damaged(err)
	}
	defer content.Close()
	e := entry{name: file.Name, size: int64(file.UncompressedSize64), mode: zipMode(file), modified: file.Modified}
	if e.mode.Type() == fs.ModeSymlink {
		const longestPath = 4096 // the kernel refuses a target of this length
		target, err := io.ReadAll(io.LimitReader(content, longestPath))
		if err != nil {
			return damaged(err)
		}
		e.target = string(target)
	}
	return x.add(e, content)
}

// zipMode supplies the usual permissions where the archive has none, as one made by Java or on Windows.
func zipMode(file *zip.File) fs.FileMode {
	mode := file.Mode()
	switch {
	case mode.Perm() != 0 && file.ExternalAttrs>>16 != 0:
		return mode
	case mode.IsDir():
		return fs.ModeDir | 0o755
	}
	return mode.Type() | 0o644
}
