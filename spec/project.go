package spec

import "strings"

// The values of workdir and python that are no paths. A folder of such a name is written as ./none.
const (
	// PythonAuto is the active virtualenv or conda environment, or else the project's .venv, or else the node's Python.
	PythonAuto = "auto"
	// None turns off what the top of the spec gives.
	None = "none"
)

// project makes sources of the workdir and python under p, as of files.
func (r *resolver) project(p path, workdir, python *string) {
	if strings.EqualFold(*workdir, None) {
		*workdir = None
	} else if *workdir != "" {
		*workdir = r.source(p.to("workdir"), *workdir)
		if !strings.HasPrefix(*workdir, localPrefix) {
			r.add(p.to("workdir"), "must be a folder on this machine", "list what is elsewhere under files")
		}
	}
	switch word := strings.ToLower(*python); word {
	case "", PythonAuto, None:
		*python = word
	default:
		*python = r.source(p.to("python"), *python)
	}
}
