package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// Endings lists the endings of the archives that can be shipped, for messages.
const Endings = ".tar.gz, .tgz, .tar, .tar.zst, .tar.bz2, .tar.xz, .zip or .jar"

func hasEnding(name string, endings ...string) bool {
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(strings.ToLower(name), ending) })
}

// decompressorFor returns nil unless the name is that of a tar in a compression that YARN does not know.
func decompressorFor(name string) func(io.Reader) (io.ReadCloser, error) {
	switch {
	case hasEnding(name, ".tar.zst", ".tzst"):
		return func(r io.Reader) (io.ReadCloser, error) {
			decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
			if err != nil {
				return nil, err
			}
			return decoder.IOReadCloser(), nil
		}
	case hasEnding(name, ".tar.bz2", ".tbz2"):
		return func(r io.Reader) (io.ReadCloser, error) { return io.NopCloser(bzip2.NewReader(r)), nil }
	case hasEnding(name, ".tar.xz", ".txz"):
		return func(r io.Reader) (io.ReadCloser, error) {
			decoder, err := xz.NewReader(r)
			return io.NopCloser(decoder), err
		}
	}
	return nil
}

// Known says whether an archive of this name can be shipped, as it is or after [Repack].
func Known(name string) bool { return YARNUnpacks(name) || decompressorFor(name) != nil }

// NeedsRepack says whether YARN would leave an archive packed, or drop its links. Only a zip's content is read.
func NeedsRepack(name string, content io.ReaderAt, size int64) bool {
	if !hasEnding(name, ".zip") {
		return decompressorFor(name) != nil
	}
	archive, err := zip.NewReader(content, size)
	return err == nil && slices.ContainsFunc(archive.File, func(f *zip.File) bool { return f.Mode().Type() == fs.ModeSymlink })
}

// Repack writes an archive that satisfies [NeedsRepack] to w as a tar.gz. The same input gives the same bytes.
// A fault of the archive, such as an entry outside its folder, is a [*DamagedError].
func Repack(ctx context.Context, name string, f *os.File, size int64, w io.Writer) error {
	zipped, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
	if err != nil {
		return err
	}
	r := &repacker{archive: tar.NewWriter(zipped), links: map[string]bool{}, buffer: make([]byte, copyBufferSize), stopped: ctx.Err}
	if err = anyReaderFor(name)(r, f, size); err == nil {
		err = errors.Join(r.archive.Close(), zipped.Close())
	}
	if e, ok := errors.AsType[*DamagedError](err); ok {
		e.Path = name
		return e
	}
	return err
}

// repacker writes the entries of one archive into a tar.
type repacker struct {
	archive *tar.Writer
	links   map[string]bool
	buffer  []byte
	stopped func() error
}

func (r *repacker) content(from io.Reader) io.Reader { return guarded(from, r.stopped) }

// inside returns an entry's clean name, unless the node's tar could be led out of the folder by it.
func (r *repacker) inside(name string) (string, error) {
	local, err := localName(name)
	for i, c := range local {
		if c == '/' && r.links[local[:i]] {
			return "", damaged(fmt.Errorf("the entry %q lies behind a link", name))
		}
	}
	return local, err
}

func (r *repacker) add(e entry, content io.Reader) error {
	name, err := r.inside(e.name)
	if err != nil || name == "." {
		return err
	}
	h := &tar.Header{Name: name, Mode: int64(e.mode.Perm()), ModTime: e.modified}
	switch {
	case e.hardLink:
		h.Typeflag = tar.TypeLink
		if h.Linkname, err = r.inside(e.target); err != nil {
			return err
		}
		r.links[name] = r.links[h.Linkname]
	case e.mode.IsDir():
		h.Typeflag, h.Name = tar.TypeDir, name+"/"
	case e.mode.Type() == fs.ModeSymlink:
		h.Typeflag, h.Linkname, r.links[name] = tar.TypeSymlink, e.target, true
	case e.mode.IsRegular():
		h.Typeflag, h.Size = tar.TypeReg, e.size
	default:
		return nil
	}
	if err := r.archive.WriteHeader(h); err != nil || h.Typeflag != tar.TypeReg {
		return damaged(err)
	}
	_, err = io.CopyBuffer(r.archive, r.content(content), r.buffer)
	return err
}

// anyReaderFor is readerFor, with the kinds that YARN does not unpack.
func anyReaderFor(name string) func(sink, *os.File, int64) error {
	decompress := decompressorFor(name)
	if decompress == nil {
		return readerFor(name)
	}
	return func(x sink, f *os.File, _ int64) error {
		plain, err := decompress(bufio.NewReader(f))
		if err != nil {
			return damaged(err)
		}
		defer plain.Close()
		if err := readTar(x, plain); err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, x.content(plain)) // the checksum comes after the tar's end
		return err
	}
}
