package project

import (
	"context"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/git-pkgs/gitignore"

	"github.com/yarnctl/yarnctl/internal/base/paths"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// gitTimeout is ample for git to list a large checkout.
const gitTimeout = 20 * time.Second

// checkout knows what git ignores in one repository, or would in a folder that is none.
type checkout struct {
	matcher *gitignore.Matcher
	// top is its first folder in the project, and within is that folder's path in the repository.
	top, within string
	// tracked has what git tracks though a pattern matches it, and the folders of that, by their paths from top.
	tracked map[string]bool
}

// openCheckout reads the rules of the folders from the repository's top down to dir, whose name in the project is given.
// A folder that its repository ignores whole, as under a home folder kept in git, goes by its own rules alone.
func openCheckout(ctx context.Context, dir, name string) (*checkout, error) {
	root := dir
	for root != "/" && !paths.Exists(root, ".git") {
		root = filepath.Dir(root)
	}
	if !paths.Exists(root, ".git") {
		root = dir
	}
	c := &checkout{matcher: gitignore.New(root), top: name, tracked: trackedThoughIgnored(ctx, dir)}
	if !paths.Exists(root, ".git/info") { // a worktree or a submodule keeps that elsewhere
		c.matcher.AddFromFile(strings.TrimSpace(askGit(ctx, dir, "rev-parse", "--path-format=absolute", "--git-path", "info/exclude")), "")
	}
	below, _ := filepath.Rel(root, dir) // both are absolute
	for step := range strings.SplitSeq(path.Clean("/"+below), "/") {
		c.within = path.Join(c.within, step)
		if step != "" && c.matcher.MatchPath(c.within, true) {
			c.matcher = gitignore.New(dir)
			c.within = ""
			return c, c.enter(dir, name)
		}
		if err := c.enter(filepath.Join(root, c.within), name); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// fromTop turns a name in the project into a path from top.
func (c *checkout) fromTop(name string) string {
	below, _ := filepath.Rel(c.top, name) // both are relative
	return strings.TrimPrefix(path.Clean("/"+below), "/")
}

// enter takes in the .gitignore of a folder.
func (c *checkout) enter(folder, name string) error {
	lines, err := readPatterns(filepath.Join(folder, ".gitignore"))
	c.matcher.AddPatterns([]byte(strings.Join(lines, "\n")), path.Join(c.within, c.fromTop(name)))
	return err
}

func (c *checkout) ignores(name string, isFolder bool) bool {
	return !c.tracked[c.fromTop(name)] && c.matcher.MatchPath(path.Join(c.within, c.fromTop(name)), isFolder)
}

func trackedThoughIgnored(ctx context.Context, dir string) map[string]bool {
	tracked := map[string]bool{}
	for name := range strings.SplitSeq(askGit(ctx, dir, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard"), "\x00") {
		for ; name != "" && name != "."; name = path.Dir(name) {
			tracked[name] = true
		}
	}
	return tracked
}

// askGit returns nothing outside a repository, and on a machine without git.
func askGit(ctx context.Context, dir string, args ...string) string {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	answer, _ := exec.CommandContext(ctx, "git", append([]string{"-C", dir, "-c", "core.fsmonitor=false"}, args...)...).Output()
	return string(answer)
}

// CommitOf returns the state of the checkout that a folder is in, or nil if it is in none.
func CommitOf(ctx context.Context, dir string) *pb.Commit {
	// One call tells both. It takes no lock, which the user's own git could trip on.
	status := askGit(ctx, dir, "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--", ".")
	var commit *pb.Commit
	for line := range strings.Lines(status) {
		if hash, ok := strings.CutPrefix(line, "# branch.oid "); ok && !strings.HasPrefix(hash, "(") {
			commit = &pb.Commit{Hash: strings.TrimSpace(hash)}
		} else if commit != nil && !strings.HasPrefix(line, "#") {
			commit.Dirty = true
		}
	}
	return commit
}
