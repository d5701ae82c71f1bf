package env

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yarnctl/yarnctl/internal/agent/proc"
	"github.com/yarnctl/yarnctl/internal/base/paths"
	"github.com/yarnctl/yarnctl/internal/container/layer"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// systemRoots are where Linux distributions keep their certificates.
var systemRoots = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}

// activateConda runs what packages want run at activation, and prints the variables.
const activateConda = `for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script"; done >/dev/null 2>&1; exec env -0`

// AddPython does what activating the container's Python environment would, if it has one. Variables that are in
// fromSpec stay.
func (v Variables) AddPython(tree *proc.Tree, f *Folder, files []*pb.File, fromSpec map[string]string) error {
	prefix := filepath.Join(f.pythonFolder(), layer.Environment)
	if inPlace := withRole(files, pb.FileRole_FILE_ROLE_PYTHON_IN_PLACE); len(inPlace) > 0 {
		prefix = inPlace[0].GetPath()
	} else if !f.assembled[f.pythonFolder()] {
		return nil
	}
	if err := checkInterpreter(prefix); err != nil {
		return err
	}
	own, rest, _ := strings.Cut(v["PATH"], ":")
	v["PATH"] = own + ":" + filepath.Join(prefix, "bin") + ":" + rest
	delete(v, "PYTHONHOME")
	if !paths.Exists(prefix, "conda-meta") {
		v["VIRTUAL_ENV"] = prefix
		// An interpreter that was built elsewhere looks for the roots where that system had them.
		if at := slices.IndexFunc(systemRoots, func(file string) bool { return paths.Exists(file) }); at >= 0 && paths.Exists(f.pythonFolder(), layer.Interpreter) {
			v.setUnlessIn(v, "SSL_CERT_FILE", systemRoots[at])
		}
		return nil
	}
	wasActive := v["CONDA_PREFIX"] == prefix
	v["CONDA_PREFIX"] = prefix
	if wasActive {
		return nil
	}
	for name, value := range condaVariables(prefix) {
		v.setUnlessIn(fromSpec, name, value)
	}
	if !paths.Exists(prefix, "etc/conda/activate.d") {
		return nil
	}
	return v.activate(tree, fromSpec)
}

// condaVariables returns those that packages set, and those of conda env config vars. Most environments have none.
func condaVariables(prefix string) map[string]string {
	var state struct {
		Variables map[string]string `json:"env_vars"`
	}
	ofPackages, _ := os.ReadDir(filepath.Join(prefix, "etc/conda/env_vars.d"))
	for _, file := range ofPackages {
		text, _ := os.ReadFile(filepath.Join(prefix, "etc/conda/env_vars.d", file.Name()))
		_ = json.Unmarshal(text, &state.Variables)
	}
	text, _ := os.ReadFile(filepath.Join(prefix, "conda-meta/state"))
	_ = json.Unmarshal(text, &state)
	maps.DeleteFunc(state.Variables, func(_, value string) bool { return value == "***unset***" })
	return state.Variables
}

func checkInterpreter(prefix string) error {
	if !paths.Exists(prefix, "bin") {
		return errors.New("the Python environment has no folder bin at its top; pack it with yarnctl pack, or give its folder as python")
	}
	target, err := os.Readlink(filepath.Join(prefix, "bin", "python"))
	if err == nil && !paths.Exists(prefix, "bin", "python") {
		return fmt.Errorf("the virtualenv's interpreter is missing: this node has no %s; "+
			"make the environment with a Python from uv, pyenv or conda, which is sent along, or with one that the nodes have", target)
	}
	return nil
}

func (v Variables) activate(tree *proc.Tree, fromSpec map[string]string) error {
	answer, err := ask(tree, v, "bash", "-c", activateConda)
	if err != nil {
		return fmt.Errorf("activating the conda environment %w", err)
	}
	activated := Variables{}
	for pair := range strings.SplitSeq(answer, "\x00") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			activated[name] = value
		}
	}
	maps.DeleteFunc(activated, func(name, _ string) bool {
		_, given := fromSpec[name]
		return (given && name != "PATH") || name == "PWD" || name == "SHLVL" || name == "_"
	})
	maps.Copy(v, activated)
	return nil
}
