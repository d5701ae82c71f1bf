package spec

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Kept is the folder of an output that yarnctl keeps under the staging root. In a spec's text such outputs are a list.
const Kept = ""

// KeepsOutputs reports whether any of the service's outputs is [Kept].
func (s Service) KeepsOutputs() bool {
	return slices.Contains(slices.Collect(maps.Values(s.Outputs)), Kept)
}

// outputs returns the outputs under their clean names, each with a destination that has a scheme or is [Kept].
func (r *resolver) outputs(p path, outputs map[string]string) map[string]string {
	if len(outputs) == 0 {
		return nil
	}
	resolved := make(map[string]string, len(outputs))
	for _, key := range slices.Sorted(maps.Keys(outputs)) {
		name := filepath.Clean(key)
		switch _, taken := resolved[name]; {
		case !filepath.IsLocal(name) || name == "." || strings.HasPrefix(name, ".yarnctl"):
			r.add(p.to(key), "must name a file or folder inside the container's folder", "the key is what the script writes, and the value is where it goes")
		case taken:
			r.add(p.to(key), "names the same file as another output", "keep one")
		}
		resolved[name] = Kept
		if outputs[key] != Kept {
			resolved[name] = r.source(p.to(key), outputs[key])
		}
	}
	return resolved
}
