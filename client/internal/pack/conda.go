package pack

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/yarnctl/yarnctl/internal/base/paths"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// activateConda replaces bin/activate. Packages' own scripts for it are not written for set -eu.
const activateConda = `# Source this file from bash or zsh.
CONDA_PREFIX=$(cd -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")/.." >/dev/null && pwd)
export CONDA_PREFIX PATH="$CONDA_PREFIX/bin:$PATH"
unset PYTHONHOME
_options=${-//[^eu]/}
set +eu
if [ -d "$CONDA_PREFIX/etc/conda/activate.d" ]; then
    for _script in "$CONDA_PREFIX"/etc/conda/activate.d/*; do
        case $_script in *.sh) . "$_script" ;; esac
    done
fi
[ -z "$_options" ] || set "-$_options"
unset _options _script
hash -r
`

// condaUnpack is for scripts that were written for conda-pack's archives.
const condaUnpack = "#!/bin/sh\n# yarnctl puts the environment's paths right before a script starts.\n"

// condaCPUs maps conda's platforms to the names of uname -m.
var condaCPUs = map[string]string{"linux-64": "x86_64", "linux-32": "i686"}

// readConda also takes the environment as the user named it, since conda may have written a path with links in it.
func readConda(ctx context.Context, prefix, given string) (*contents, error) {
	c := newContents("conda", prefix)
	if spelt, err := filepath.Abs(given); err == nil && spelt != prefix && paths.Exists(spelt, "conda-meta") {
		c.ownMoves = append(c.ownMoves, &pb.Move{From: []byte(spelt), To: "."})
	}
	if err := c.readCondaRecords(); err != nil {
		return nil, err
	}
	if err := c.walk(ctx, ".", notOfTheEnvironment...); err != nil {
		return nil, err
	}
	_, hasPython := c.members["bin/python"]
	for name, m := range c.members {
		if hasPython && path.Dir(name) == "bin" && m.mode.IsRegular() {
			m = relocateScript(m)
		}
		// conda wrote the prefix into some of its own files as it installed them. Bytecode does not depend on it.
		m.binary = c.owners[name] != ""
		if m.mode.IsRegular() && path.Ext(name) != ".pyc" && (m.binary || path.Dir(name) == "bin") {
			m.moves = c.ownMoves
		}
		c.members[name] = m
	}
	c.readRecords()
	c.members["bin/activate"] = textMember(0o644, activateConda)
	c.members["bin/conda-unpack"] = textMember(0o755, condaUnpack)
	return c, nil
}

// readCondaRecords notes each package's files, and refuses a package that is not for Linux.
func (c *contents) readCondaRecords() error {
	entries, err := os.ReadDir(filepath.Join(c.prefix, "conda-meta"))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		var record struct {
			Name, Version, Subdir string
			Files                 []string
		}
		text, err := os.ReadFile(filepath.Join(c.prefix, "conda-meta", entry.Name()))
		if err != nil || json.Unmarshal(text, &record) != nil {
			continue // not a package's record
		}
		if cpu, forLinux := strings.CutPrefix(record.Subdir, "linux-"); forLinux {
			c.cpu = cmp.Or(condaCPUs[record.Subdir], cpu)
		} else if record.Subdir != "" && record.Subdir != "noarch" {
			return notForLinux(c.prefix, fmt.Sprintf("its %s is for %s", record.Name, record.Subdir))
		}
		if record.Name == "python" {
			c.version = record.Version
		}
		for _, name := range record.Files {
			c.owners[name] = record.Name
		}
	}
	return nil
}
