package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Warnings lists what is allowed in a resolved spec, but is seldom meant.
func (s *Spec) Warnings() []string {
	warnings := unexpanded(path{"master"}, s.Master.Env)
	for _, name := range slices.Sorted(maps.Keys(s.Services)) {
		p := path{"services", name}
		warnings = append(warnings, unexpanded(p, s.Services[name].Env)...)
		for _, needed := range s.Services[name].Depends {
			if s.Services[needed].Tasks != nil {
				warnings = append(warnings, fmt.Sprintf("%s: it starts as soon as %s does, before the tasks have results; to wait for those, write after: [%[2]s]",
					p.to("depends"), showKey(needed)))
			}
		}
	}
	return warnings
}

// unexpanded warns of the values that are only a reference to a variable.
func unexpanded(p path, env map[string]string) (warnings []string) {
	for _, key := range slices.Sorted(maps.Keys(env)) {
		name, opens := strings.CutPrefix(env[key], "${")
		name, closes := strings.CutSuffix(name, "}")
		if opens && closes && name != "" && variableName(name) == strings.ToUpper(name) {
			warnings = append(warnings, fmt.Sprintf("%s: the text ${%s} arrives as it is; to pass a variable of yours on, list it under secrets", p.to("env", key), shorten(name)))
		}
	}
	return warnings
}
