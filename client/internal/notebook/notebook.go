// Package notebook makes a service run JupyterLab, and brings the files that it changes back to the project's folder.
package notebook

import (
	_ "embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/findings"
	"github.com/yarnctl/yarnctl/client/internal/pack"
	"github.com/yarnctl/yarnctl/client/internal/ship"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// Service runs JupyterLab.
	Service = "notebook"
	// Port is the name of the port that it listens on.
	Port = "http"
	// TokenVariable is the secret from which Jupyter takes its token.
	TokenVariable = "JUPYTER_TOKEN"
	// SaveEvery is how often changed files are saved, unless the spec says otherwise.
	SaveEvery = time.Minute
)

//go:embed serve.py
var server string

// script keeps Jupyter's own files out of the project. Their folder is in /tmp since a socket's path must be short.
const script = `own=$(mktemp -d /tmp/yarnctl-notebook.XXXXXX)
trap 'rm -rf "$own"' EXIT
export JUPYTER_RUNTIME_DIR=$own JUPYTER_CONFIG_DIR=$own/config JUPYTER_DATA_DIR=$own/data IPYTHONDIR=$own/ipython
cat > "$own/serve.py" <<'PYTHON'
%sPYTHON
python "$own/serve.py"
`

// Adapt makes a resolved service the notebook.
func Adapt(s spec.Service, idle time.Duration) spec.Service {
	s.Script = fmt.Sprintf(script, server)
	s.Instances = new(1)
	s.Ports = map[string]spec.Protocol{Port: spec.TCP}
	s.Ready = &spec.Ready{Port: Port, HTTP: "/api"}
	s.Secrets = append(slices.Clone(s.Secrets), TokenVariable)
	env := map[string]string{"YARNCTL_NOTEBOOK_IDLE": fmt.Sprint(idle.Seconds())}
	maps.Copy(env, s.Env)
	s.Env = env
	s.Outputs = map[string]string{"**": spec.Kept}
	if s.OutputsEvery == 0 {
		s.OutputsEvery = spec.Duration(SaveEvery)
	}
	return s
}

// Check refuses an environment that is known to lack JupyterLab. An archive is taken on trust.
func Check(workdir, python string) error {
	if python == spec.PythonAuto {
		python = ship.FindPython(workdir)
	}
	var found findings.List
	prefix, isLocal := spec.File{Source: python}.LocalPath()
	if python == spec.None || python == "" {
		found.Refuse("python", "a notebook needs a Python environment with JupyterLab, and none is active", "activate one, or name it with --python")
	} else if _, err := os.Stat(filepath.Join(prefix, "bin", "jupyter-lab")); isLocal && pack.IsEnvironment(prefix) && err != nil {
		found.Refuse("python", prefix+" lacks JupyterLab", "install it there first, as with: pip install jupyterlab")
	}
	return found.Err()
}
