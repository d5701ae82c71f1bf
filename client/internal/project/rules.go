package project

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/git-pkgs/gitignore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/yarnctl/yarnctl/internal/base/paths"
)

// IgnoreFile lies at the top of a project. It adds to git's rules and overrules them.
const IgnoreFile = ".yarnctlignore"

const (
	// neverSent is version control, caches, editors' leavings and credentials.
	neverSent = `.git .hg .svn __pycache__ *.pyc .ipynb_checkpoints .cache .mypy_cache .pytest_cache .ruff_cache .tox .nox .pixi node_modules
		.DS_Store .#* .env .env.* *.env .envrc .ssh .aws .netrc .pypirc *.keytab`
	// built is what an editable install generates and git ignores, and without which its package cannot be imported.
	built = "_version.py *.cpython-*.so *.abi3.so *.egg-info/"
)

// markers are files by which a folder shows that it is an environment or a cache.
var markers = []string{"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}

// decision is what becomes of a file or a folder.
type decision int

const (
	sent decision = iota
	// forced is sent, with all that is in it, whatever git says.
	forced
	// searched is a folder that is left out, though an exception may send something in it.
	searched
	leftOut
)

// rules decides on the entries of a project, each after its folder.
type rules struct {
	never, built, own *gitignore.Matcher
	// exceptions are the patterns of the ! lines of IgnoreFile.
	exceptions []string
	// checkouts and folders are by their names in the project.
	checkouts map[string]*checkout
	folders   map[string]decision
}

func readRules(ctx context.Context, dir string) (*rules, error) {
	own, err := readPatterns(filepath.Join(dir, IgnoreFile))
	if err != nil {
		return nil, err
	}
	r := &rules{never: matcherOf(strings.Fields(neverSent)), built: matcherOf(strings.Fields(built)), own: matcherOf(own), folders: map[string]decision{}}
	r.checkouts = map[string]*checkout{}
	if faults := r.own.Errors(); len(faults) > 0 {
		return nil, fmt.Errorf("line %d of %s is no pattern: %s", faults[0].Line, filepath.Join(dir, IgnoreFile), faults[0].Message)
	}
	for _, line := range own {
		if pattern, ok := strings.CutPrefix(strings.TrimSpace(line), "!"); ok {
			r.exceptions = append(r.exceptions, pattern)
		}
	}
	return r, r.enter(ctx, dir, ".")
}

func matcherOf(lines []string) *gitignore.Matcher {
	m := gitignore.New("")
	m.AddPatterns([]byte(strings.Join(lines, "\n")), "")
	return m
}

// readPatterns returns a file's lines, or none if there is no such file.
func readPatterns(file string) ([]string, error) {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err == nil && slices.Contains(data, 0) {
		err = fmt.Errorf("%s is not text; save it as UTF-8", file)
	}
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n"), err
}

// enter takes in the rules of a folder that is sent. A repository within another goes by its own.
func (r *rules) enter(ctx context.Context, folder, name string) (err error) {
	if name == "." || paths.Exists(folder, ".git") {
		r.checkouts[name], err = openCheckout(ctx, folder, name)
		return err
	}
	return r.checkoutOf(name).enter(folder, name)
}

func (r *rules) checkoutOf(name string) *checkout {
	for name = path.Dir(name); r.checkouts[name] == nil; {
		name = path.Dir(name)
	}
	return r.checkouts[name]
}

func (r *rules) decide(name, file string, isFolder bool) decision {
	asked := name
	if isFolder {
		asked += "/"
	}
	own := r.own.MatchDetail(asked)
	around := r.folders[path.Dir(name)]
	switch {
	case own.Ignored:
		return leftOut
	case own.Negate:
		return forced
	case r.never.MatchPath(path.Base(name), isFolder), isFolder && slices.ContainsFunc(markers, func(marker string) bool { return paths.Exists(file, marker) }):
		return leftOut
	case around == forced:
		return forced
	case !r.checkoutOf(name).ignores(name, isFolder):
		return sent
	case around == sent && r.built.MatchPath(path.Base(name), isFolder):
		return forced
	case isFolder && slices.ContainsFunc(r.exceptions, func(pattern string) bool { return mayMatchBelow(pattern, name) }):
		return searched
	}
	return leftOut
}

// mayMatchBelow spares the search of a large ignored folder that no exception leads into.
func mayMatchBelow(pattern, folder string) bool {
	pattern = strings.TrimSuffix(pattern, "/")
	if !strings.Contains(pattern, "/") {
		return true
	}
	steps := strings.FieldsFunc(pattern, func(c rune) bool { return c == '/' })
	for i, name := range strings.Split(folder, "/") {
		if i < len(steps) && strings.Contains(steps[i], "**") {
			return true
		}
		if i >= len(steps)-1 || !matcherOf([]string{"/" + steps[i] + "/"}).MatchPath(name, true) {
			return false
		}
	}
	return true
}
