package conf

import (
	"os"
	"os/user"
	"strings"
)

// maxSubstitutions is Hadoop's own limit; it ends circular references.
const maxSubstitutions = 20

// expand replaces ${name} references, innermost first. The first that has no value stops the
// expansion and stays as written.
func (c *Config) expand(value string) string {
	expanded := value
	for range maxSubstitutions {
		before, name, after, found := cutReference(expanded)
		if !found {
			return expanded
		}
		replacement, ok := c.variable(name)
		if !ok {
			return expanded
		}
		if strings.Contains(replacement, "${"+name+"}") {
			return value
		}
		expanded = before + replacement + after
	}
	return value
}

func cutReference(s string) (before, name, after string, found bool) {
	for from := 0; ; {
		i := strings.Index(s[from:], "${")
		if i < 0 {
			return "", "", "", false
		}
		start := from + i + len("${")
		length := strings.IndexAny(s[start:], "}$ ")
		if length > 0 && s[start+length] == '}' {
			return s[:from+i], s[start : start+length], s[start+length+1:], true
		}
		from = start
	}
}

func (c *Config) variable(name string) (string, bool) {
	if value, ok := processVariable(name); ok {
		return value, true
	}
	p, ok := c.lookup(name)
	return p.value, ok
}

// processVariable supplies the environment and what a JVM would have as system properties.
func processVariable(name string) (string, bool) {
	if reference, ok := strings.CutPrefix(name, "env."); ok {
		return environmentVariable(reference)
	}
	switch name {
	case "user.name":
		if u, err := user.Current(); err == nil {
			return u.Username, true
		}
		return os.LookupEnv("USER")
	case "user.home":
		home, err := os.UserHomeDir()
		return home, err == nil
	case "user.dir":
		dir, err := os.Getwd()
		return dir, err == nil
	case "java.io.tmpdir":
		return "/tmp", true
	case "file.separator":
		return "/", true
	case "path.separator":
		return ":", true
	}
	return "", false
}

// environmentVariable reads X, X-fallback (if unset) or X:-fallback (if unset or empty).
func environmentVariable(reference string) (string, bool) {
	name, fallback, hasFallback := strings.Cut(reference, "-")
	if !hasFallback {
		return os.LookupEnv(name)
	}
	name, emptyIsUnset := strings.CutSuffix(name, ":")
	if value, set := os.LookupEnv(name); value != "" || set && !emptyIsUnset {
		return value, true
	}
	return fallback, true
}
