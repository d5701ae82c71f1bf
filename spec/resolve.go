package spec

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

const (
	required = "is required"
	negative = "cannot be negative"
)

// Resolve checks s and returns a deep copy with every default filled in: no list, map or pointer that has a default
// is nil (outputs, ports and probes have none), and every source has a scheme. Relative sources start from dir; "" is the working directory.
// Resolving the result again changes nothing. Mistakes come as an [*Error].
func (s *Spec) Resolve(dir string) (*Spec, error) {
	return new(report).resolve(cmp.Or(s, &Spec{}), dir)
}

// CheckEnv applies the rules of a service's env to variables from elsewhere, such as those of an instance that is
// added while the application runs. Mistakes come as an [*Error].
func CheckEnv(env map[string]string) error {
	r := new(report)
	r.clone(reflect.ValueOf(env), path{"env"})
	r.env(path{"env"}, env)
	return r.err()
}

// resolver has a method for each part of a spec, which fills in its defaults and checks it.
type resolver struct {
	*report
	dir string
}

func (r *report) resolve(s *Spec, dir string) (*Spec, error) {
	var resolved Spec
	reflect.ValueOf(&resolved).Elem().Set(r.clone(reflect.ValueOf(*s), nil))
	if !r.overflowed {
		(&resolver{r, dir}).spec(&resolved)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	return &resolved, nil
}

func (r *resolver) spec(s *Spec) {
	s.Name = cmp.Or(s.Name, "skein")
	s.Queue = cmp.Or(s.Queue, "default")
	s.NodeHints = cmp.Or(s.NodeHints, new(true))
	s.Access.Exec = cmp.Or(s.Access.Exec, new(true))
	s.Access.Forward = cmp.Or(s.Access.Forward, new(true))
	r.network(path{"network"}, &s.Network)
	s.Tags = r.tags(path{"tags"}, s.Tags)
	r.noneEmpty(path{"file_systems"}, s.FileSystems)
	if s.Priority != nil {
		r.between(path{"priority"}, *s.Priority, 0, maxCount)
	}
	if p := (path{"max_attempts"}); s.MaxAttempts != 0 || r.isGiven(p) {
		r.between(p, s.MaxAttempts, 1, maxCount)
	}
	r.project(nil, &s.Workdir, &s.Python)
	s.Secrets = r.secrets(path{secretsKey}, s.Secrets)
	r.master(path{"master"}, &s.Master)
	r.framework(s)
	r.services(path{"services"}, s.Services)
	if len(s.Services) <= maxServices {
		r.gang(s)
		r.stages(s)
		r.checkSecretsAgainstEnv(s)
	}
	r.succeedWith(s)
	if len(s.Services) == 0 && s.Master.Script == "" && !r.overlapsUnreadable(path{"services"}) && !r.overlapsUnreadable(path{"master", "script"}) {
		r.add(path{"services"}, "there is nothing to run", "add a service, or a script under master")
	}
}

func (r *resolver) succeedWith(s *Spec) {
	if _, known := s.Services[s.SucceedWith]; s.SucceedWith != "" && !known && !r.overlapsUnreadable(path{"services"}) {
		r.add(path{"succeed_with"}, "there is no service "+showKey(s.SucceedWith), suggest(s.SucceedWith, slices.Sorted(maps.Keys(s.Services))))
	}
}

// reservedTagPrefix begins the tags in which the client stores an application's staging_dir.
const reservedTagPrefix = "yarnctl-root-"

func (r *resolver) tags(p path, tags []string) []string {
	distinct := map[string]bool{}
	for i, tag := range tags {
		distinct[strings.ToLower(tag)] = true // as YARN stores them
		if len(tag) > maxTagLength || strings.ContainsFunc(tag, func(c rune) bool { return c < ' ' || c > '~' }) {
			r.add(p.to(i), fmt.Sprintf("YARN takes only tags of up to %d printable ASCII characters", maxTagLength), "")
		} else if strings.HasPrefix(strings.ToLower(tag), reservedTagPrefix) {
			r.add(p.to(i), fmt.Sprintf("%q begins with %s, which stands for staging_dir", tag, reservedTagPrefix), "rename it")
		}
	}
	if len(distinct) > maxTags {
		r.add(p, fmt.Sprintf("YARN takes at most %d tags, not %d", maxTags, len(distinct)), "")
	}
	return withoutRepeats(tags)
}

func (r *resolver) master(p path, m *Master) {
	resources := p.to("resources")
	if m.Resources.Memory == 0 && !r.isGiven(resources.to("memory")) {
		m.Resources.Memory = 512
	}
	if m.Resources.VCores == 0 && !r.isGiven(resources.to("vcores")) {
		m.Resources.VCores = 1
	}
	r.resources(resources, m.Resources)
	m.Script = unixLines(m.Script)
	m.Files = r.files(p.to("files"), m.Files)
	r.project(p, &m.Workdir, &m.Python)
	r.env(p.to("env"), m.Env)
	m.Secrets = r.secrets(p.to(secretsKey), m.Secrets)
	resolveEnum(r, p.to("log_level"), &m.LogLevel, LogInfo, LogAll, LogTrace, LogDebug, LogWarn, LogError, LogFatal, LogOff)
	r.file(p.to("log_config"), m.LogConfig)
	if s := m.Security; s != nil {
		r.credential(p.to("security"), "cert", s.CertFile, s.CertBytes)
		r.credential(p.to("security"), "key", s.KeyFile, s.KeyBytes)
	}
}

func (r *resolver) credential(p path, name string, file *File, pem string) {
	fileKey, bytesKey := name+"_file", name+"_bytes"
	r.file(p.to(fileKey), file)
	if (file == nil) == (pem == "") && !r.overlapsUnreadable(p.to(fileKey)) && !r.overlapsUnreadable(p.to(bytesKey)) {
		r.add(r.blame(p, p.to(fileKey), p.to(bytesKey)), fmt.Sprintf("needs exactly one of %s and %s", fileKey, bytesKey), "")
	}
}

func (r *resolver) resources(p path, res Resources) {
	switch memory := p.to("memory"); {
	case res.Memory == 0 && !r.isGiven(memory):
		r.add(memory, required, "add it, as in memory: 2 GiB")
	case res.Memory < 1:
		r.add(memory, "must be at least 1 MiB", "")
	case res.Memory > maxCount:
		r.add(memory, "is more than YARN can count", "a number with no unit is MiB, not bytes")
	}
	if vcores := p.to("vcores"); res.VCores == 0 && !r.isGiven(vcores) {
		r.add(vcores, required, "add it, as in vcores: 1")
	} else {
		r.between(vcores, res.VCores, 1, maxCount)
	}
	r.between(p.to("gpus"), res.GPUs, 0, maxCount)
	r.between(p.to("fpgas"), res.FPGAs, 0, maxCount)
}

func (r *report) env(p path, env map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		switch {
		case name == "":
			r.add(p.to(name), "a variable needs a name", "")
		case strings.Contains(name, "="):
			r.add(p.to(name), "a variable's name cannot hold =", `write it as "NAME: value"`)
		case len(name)+len("=")+len(env[name]) > maxVariable:
			r.add(p.to(name), "Linux cannot pass a variable of 128 KiB or more", moveData)
		}
	}
}

func (r *report) between(p path, value, least, most int) bool {
	switch {
	case value < least:
		r.add(p, fmt.Sprintf("must be at least %d, not %d", least, value), "")
	case value > most:
		r.add(p, fmt.Sprintf("must be at most %d, not %d", most, value), "")
	default:
		return true
	}
	return false
}

func (r *report) noneEmpty(p path, items []string) {
	for i, item := range items {
		if item == "" {
			r.add(p.to(i), "the item is empty", "remove it")
		}
	}
}

// resolveEnum accepts one of choices in any letter case. The first is the default.
func resolveEnum[E ~string](r *resolver, p path, value *E, choices ...E) {
	given := string(*value)
	*value = cmp.Or(E(strings.ToUpper(given)), choices[0])
	if !slices.Contains(choices, *value) {
		var names []string
		for _, choice := range choices {
			names = append(names, strings.ToLower(string(choice)))
		}
		r.add(p, fmt.Sprintf("unknown value %q", shorten(given)), suggest(given, names))
	}
}

// resolveWord is resolveEnum for values that are kept in lower case. It reports whether the value is one of choices.
func resolveWord[E ~string](r *resolver, p path, value *E, choices ...E) bool {
	upper := make([]E, len(choices))
	for i, choice := range choices {
		upper[i] = E(strings.ToUpper(string(choice)))
	}
	resolveEnum(r, p, value, upper...)
	*value = E(strings.ToLower(string(*value)))
	return slices.Contains(choices, *value)
}

// unixLines removes the carriage returns from a script's line ends: bash would take them as part of the last word.
func unixLines(script string) string {
	lines := strings.Split(script, "\n")
	for i := range len(lines) - 1 {
		lines[i] = strings.TrimRight(lines[i], "\r")
	}
	return strings.Join(lines, "\n")
}

func withoutRepeats(items []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(items, func(item string) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
