package spec

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// outputs returns the outputs under their clean names, each with a destination that has a scheme.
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
		resolved[name] = r.source(p.to(key), outputs[key])
	}
	return resolved
}
