package logs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
)

// What testdata/WriteLogs.java makes up.
var sampleApp = Application{ID: "application_1700000000000_10042", User: "testuser"}

func sampleLog(container int, name string) Log {
	return Log{
		Node:      fmt.Sprintf("node_%d.example:8041", container/10),
		Container: fmt.Sprintf("container_1700000000000_10042_01_%06d", container),
		Name:      name,
	}
}

// memoryFS is a FileSystem that counts what is read from it, and can fail.
type memoryFS struct {
	files     fstest.MapFS
	opened    []string
	bytesRead int
	listErr   error
	readErr   error
}

func (m *memoryFS) ReadDir(_ context.Context, name string) ([]fs.FileInfo, error) {
	if m.listErr != nil {
		return nil, m.listErr
	}
	entries, err := m.files.ReadDir(name[1:])
	var infos []fs.FileInfo
	for _, entry := range entries {
		info, infoErr := entry.Info()
		infos, err = append(infos, info), errors.Join(err, infoErr)
	}
	return infos, err
}

func (m *memoryFS) Open(_ context.Context, name string) (Blob, error) {
	m.opened = append(m.opened, path.Base(name))
	data, err := m.files.ReadFile(name[1:])
	return memoryBlob{bytes.NewReader(data), m}, err
}

type memoryBlob struct {
	*bytes.Reader
	owner *memoryFS
}

func (b memoryBlob) ReadAt(p []byte, offset int64) (int, error) {
	if b.owner.readErr != nil {
		return 0, b.owner.readErr
	}
	n, err := b.Reader.ReadAt(p, offset)
	b.owner.bytesRead += n
	return n, err
}

func (memoryBlob) Close() error { return nil }

// sample is one case of WriteLogs.java, in memory.
type sample struct {
	*memoryFS
	cfg     *conf.Config
	printed []content // by `yarn logs`
}

func loadSample(t testing.TB, name string) *sample {
	t.Helper()
	s := &sample{memoryFS: &memoryFS{files: fstest.MapFS{}}}
	root := os.DirFS("testdata/" + name)
	err := fs.WalkDir(root, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(root, file)
		s.files["logs/"+file] = &fstest.MapFile{Data: data}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	format, _, _ := strings.Cut(path.Base(name), "-")
	s.cfg = conf.FromMap(map[string]string{
		"fs.defaultFS":                        "hdfs://namenode",
		"yarn.log-aggregation-enable":         "true",
		"yarn.log-aggregation.file-formats":   format,
		"yarn.nodemanager.remote-app-log-dir": "/logs",
	})
	s.printed = readPrinted(t, "testdata/"+name+".txt")
	return s
}

func (s *sample) archive() *Archive {
	return NewArchive(s.cfg, func(conf.Location) (FileSystem, error) { return s.memoryFS, nil })
}

// firstUpload returns the path of the first node's oldest file.
func (s *sample) firstUpload() string {
	first := "~"
	for name := range s.files {
		first = min(first, name)
	}
	return first
}

// content is a log that has been read. Node is left out: Hadoop prints a file's name in its place.
type content struct{ Container, Name, Data string }

func sorted(contents []content) []content {
	return slices.SortedFunc(slices.Values(contents), func(a, b content) int {
		return slices.Compare([]string{a.Container, a.Name, a.Data}, []string{b.Container, b.Name, b.Data})
	})
}

func readPrinted(t testing.TB, file string) []content {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return parsePrinted(t, string(data))
}

// parsePrinted splits the output of `yarn logs`.
func parsePrinted(t testing.TB, text string) (contents []content) {
	t.Helper()
	header := regexp.MustCompile(`Container: (\S+) on .*\nLogAggregationType: AGGREGATED\n=+\nLogType:(.*)\n.*\nLogLength:(\d+)\nLogContents:\n`)
	for match := header.FindStringSubmatch(text); match != nil; match = header.FindStringSubmatch(text) {
		size, _ := strconv.Atoi(match[3])
		_, text, _ = strings.Cut(text, match[0])
		contents, text = append(contents, content{match[1], match[2], text[:size]}), text[size:]
	}
	if len(contents) == 0 {
		t.Fatalf("yarn logs printed no logs: %.500s", text)
	}
	return sorted(contents)
}

// collect reads every file, in order, and gathers the errors of both the files and the sequence.
func collect(files iter.Seq2[*File, error]) (contents []content, failure error) {
	for file, err := range files {
		if err == nil {
			var data []byte
			data, err = io.ReadAll(file)
			contents = append(contents, content{file.Container, file.Name, string(data)})
			if err == nil && file.Size >= 0 && int64(len(data)) != file.Size-file.Offset {
				panic(fmt.Sprintf("%v: %d bytes from %d to %d, and no error", file.Log, len(data), file.Offset, file.Size))
			}
		}
		failure = errors.Join(failure, err)
	}
	return contents, failure
}

func wantSame(t *testing.T, got, want []content) {
	t.Helper()
	if got = sorted(got); !slices.Equal(got, want) {
		t.Errorf("got %d logs:\n%.60q\nyarn logs printed %d:\n%.60q", len(got), got, len(want), want)
	}
}
