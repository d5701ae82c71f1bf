package project

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

func shell(t *testing.T, dir, commands string) string {
	t.Helper()
	command := exec.Command("bash", "-ec", commands)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func newFolder(t *testing.T, files string) string {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	dir := t.TempDir()
	shell(t, dir, `for name in `+files+`; do mkdir -p "$(dirname "$name")"; touch "$name"; done`)
	return dir
}

func sentOf(t *testing.T, dir string) string {
	t.Helper()
	l, err := List(t.Context(), dir, nil)
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, m := range l.members {
		if !m.Info.IsDir() {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestWhatGitIgnoresStaysHome(t *testing.T) {
	dir := newFolder(t, `top.log app/{a.py,a.log,keep.log,forced.log,x.global,x.local,b1,bx} app/{build,data,deep/build,deep/er/out}/{f,g.txt}`)
	shell(t, dir, `git init -q; printf '*.log\n!keep.log\napp/data/\n**/er/**/f\n' > .gitignore; printf '/build\nb[!0-9]\n' > app/.gitignore
		echo '*.txt' > app/deep/.gitignore; echo '*.local' >> .git/info/exclude; mkdir -p ~/.config/git; echo '*.global' > ~/.config/git/ignore
		git add -f app/forced.log app/data/f`)
	want := strings.TrimSpace(shell(t, dir, `cd app; git ls-files --cached --others --exclude-standard | LC_ALL=C sort | xargs`))
	if got := sentOf(t, filepath.Join(dir, "app")); got != want || !strings.Contains(want, "data/f") {
		t.Errorf("sent %s\ngit has %s", got, want)
	}
}

func TestAWorktreeAndARepositoryWithinIt(t *testing.T) {
	dir := newFolder(t, "main/a")
	shell(t, dir, `cd main; git init -q; echo data/ > .gitignore; echo creds >> .git/info/exclude; git add .
		git -c user.name=test -c user.email=test@example.invalid commit -qm a; git worktree add -q ../other; cd ../other
		mkdir -p data inner/data; touch creds data/x inner/data/code.py inner/b.log; cd inner; git init -q; echo '*.log' >> .git/info/exclude`)
	if got := sentOf(t, filepath.Join(dir, "other")); got != ".gitignore a inner/data/code.py" {
		t.Errorf("sent %s", got)
	}
}

func TestWhatAWorkdirLeavesOutIsNotSentWithTheFolderAroundIt(t *testing.T) {
	dir := newFolder(t, "exp/{a.py,private.csv}")
	shell(t, dir, "echo private.csv > exp/"+IgnoreFile)
	inner, err := List(t.Context(), filepath.Join(dir, "exp"), nil)
	if err != nil {
		t.Fatal(err)
	}
	outer, err := List(t.Context(), dir, inner)
	if err != nil || outer.Sends(inner.Dir+"/private.csv") || !outer.Sends(inner.Dir+"/a.py") {
		t.Errorf("got %+v and %v", outer, err)
	}
}

func TestRules(t *testing.T) {
	const files = `a.py .env .env.prod __pycache__/a.pyc venv/pyvenv.cfg conda/conda-meta/x target/CACHEDIR.TAG data/{a.csv,b.bin,sub/c.csv,.env} p/_version.py`
	for own, want := range map[string]string{
		"":                      "a.py p/_version.py",
		"*.py":                  "",
		"!data/":                "a.py data/a.csv data/b.bin data/sub/c.csv p/_version.py",
		"!data/sub/c.csv":       "a.py data/sub/c.csv p/_version.py",
		"!/[[:alpha:]]*/b.bin":  "a.py data/b.bin p/_version.py",
		"!*.csv\np":             "a.py data/a.csv data/sub/c.csv",
		"!/data/*.bin\n!/.env":  ".env a.py data/b.bin p/_version.py",
		"!data\ndata/sub\n*.py": "data/a.csv data/b.bin",
	} {
		dir := newFolder(t, files)
		shell(t, dir, `printf 'data/\n*.csv\n_version.py\n.*ignore\n' > .gitignore; mkfifo pipe; ln -s nowhere '.#a.py'`)
		asOnWindows := "# a title\r\n\r\n" + strings.ReplaceAll(own, "\n", " \r\n")
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(asOnWindows)
		for _, saved := range []string{own, "\ufeff" + own, asOnWindows, utf16, strings.ReplaceAll(own, "\n", "\r")} {
			if err := os.WriteFile(filepath.Join(dir, IgnoreFile), []byte(saved), 0o600); err != nil {
				t.Fatal(err)
			}
			if got := sentOf(t, dir); got != want {
				t.Errorf("with %q it sent %q, want %q", saved, got, want)
			}
		}
	}
}

func TestAProjectThatItsCheckoutIgnoresIsSent(t *testing.T) {
	dir := newFolder(t, "work/app/{a.py,b.log}")
	shell(t, dir, `git init -q; echo '*' > .gitignore; echo '*.log' > work/app/.gitignore`)
	if got := sentOf(t, filepath.Join(dir, "work/app")); got != ".gitignore a.py" {
		t.Errorf("sent %s", got)
	}
}

func TestAHomeFolderIsNotSentByAccident(t *testing.T) {
	dir := newFolder(t, "a.py")
	shell(t, dir, "ln -s ~ mine; mkdir ~/.ssh; touch ~/b.py ~/.ssh/key")
	for _, folder := range []string{dir, os.Getenv("HOME"), "/"} {
		if got := sentOf(t, folder); !strings.Contains(got, "your home folder") {
			t.Errorf("of %s it sent %s", folder, got)
		}
	}
	shell(t, dir, "touch ~/"+IgnoreFile)
	if got := sentOf(t, os.Getenv("HOME")); got != IgnoreFile+" b.py" {
		t.Errorf("on purpose it sent %s", got)
	}
}

func FuzzIgnoreFileMeansTheSameHoweverItIsSaved(f *testing.F) {
	f.Add("*.log\n!keep.log\n")
	f.Add("# é\n\ndata/ \n[")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\r\ufeff") {
			return
		}
		file := filepath.Join(t.TempDir(), IgnoreFile)
		asOnWindows := strings.ReplaceAll(text, "\n", "\r\n")
		utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(asOnWindows)
		for _, saved := range []string{text, "\ufeff" + text, asOnWindows, utf16, strings.ReplaceAll(text, "\n", "\r")} {
			if err := os.WriteFile(file, []byte(saved), 0o600); err != nil {
				t.Fatal(err)
			}
			if got, err := readPatterns(file); err != nil || !slices.Equal(got, strings.Split(text, "\n")) {
				t.Errorf("of %q it read %q, %v", saved, got, err)
			}
		}
	})
}

func FuzzNoExceptionIsMissedInAnIgnoredFolder(f *testing.F) {
	f.Add("data/sub/c.csv", "data/sub/c.csv")
	f.Add("/d[!0-9]*/**/c", "data/a/b/c")
	f.Add("[[:alpha:]]/b", "a/b")
	f.Add("a/***/d", "a/b/c/d")
	f.Add("??/b", "é/b")
	f.Add("//", "a/b")
	f.Fuzz(func(t *testing.T, pattern, file string) {
		if pattern != strings.TrimSpace(pattern) || strings.ContainsAny(pattern, "\r\n") || !fs.ValidPath(file) {
			return
		}
		exception := matcherOf([]string{"!" + pattern})
		for i, c := range file {
			if c != '/' {
				continue
			}
			folder := file[:i]
			if exception.MatchDetail(folder + "/").Negate {
				return // all of it is sent
			}
			if !mayMatchBelow(pattern, folder) && exception.MatchDetail(file).Negate {
				t.Errorf("%q would not be searched", folder)
			}
		}
	})
}
