package page

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/klauspost/compress/flate"
	"golang.org/x/sync/errgroup"

	"github.com/yarnctl/yarnctl/internal/base/errkind"
)

const (
	// listedFiles is how many of one folder's files the page names.
	listedFiles = 100
	// parallelListings is how many folders are listed at a time.
	parallelListings = 8
)

// OutputFolder is what one task or rank has left.
type OutputFolder struct {
	Index int
	// Failed is set if it is of a try that has not succeeded.
	Failed bool
	Files  func(context.Context) ([]OutputFile, error)
}

// OutputFile is a file in an [OutputFolder].
type OutputFile struct {
	Path    string                                       `json:"path"`
	Size    int64                                        `json:"size"`
	ModTime time.Time                                    `json:"-"`
	Open    func(context.Context) (io.ReadCloser, error) `json:"-"`
}

type outputPage struct {
	Rows []outputRow `json:"rows"`
	window
}

type outputRow struct {
	Index  int          `json:"index"`
	Failed bool         `json:"failed"`
	Files  []OutputFile `json:"files"`
	More   int          `json:"more"`
}

// serveOutputs only ever compares what a request names with what is there, so no request makes up a path.
func (h *Handler) serveOutputs(w http.ResponseWriter, r *http.Request) {
	ctx, name := r.Context(), r.FormValue("service")
	folders, err := h.outputFolders(ctx, name)
	switch {
	case err != nil:
		refuse(w, err)
	case r.URL.Path == "/outputs.json":
		listed, err := listOutputs(ctx, folders, r.FormValue("from"))
		replyJSON(w, listed, err)
	case r.URL.Path == "/outputs/all":
		serveDownload(w, name+".zip", func(to io.Writer) error { return zipOutputs(ctx, to, name, folders) })
	case r.URL.Path == "/outputs/file":
		wanted := r.FormValue("path")
		serveDownload(w, path.Base(wanted), func(to io.Writer) error { return copyOutput(ctx, to, folders, r.FormValue("index"), wanted) })
	default:
		http.NotFound(w, r)
	}
}

func (h *Handler) outputFolders(ctx context.Context, name string) ([]OutputFolder, error) {
	shown, err := h.load(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(shown.content.Services, func(s *service) bool { return s.Name == name && s.Outputs }) {
		return nil, errkind.Errorf(fs.ErrNotExist, "there is no service %q whose outputs yarnctl keeps", name)
	}
	return h.Outputs(ctx, name)
}

func listOutputs(ctx context.Context, folders []OutputFolder, from string) (outputPage, error) {
	var p outputPage
	folders, p.window = paged(folders, from)
	p.Rows = make([]outputRow, len(folders))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelListings)
	for n, folder := range folders {
		group.Go(func() error {
			files, err := folder.Files(ctx)
			named := append([]OutputFile{}, files[:min(len(files), listedFiles)]...)
			p.Rows[n] = outputRow{Index: folder.Index, Failed: folder.Failed, Files: named, More: len(files) - len(named)}
			if folder.Failed && errors.Is(err, fs.ErrNotExist) {
				return nil // it was being uploaded, and has its final name now
			}
			return err
		})
	}
	return p, group.Wait()
}

func copyOutput(ctx context.Context, to io.Writer, folders []OutputFolder, index, wanted string) error {
	at := slices.IndexFunc(folders, func(folder OutputFolder) bool { return strconv.Itoa(folder.Index) == index })
	if at < 0 {
		return errkind.Errorf(fs.ErrNotExist, "no task or rank %q has left outputs", index)
	}
	files, err := folders[at].Files(ctx)
	if err != nil {
		return err
	}
	for _, file := range files {
		if file.Path == wanted {
			return file.copy(ctx, to)
		}
	}
	return errkind.Errorf(fs.ErrNotExist, "%q is not among those outputs", wanted)
}

func (f OutputFile) copy(ctx context.Context, to io.Writer) error {
	content, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(to, content)
	return err
}

// zipOutputs archives what yarnctl outputs would fetch, in the same places.
func zipOutputs(ctx context.Context, to io.Writer, service string, folders []OutputFolder) error {
	archive := zip.NewWriter(to)
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	for _, folder := range folders {
		if folder.Failed {
			continue
		}
		files, err := folder.Files(ctx)
		if err != nil {
			return err
		}
		for _, file := range files {
			name := fmt.Sprintf("%s/%d/%s", service, folder.Index, file.Path)
			entry, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: file.ModTime})
			if err == nil {
				err = file.copy(ctx, entry)
			}
			if err != nil {
				return err
			}
		}
	}
	return archive.Close()
}
