package pack

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const sitePackages = "lib/python3.9/site-packages/"

func writeEnvironment(t *testing.T, files map[string]string) (prefix string) {
	t.Helper()
	prefix, err := realPath(t.TempDir())
	must(t, err)
	for name, content := range files {
		file := filepath.Join(prefix, name)
		must(t, os.MkdirAll(filepath.Dir(file), 0o700))
		must(t, os.WriteFile(file, []byte(content), 0o600))
	}
	return prefix
}

func FuzzRelocatedSettingsNameOnlyTheNewHome(f *testing.F) {
	f.Add("home = /usr/local/bin\nversion = 3.9.1\ncommand = python -m venv /old\n")
	f.Add("version_info=3.12\r\nversion = a = b\rhome = /old\n=\nhome")
	f.Fuzz(func(t *testing.T, text string) {
		v := &virtualenv{contents: newContents("virtualenv", "/old"), settings: parseSettings(text)}
		v.Python = "/usr/bin/python3"
		v.relocate()
		want := map[string]string{"home": "/usr/bin"}
		for _, key := range []string{"implementation", "include-system-site-packages", "version", "version_info"} {
			if value, ok := v.settings[key]; ok {
				want[key] = value
			}
		}
		if got := parseSettings(string(v.members["pyvenv.cfg"].head)); !maps.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

// Records say only which layer a file goes into. They can neither add a file nor lose one.
func FuzzEachFileIsInOneLayer(f *testing.F) {
	f.Add("a/x.py,sha256=0,1\n../../../etc/b.conf,,\n", `{"name": "b", "subdir": "linux-64", "files": ["etc/b.conf"]}`)
	f.Add("\"a/x.py\n/etc/passwd\n../../../../up\n,", `{"name": "rest", "files": ["", ".", "../up", "gone", "etc"]}`)
	f.Add("", `{"name": "", "files": ["etc/b.conf"]}`)
	f.Add("a", `{"name": "b", "subdir": "osx-arm64"}`)
	f.Fuzz(func(t *testing.T, record, condaMeta string) {
		files := map[string]string{
			sitePackages + "a-1.dist-info/RECORD": record, "conda-meta/b.json": condaMeta,
			sitePackages + "a/x.py": "", sitePackages + "a/__pycache__/x.cpython-39.pyc": "", "etc/b.conf": "",
		}
		e, err := Split(t.Context(), writeEnvironment(t, files), nil)
		if err != nil {
			if !strings.Contains(err.Error(), " is for ") {
				t.Fatal(err)
			}
			return
		}
		var got []string
		for _, part := range e.Layers {
			for _, m := range part.members {
				got = append(got, m.name)
			}
		}
		want := slices.AppendSeq([]string{"bin/activate", "bin/conda-unpack"}, maps.Keys(files))
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func FuzzImportedFolders(f *testing.F) {
	f.Add("/work/a/src\r\nimport os\n# /no\n/usr/lib/python3\nrelative\n", "/work/b/\n.", `{"url": "file:///work/a%20b", "dir_info": {"editable": true}}`)
	f.Add("/a/b\n/a/../a\n/a", "", `{"url": "%", "dir_info": {"editable": true}}`)
	f.Fuzz(func(t *testing.T, pth, eggLink, directURL string) {
		c := newContents("virtualenv", writeEnvironment(t, map[string]string{
			sitePackages + "a.pth": "/always\n" + pth, sitePackages + "b.egg-link": eggLink, sitePackages + "c-1.dist-info/direct_url.json": directURL,
		}))
		must(t, c.walk(t.Context(), "."))
		folders := c.importedFolders()
		if !slices.Contains(folders, "/always") {
			t.Errorf("a folder is missing from %q", folders)
		}
		for i, folder := range folders {
			holdsEarlier := slices.ContainsFunc(folders[:i], func(earlier string) bool { return strings.HasPrefix(earlier+"/", folder+"/") })
			if !path.IsAbs(folder) || folder != path.Clean(folder) || holdsEarlier {
				t.Errorf("want clean absolute paths, each once and outer ones first: %q", folders)
			}
		}
	})
}
