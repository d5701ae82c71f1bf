package revision

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/yarnctl/yarnctl/spec"
)

// Change is one difference between two revisions. client.SpecChange has the same fields, and describes them.
type Change struct {
	Service string
	Field   string
	Detail  string
}

// The details of a change that has no field.
const (
	Added   = "added"
	Removed = "removed"
)

// Replaces reports whether the service's instances must be replaced for it.
func (c Change) Replaces() bool {
	return c.Field != "" && c.Field != "instances" && c.Field != "max_restarts" && c.Field != "allow_failures" && !strings.HasPrefix(c.Field, "restart.")
}

// Diff lists how the services differ, by service and field. It shows no value of a script or a variable.
func Diff(from, to *Revision) []Change {
	changes := []Change{}
	for _, name := range keysOfBoth(from.Spec.Services, to.Spec.Services) {
		_, was := from.Services[name]
		_, is := to.Services[name]
		switch {
		case !was:
			changes = append(changes, Change{Service: name, Detail: Added})
		case !is:
			changes = append(changes, Change{Service: name, Detail: Removed})
		default:
			before, after := from.fields(name), to.fields(name)
			for _, field := range keysOfBoth(before, after) {
				if before[field] != after[field] {
					changes = append(changes, Change{Service: name, Field: field, Detail: describe(field, before[field], after[field])})
				}
			}
		}
	}
	return changes
}

// fields flattens a service. Its files count by their content, not by where they were found.
func (r *Revision) fields(name string) map[string]string {
	service := r.Services[name]
	service.Files, service.Workdir, service.Python, service.Secrets = nil, "", "", nil
	if service.Tasks != nil {
		service.Tasks = new(*service.Tasks)
		service.Tasks.From = ""
	}
	fields := flatten(service)
	maps.Copy(fields, r.contents(name))
	for secret, value := range r.Secrets(name) {
		fields["secrets."+secret] = "=" + value
	}
	return fields
}

// flatten returns each value as JSON, by its dotted path.
func flatten(value any) map[string]string {
	fields := map[string]string{}
	var add func(path string, text json.RawMessage)
	add = func(path string, text json.RawMessage) {
		var entries map[string]json.RawMessage
		if json.Unmarshal(text, &entries) != nil && string(text) != "[]" {
			fields[path] = string(text)
		}
		for key, entry := range entries {
			add(strings.TrimPrefix(path+"."+key, "."), entry)
		}
	}
	text, _ := json.Marshal(value) // a resolved spec always encodes
	add("", text)
	return fields
}

func describe(field, before, after string) string {
	section, _, _ := strings.Cut(field, ".")
	switch {
	case before == "":
		return Added
	case after == "":
		return Removed
	case strings.HasSuffix(field, "script"), slices.Contains([]string{"env", "secrets", "files", "workdir", "python", "outputs"}, section):
		return "changed"
	}
	return strings.ReplaceAll(before+" -> "+after, `"`, "")
}

func keysOfBoth[V any](a, b map[string]V) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b))))))
}

// Refusals lists the differences that a running application cannot take.
func Refusals(from, to *Revision) []spec.Problem {
	var problems []spec.Problem
	refuse := func(field, why string) {
		problems = append(problems, spec.Problem{Field: field, Message: why, Suggestion: "undo that, or submit a new application"})
	}
	before, after := fixedFields(from.Spec), fixedFields(to.Spec)
	for _, field := range keysOfBoth(before, after) {
		if before[field] != after[field] {
			refuse(field, "cannot change in a running application")
		}
	}
	for _, change := range Diff(from, to) {
		field := strings.TrimSuffix("services."+change.Service+"."+change.Field, ".")
		was, is := from.Services[change.Service], to.Services[change.Service]
		switch {
		case (was.Tasks != nil || is.Tasks != nil) && change.Field != "instances":
			refuse(field, "of a service with tasks only instances can change, so that all its tasks run the same code")
		case (was.Gang || is.Gang) && (change.Field == "" || change.Field == "gang" || change.Field == "instances"):
			refuse(field, "a gang's members cannot change in a running application")
		case strings.HasPrefix(change.Field, "after."):
			refuse(field, "the order of stages cannot change in a running application")
		}
	}
	return problems
}

// fixedFields flattens all that is outside the services, but for what those inherit.
func fixedFields(s *spec.Spec) map[string]string {
	top := *s
	top.Services, top.Workdir, top.Python, top.Secrets, top.Master.Security = nil, "", "", nil, nil
	return flatten(top)
}
