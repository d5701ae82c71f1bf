package store

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// loopbackBucket returns the root of a bucket on a local server, whose requests pass through wrap.
func loopbackBucket(t *testing.T, wrap func(http.Handler) http.Handler) (Place, *s3mem.Backend) {
	t.Helper()
	backend := s3mem.New()
	server := httptest.NewServer(wrap(gofakes3.New(backend).Server()))
	t.Cleanup(server.Close)
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ENDPOINT_URL_S3": server.URL, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
		"AWS_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
	if err := backend.CreateBucket("bucket"); err != nil {
		t.Fatal(err)
	}
	root, err := New(nil).Find(t.Context(), "s3://bucket")
	if err != nil {
		t.Fatal(err)
	}
	return root, backend
}

func unwrapped(h http.Handler) http.Handler { return h }

func TestBucketInAnotherRegion(t *testing.T) {
	root, _ := loopbackBucket(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/") {
				w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
				w.WriteHeader(http.StatusMovedPermanently)
				return
			}
			next.ServeHTTP(w, r)
		})
	})
	if err := root.Join("a").Write(t.Context(), strings.NewReader("a")); err != nil {
		t.Error(err)
	}
}

func TestKeysCannotLeadOutOfAFolder(t *testing.T) {
	root, backend := loopbackBucket(t, unwrapped)
	for _, key := range []string{"dir/../../escaped", "dir/kept"} {
		if _, err := backend.PutObject("bucket", key, map[string]string{}, strings.NewReader("x"), 1, nil); err != nil {
			t.Fatal(err)
		}
	}
	outer := t.TempDir()
	var skipped []string
	err := Copy(t.Context(), root.Join("dir"), Local(outer).Join("a/b"), CopyOptions{Skipped: func(p Place) { skipped = append(skipped, p.String()) }})
	if _, statErr := os.Stat(filepath.Join(outer, "a/b/kept")); err != nil || statErr != nil || len(skipped) != 1 || skipped[0] != "s3://bucket/dir/.." {
		t.Errorf("got %v and %v, and skipped %q", err, statErr, skipped)
	}
}

func TestFailedWriteKeepsTheOldFile(t *testing.T) {
	bucket, _ := loopbackBucket(t, unwrapped)
	broken := errors.New("broken")
	for _, root := range []Place{bucket, Local(t.TempDir())} {
		file := root.Join("file")
		if err := file.Write(t.Context(), strings.NewReader("older")); err != nil {
			t.Fatal(err)
		}
		if err := file.Write(t.Context(), io.MultiReader(strings.NewReader("new"), iotest.ErrReader(broken))); !errors.Is(err, broken) {
			t.Errorf("%s: got %v", file, err)
		}
		end := make([]byte, 3)
		_, err := file.ReaderAt(t.Context(), 5).ReadAt(end, 2)
		if entries, _ := root.List(t.Context()); err != nil || string(end) != "der" || len(entries) != 1 {
			t.Errorf("%s ends in %q (%v), among %+v", file, end, err, entries)
		}
	}
}

func TestAReplacedFileKeepsItsMode(t *testing.T) {
	name := filepath.Join(t.TempDir(), "private")
	if err := errors.Join(os.WriteFile(name, nil, 0o600), Local(name).Write(t.Context(), strings.NewReader("new"))); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(name); err != nil || info.Mode() != 0o600 || info.Size() != 3 {
		t.Errorf("got %+v, %v", info, err)
	}
}

func content(t *testing.T, file Place) string {
	t.Helper()
	r, err := file.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestAFileThatIsReplacedAfterItWasListedIsCopiedWhole(t *testing.T) {
	bucket, _ := loopbackBucket(t, unwrapped)
	for _, root := range []Place{bucket, Local(t.TempDir())} {
		for _, newer := range []string{"a longer checkpoint", "tiny"} {
			from := Local(t.TempDir())
			save := func(text string) {
				if err := from.Join("file").Write(t.Context(), strings.NewReader(text)); err != nil {
					t.Error(err)
				}
			}
			save("checkpoint")
			var once sync.Once
			err := Copy(t.Context(), from, root, CopyOptions{Progress: func(Place, int64, int64) { once.Do(func() { save(newer) }) }})
			if got := content(t, root.Join("file")); err != nil || got != newer {
				t.Errorf("%s: got %q, %v; want %q", root, got, err, newer)
			}
		}
	}
}

func TestWriteGoesOnFromWhereAReaderIs(t *testing.T) {
	bucket, _ := loopbackBucket(t, unwrapped)
	for _, root := range []Place{bucket, Local(t.TempDir())} {
		section := io.NewSectionReader(strings.NewReader("head,body"), 0, 9)
		if _, err := io.CopyN(io.Discard, section, 5); err != nil {
			t.Fatal(err)
		}
		err := root.Join("file").Write(t.Context(), section)
		if got := content(t, root.Join("file")); err != nil || got != "body" {
			t.Errorf("%s: got %q, %v", root, got, err)
		}
	}
}

func TestARedirectIsNotToldTheQuery(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/signed" {
			http.Redirect(w, r, "/mirror", http.StatusFound)
		} else if r.Referer() != "" {
			t.Errorf("the mirror was told %s", r.Referer())
		}
	}))
	defer server.Close()
	client := server.Client()
	client.CheckRedirect = followRedirect
	response, err := client.Get(server.URL + "/signed?token=secret")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.Request.URL.Path != "/mirror" {
		t.Errorf("it ended at %s", response.Request.URL)
	}
}

func TestFilesLeavesOutKeysThatAreNoPaths(t *testing.T) {
	root, backend := loopbackBucket(t, unwrapped)
	for _, key := range []string{"top/dir/../up", "top/dir/./here", "top/dir/below/kept", "top/beside"} {
		_, err := backend.PutObject("bucket", key, map[string]string{}, strings.NewReader("x"), 1, nil)
		check(t, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second) // or a walk in circles would never end
	defer cancel()
	files, err := root.Join("top/dir").Files(ctx)
	if err != nil || len(files) != 1 || files[0].Name != "below/kept" {
		t.Errorf("got %v, %v", files, err)
	}
}

func TestRedact(t *testing.T) {
	for source, want := range map[string]string{
		"https://me:secret@host/a@1.tgz?token=secret": "https://host/a@1.tgz",
		"https://me:sec/ret@host/a.tgz?secret":        "https://host/a.tgz",
		"https://me:sec#ret@host/a.tgz":               "https://host/a.tgz",
		"https://host:8443/a@1.tgz":                   "https://host:8443/a@1.tgz",
		"https://host#secret":                         "https://host",
		"file:///what?.csv":                           "file:///what?.csv",
	} {
		if got := Redact(source); got != want {
			t.Errorf("%s: got %s", source, got)
		}
	}
}
