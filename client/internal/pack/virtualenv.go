package pack

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yarnctl/yarnctl/internal/base/paths"
)

// activate replaces bin/activate, and finds the environment from its own path. It is for bash, which runs every script.
const activate = `# Source this file from bash or zsh.
_here=$(cd -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")/.." >/dev/null && pwd)
if [ ! -x "$_here/bin/python" ]; then
    echo "This virtualenv needs Python at $(readlink -- "$_here/bin/python"), and ${HOSTNAME:-this machine} has none there." >&2
    echo "Pack it with --python and a path that the nodes have, or give its folder as python in the spec." >&2
    unset _here
    # A script would go on under whatever Python the node has. A person keeps their shell.
    case $- in *i*) return 1 ;; *) exit 1 ;; esac
fi
export VIRTUAL_ENV="$_here"
_OLD_VIRTUAL_PATH=$PATH
export PATH="$VIRTUAL_ENV/bin:$PATH"
unset PYTHONHOME _here
deactivate() {
    PATH=$_OLD_VIRTUAL_PATH
    unset VIRTUAL_ENV _OLD_VIRTUAL_PATH
    unset -f deactivate
    hash -r
}
hash -r
`

type virtualenv struct {
	*contents
	settings map[string]string // of pyvenv.cfg
}

// openVirtualenv lists a virtualenv, and refuses one that is not for Linux. python is as for [Pack].
func openVirtualenv(ctx context.Context, prefix, python string) (*virtualenv, error) {
	if paths.Exists(prefix, "Scripts") && !paths.Exists(prefix, "bin") {
		return nil, notForLinux(prefix, "it is for Windows")
	}
	v := &virtualenv{contents: newContents("virtualenv", prefix)}
	v.Python = python
	if err := v.walk(ctx, ".", notOfTheEnvironment...); err != nil {
		return nil, err
	}
	v.readRecords()
	v.settings = parseSettings(string(v.members["pyvenv.cfg"].peek(maxRecord)))
	v.version = cmp.Or(v.settings["version"], v.settings["version_info"])
	return v, v.checkPlatform()
}

// readVirtualenvAndInterpreter returns no interpreter if the nodes are to use their own.
func readVirtualenvAndInterpreter(ctx context.Context, prefix string) (environment, interpreter *contents, err error) {
	v, err := openVirtualenv(ctx, prefix, "")
	if err != nil {
		return nil, nil, err
	}
	interpreter, err = v.useInterpreter(ctx)
	return v.contents, interpreter, err
}

// readVirtualenv leaves the interpreter to the nodes.
func readVirtualenv(ctx context.Context, prefix, python string) (*contents, error) {
	if python != "" && (!filepath.IsAbs(python) || strings.Contains(python, "\n")) {
		return nil, refuse("--python must be the interpreter's absolute path on the nodes, such as /usr/bin/python3.11")
	}
	v, err := openVirtualenv(ctx, prefix, python)
	if err != nil {
		return nil, err
	}
	v.Python = cmp.Or(python, v.interpreter())
	if v.Python == "" {
		return nil, refuse("%s does not say which interpreter it was made from; give the nodes' with --python", prefix)
	}
	v.relocate()

	version := strings.Split(v.version, ".")
	v.warn("a virtualenv holds no interpreter: every node must have Python %s at %s; if theirs is elsewhere give --python, or give its folder as python in the spec, which sends the interpreter too",
		strings.Join(version[:min(len(version), 2)], "."), v.Python)
	if strings.EqualFold(v.settings["include-system-site-packages"], "true") {
		v.warn("it also uses the system's packages, which are not in the archive; the nodes must have them")
	}
	return v.contents, nil
}

// Underneath returns the environment on which uv run --with has laid a virtualenv, or "" for any other.
func Underneath(prefix string) string {
	text, _ := os.ReadFile(filepath.Join(prefix, "pyvenv.cfg")) // a conda environment has none
	return parseSettings(string(text))["extends-environment"]
}

func parseSettings(text string) map[string]string {
	settings := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, ok := strings.Cut(line, "="); ok {
			settings[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return settings
}

// interpreter returns the first path outside the environment that bin/python links to. Links are not followed further,
// since a name such as /usr/bin/python3 is the likelier to exist on the nodes.
func (v *virtualenv) interpreter() string {
	const mostLinks = 8
	name := "bin/python"
	for range mostLinks {
		target := v.members[name].target
		if path.IsAbs(target) {
			return target
		} else if target == "" {
			break
		}
		name = path.Join(path.Dir(name), target)
	}
	return cmp.Or(v.settings["base-executable"], v.settings["executable"]) // it was copied in
}

func isMachO(start []byte) bool {
	return slices.Contains([]string{"\xcf\xfa\xed\xfe", "\xce\xfa\xed\xfe", "\xca\xfe\xba\xbe"}, string(start))
}

// checkPlatform refuses what was built for macOS. Pure Python passes, if the nodes' interpreter has been named.
func (v *virtualenv) checkPlatform() error {
	for _, name := range v.namesWith(".so") {
		if path.Ext(name) != ".so" {
			continue
		}
		if isMachO(v.members[name].peek(4)) {
			return notForLinux(v.prefix, name+" is for macOS")
		}
		// A few packages hold other libraries for several CPUs.
		if v.cpu == "" && (strings.Contains(name, ".cpython-") || strings.Contains(name, ".abi3.")) {
			v.cpu = cpuOf(v.members[name].source)
		}
	}
	python := member{source: filepath.Join(v.prefix, "bin", "python"), size: 4}
	if v.Python == "" && isMachO(python.peek(4)) {
		return notForLinux(v.prefix, "its interpreter is for macOS; if it is pure Python, yarnctl pack --python can name the nodes' instead")
	}
	return nil
}

// relocate takes the environment's own path out of it.
func (v *virtualenv) relocate() {
	for name, m := range v.members {
		switch base := strings.ToLower(path.Base(name)); {
		case path.Dir(name) != "bin":
		case isInterpreter(base):
			v.members[name] = member{mode: fs.ModeSymlink, target: "python"}
		case strings.HasPrefix(base, "activate."), base == "deactivate.bat":
			delete(v.members, name)
		case m.mode.IsRegular():
			v.members[name] = relocateScript(m)
		}
	}
	v.members["bin/python"] = member{mode: fs.ModeSymlink, target: v.Python}
	v.members["bin/activate"] = textMember(0o644, activate)

	settings := []string{"home = " + path.Dir(v.Python)}
	for _, key := range []string{"implementation", "include-system-site-packages", "version", "version_info"} {
		if value, ok := v.settings[key]; ok {
			settings = append(settings, key+" = "+value)
		}
	}
	v.members["pyvenv.cfg"] = textMember(0o644, strings.Join(settings, "\n")+"\n")
}
