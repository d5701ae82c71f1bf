package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yarnctl/yarnctl/client"
)

// inFolder returns the same user in a new folder under their own.
func (u *user) inFolder(name string) *user {
	u.t.Helper()
	u.write(filepath.Join(name, ".gitignore"), "")
	other := *u
	other.dir = filepath.Join(u.dir, name)
	return &other
}

// runCommand runs words that must succeed, and returns what they printed, without the instance's name.
func (u *user) runCommand(flagsAndWords ...string) string {
	u.t.Helper()
	return strings.ReplaceAll(u.ok(append([]string{"run", "--memory", "512"}, flagsAndWords...)...), "[main_0] ", "")
}

func checkWorkdir(t *testing.T, u *user) {
	u = u.inFolder("my project")
	for _, name := range []string{"tmp/own", "launch_container.sh", "données: $x.txt", "data/big.csv", "data/small.csv", ".env", ".git/config", "old/pyvenv.cfg", "results/old.pkl"} {
		u.write(name, name)
	}
	u.write(".gitignore", "data/\n")
	u.write(".yarnctlignore", "!data/small.csv\n")
	u.prepare(`printf '#!/bin/sh\nprintf "<%%s>" "$@" | cat -v; echo\n' > show; chmod +x show; ln -s tmp/own link; touch $'latin\xe9'`)

	r := u.exits(0, "run", "--memory", "512", "--", "./show", "a b", "$(id)", "", "it's", "*", "--local", "x\ry")
	contains(t, r.stdout, "<a b><$(id)><><it's><*><--local><x^My>")
	contains(t, r.stderr, "sending "+u.dir, "not .env, .git, old", "the node's own Python")

	const list = `find . ! -type d | LC_ALL=C sort | cat -v | tr '\n' '|'; cat link; test -w link -a ! -x link && echo " is writable"`
	contains(t, u.runCommand("--", "bash", "-c", list),
		"./.gitignore|./.yarnctlignore|./data/small.csv|./donnM-CM-)es: $x.txt|./latinM-i|./launch_container.sh|./link|./results/old.pkl|./show|./tmp/own|tmp/own is writable")

	// A restart in place starts from a fresh copy.
	const spoil = `cat tmp/own; echo " on try $YARNCTL_RESTARTS"; echo spoilt > tmp/own; rm show; test $YARNCTL_RESTARTS = 1`
	u.write("tmp/own", "edited")
	contains(t, u.runCommand("--max-restarts", "1", "--", "bash", "-ec", spoil), "edited on try 0", "edited on try 1")
	contains(t, u.read("tmp/own"), "edited")
	contains(t, u.exits(1, "run", "--memory", "512", "--", "cat", "data/big.csv").stderr, "!PATH in .yarnctlignore")
}

func TestWorkdirOfALocalRun(t *testing.T) {
	t.Parallel()
	checkWorkdir(t, localUser(t))
}

func checkPlainFiles(t *testing.T, u *user) {
	u.write("a/main.py", "import helper; print(helper.WORD, open('data/train.csv').read(), open('data/more/x').read())")
	u.write("b/helper.py", "WORD = 'imported'")
	u.write("train.csv", "rows")
	u.write("more/x", "of a folder")
	u.write("project/data/train.csv", "of the project")
	const files = "files: {main.py: a/main.py, helper.py: b/helper.py, data/train.csv: train.csv, data/more: more}"
	for _, workdir := range []string{"none", "project"} {
		contains(t, u.ok("run", u.oneWorker(files+", workdir: "+workdir, "python3 main.py")), "imported rows of a folder")
	}
}

func TestPlainFilesOfALocalRun(t *testing.T) {
	t.Parallel()
	checkPlainFiles(t, localUser(t))
}

func TestPatternsOfOutputsPassOverTheProject(t *testing.T) {
	t.Parallel()
	u := localUser(t)
	for _, name := range []string{"old.pkl", "changed.pkl", "results/old.pkl"} {
		u.write("project/"+name, "")
	}
	const script = "echo > changed.pkl; touch new.pkl results/new.txt; mkdir results/more; touch results/more/.hidden"
	u.ok("run", u.oneWorker(fmt.Sprintf(`workdir: project, files: {given.pkl: project/old.pkl}, outputs: {"*": "%s/saved"}`, u.dir), script))
	if got := u.prepare(`cd saved/*/w_0; find . -type f | sort | xargs`); got != "./changed.pkl ./new.pkl ./results/more/.hidden ./results/new.txt\n" {
		t.Errorf("saved %s", got)
	}
}

func TestWhichPythonIsTaken(t *testing.T) {
	t.Parallel()
	home := localUser(t)
	u := home.inFolder("project")
	u.prepare("python3 -m venv --without-pip .venv; python3 -m venv --without-pip ../active")
	u.write("../base/conda-meta/history", "")
	prefix := func(u *user, flags ...string) string {
		return u.runCommand(append(flags, "--", "python", "-c", "import sys; print(sys.prefix)")...)
	}
	active := filepath.Join(home.dir, "active")
	contains(t, prefix(u), "project/.venv")
	contains(t, prefix(u.with("VIRTUAL_ENV="+active)), active)
	contains(t, prefix(u.with("CONDA_PREFIX="+home.dir+"/base", "CONDA_DEFAULT_ENV=base")), "project/.venv")
	contains(t, prefix(u, "--python", "../active"), active)
	lacks(t, u.runCommand("--python", "none", "--", "env"), "VIRTUAL_ENV")
	contains(t, u.with("VIRTUAL_ENV=/gone").exits(2, "run", "--", "true").stderr, "/gone is neither a virtualenv")

	u.ok("pack", ".venv", "-o", "../env.tar.gz", "--python", "/absent/python3")
	contains(t, u.exits(1, "run", "--python", "../env.tar.gz", "--", "python").stderr, "interpreter is missing", "/absent/python3")
}

func TestInitWritesTheDefaultSpec(t *testing.T) {
	t.Parallel()
	u := localUser(t).inFolder("2024")
	contains(t, u.exits(2, "run").stderr, "there is no yarnctl.yaml", "run -- python train.py")
	u.ok("init", "-n", "2", "--memory", "4GiB", "--env", "ZIP=010", "--env", "ON=no: #", "--", "sh", "-c", "echo \"$ZIP $ON\"\necho $YARNCTL_SIZE")
	contains(t, u.ok("validate"), "yarnctl.yaml is valid: 1 service, 2 instances")
	contains(t, u.ok("run"), "[main_1] 010 no: #", "[main_0] 2")
	plan := decode[client.Plan](t, u.ok("plan", "--json"))
	if plan.Services["main"].Memory != 4096 || len(plan.Files) != 1 {
		t.Errorf("plan %+v", plan)
	}
	written := u.read("yarnctl.yaml")
	contains(t, u.exits(2, "init", "--", "true").stderr, "exists already")
	contains(t, u.read("yarnctl.yaml"), written)
	contains(t, u.ok("run", "--framework", "tensorflow", "--", "printenv", "TF_CONFIG"), `"worker"`)
}

func TestRefusalsOfTheCommandForm(t *testing.T) {
	t.Parallel()
	home := localUser(t)
	contains(t, home.exits(2, "run", "--", "true").stderr, "is your home folder")
	u := home.inFolder("project")
	for args, want := range map[string]string{
		"run python train.py": "a command goes after --", "run a.yaml -- true": "not both", "submit --": "the command after -- is missing",
		"plan -n 2 a.yaml": "--instances is for a command", "run --memory lots -- true": "resources.memory", "run --env SECRET -- true": "NAME=VALUE",
		"run --workdir absent -- true": "cannot be opened", "init": "give the command after --",
	} {
		contains(t, u.exits(2, strings.Fields(args)...).stderr, want)
	}
	must(t, os.Truncate(u.write("models/a.bin", ""), 501_000_000))
	contains(t, u.exits(2, "run", "--", "true").stderr, "over 500 MB", "most of it in models (", ".yarnctlignore")
}
