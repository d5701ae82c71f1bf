package spec

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

const secretsKey = "secrets"

// secrets checks the names. It keeps nil, which inherits the spec's secrets, apart from an empty list, which does not.
func (r *resolver) secrets(p path, names []string) []string {
	for i, name := range names {
		if variableName(name) != strings.ToUpper(name) || name == "" || unicode.IsDigit(rune(name[0])) {
			// It is not quoted, since it may be the secret itself.
			r.add(p.to(i), "must be the name of a variable: letters, digits and _", "the value comes from your environment, so write only the name")
		} else if strings.HasPrefix(name, "YARNCTL_") {
			r.add(p.to(i), "names that start with YARNCTL_ are reserved", "choose another name")
		}
	}
	return withoutRepeats(names)
}

func (r *resolver) checkSecretsAgainstEnv(s *Spec) {
	check := func(p path, own []string, env map[string]string) {
		if own == nil {
			own = s.Secrets
		}
		for _, name := range own {
			if _, both := env[name]; both {
				r.add(p.to("env", name), "is one of the secrets too", "remove it here; a secret's value comes from your environment")
			}
		}
	}
	check(path{"master"}, s.Master.Secrets, s.Master.Env)
	for _, name := range slices.Sorted(maps.Keys(s.Services)) {
		check(path{"services", name}, s.Services[name].Secrets, s.Services[name].Env)
	}
}
