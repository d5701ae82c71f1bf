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

// image keeps to the characters of a Docker reference, since YARN writes it into a shell script as it is.
func (r *resolver) image(p path, image string) {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	if image != "" && (strings.Trim(image, alphanumeric+"._-/:@") != "" || !strings.Contains(alphanumeric, image[:1]) || strings.Contains(image, "://")) {
		r.add(p, "is not the name of a Docker image", "write it as python:3.12 or registry.example.com/team/image:tag")
	}
}
