package spec

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite schema.json")

type object = map[string]any

// schemaSections names the types that have a table in docs/spec.md, by its heading.
// The fields of other structs are listed with their parent's, as in restart.delay.
var schemaSections = map[reflect.Type]string{
	reflect.TypeFor[Spec]():      "Application",
	reflect.TypeFor[Service]():   "Service",
	reflect.TypeFor[Master]():    "Master",
	reflect.TypeFor[Resources](): "Resources",
	reflect.TypeFor[File]():      "File",
}

// schemaRules holds what a field's type does not tell.
func schemaRules() map[string]object {
	between := func(least, most int) object { return object{"minimum": least, "maximum": most} }
	has := func(key string, rule object) object {
		return object{"type": "object", "required": []string{key}, "properties": object{key: rule}}
	}
	given := object{"not": object{"enum": []any{nil, "", []any{}}}}
	runs := []object{has("script", given), has(commandsKey, given)}
	exitCodes := object{"items": object{"type": []string{"integer", "string"}, "pattern": quotedInteger, "minimum": 1, "maximum": 255}}
	reservedTag := object{"type": "string", "pattern": "^" + inAnyCase(reservedTagPrefix)}
	names := object{"type": scalarTypes}
	secrets := object{"items": object{"type": []string{"string"}, "pattern": "^[a-zA-Z_][a-zA-Z0-9_]*$"}}
	env := object{"propertyNames": object{"pattern": "^[^=]+$"}}
	files := object{"propertyNames": object{"pattern": `^[^/]+(/[^/]+)*$`, "not": object{"pattern": `^(\./)?(\.yarnctl|(container_tokens|launch_container\.sh)$)`}}}
	return map[string]object{
		"Application": {"anyOf": []object{
			has("services", object{"type": "object", "minProperties": 1}),
			has("master", object{"anyOf": runs}),
		}},
		"Application.priority":     between(0, maxCount),
		"Application.max_attempts": between(1, maxCount),
		"Application.tags":         {"maxItems": maxTags, "items": object{"type": scalarTypes, "maxLength": maxTagLength, "pattern": "^[ -~]*$", "not": reservedTag}},
		"Application.services": {
			"maxProperties": maxServices,
			"propertyNames": object{"pattern": "^[^/:]+$", "maxLength": maxServiceName, "not": object{"enum": []string{MasterService, ".", ".."}}},
		},
		"Service":                  {"required": []string{"resources"}, "oneOf": runs},
		"Service.resources":        {"allOf": []object{has("memory", given), has("vcores", given)}},
		"Service.instances":        between(0, MaxInstances),
		"Service.max_restarts":     between(-1, maxCount),
		"Service.env":              env,
		"Service.outputs":          {"type": []string{"object", "array", "null"}, "items": names},
		"Service.after":            {"type": []string{"object", "array", "null"}, "items": names, "additionalProperties": anyCase("succeeded", "ended")},
		"Service.tasks":            {"type": []string{"object", "integer", "string", "null"}, "minimum": 1, "maximum": MaxTasks},
		"Service.tasks.count":      between(1, MaxTasks),
		"Service.tasks.retries":    between(0, maxRetries),
		"Service.tasks.max_failed": between(-1, maxCount),
		"Application.secrets":      secrets,
		"Service.secrets":          secrets,
		"Master.secrets":           secrets,
		"Service.image":            {"pattern": "^([a-zA-Z0-9][a-zA-Z0-9._/:@-]*)?$", "minimum": 0},
		"Application.framework":    anyCase("tensorflow", "pytorch", "jax"),
		"Service.ports": {
			"maxProperties": maxPorts, "propertyNames": object{"pattern": "^[a-zA-Z][a-zA-Z0-9_-]*$"}, "additionalProperties": anyCase("tcp", "udp"),
		},
		"Service.live.failures":            between(1, maxCount),
		"Service.files":                    files,
		"Service.restart.fatal_exit_codes": exitCodes,
		"Service.restart.free_exit_codes":  exitCodes,
		"Master":                           {"not": object{"allOf": runs}},
		"Master.env":                       env,
		"Master.files":                     files,
		"Master.log_level":                 anyCase("all", "trace", "debug", "info", "warn", "error", "fatal", "off"),
		"Master.security": {"anyOf": []object{{"type": "null"}, {"allOf": []object{
			{"oneOf": []object{has("cert_file", given), has("cert_bytes", given)}},
			{"oneOf": []object{has("key_file", given), has("key_bytes", given)}},
		}}}},
		"Resources.vcores": between(1, maxCount),
		"Resources.gpus":   between(0, maxCount),
		"Resources.fpgas":  between(0, maxCount),
		"File":             {"type": []string{"object", "string", "number", "boolean", "null"}, "minLength": 1, "required": []string{"source"}},
		"File.source":      {"type": scalarTypes, "minLength": 1},
		"File.type":        anyCase("file", "archive", "infer"),
		"File.visibility":  anyCase("application", "private", "public"),
		"File.checksum":    {"type": []string{"string", "null"}, "pattern": "^([sS][hH][aA]256:[0-9a-fA-F]{64})?$"},
		"File.size":        {"minimum": 0},
		"File.timestamp":   {"minimum": 0},
	}
}

// scalarTypes are what the parser takes as text.
var scalarTypes = []string{"string", "number", "boolean"}

// quotedInteger is a whole number as templates write it.
const quotedInteger = "^[+-]?(0*[0-9]|[1-9][0-9_]*)$"

func inAnyCase(pattern string) string {
	return regexp.MustCompile("[a-z]").ReplaceAllStringFunc(pattern, func(letter string) string {
		return "[" + letter + strings.ToUpper(letter) + "]"
	})
}

// anyCase offers the values for completion, and accepts them in any letter case.
func anyCase(values ...string) object {
	pattern := inAnyCase(strings.Join(values, "|"))
	return object{"type": []string{"string", "null"}, "anyOf": []object{{"enum": values}, {"pattern": "^(" + pattern + ")?$"}}}
}

// schemaWriter makes the schema from the types, schemaRules and the tables of docs/spec.md.
type schemaWriter struct {
	t            *testing.T
	rules        map[string]object
	descriptions map[string]string // those not used yet
	definitions  object
}

func (w *schemaWriter) of(t reflect.Type, name string) object {
	s := w.ofType(indirect(t), name)
	maps.Copy(s, w.rules[name])
	delete(w.rules, name)
	return s
}

func (w *schemaWriter) ofType(t reflect.Type, name string) object {
	const decimal = `([0-9][0-9_]*\.?[0-9]*|\.[0-9]+)`
	if section := schemaSections[t]; section != "" && section != name {
		if w.definitions[section] == nil {
			w.definitions[section] = w.of(t, section)
		}
		return object{"$ref": "#/$defs/" + section}
	}
	switch t {
	case reflect.TypeFor[Duration]():
		return object{
			"type": []string{"string", "number", "null"}, "minimum": 0,
			"pattern": "^ *(" + decimal + "|(" + decimal + " *([nNuUµmM]?[sS]|[mMhHdD]) *)+) *$",
		}
	case reflect.TypeFor[MiB]():
		return object{
			"type": []string{"string", "number", "null"}, "exclusiveMinimum": 0, "maximum": maxCount,
			"pattern": "^ *" + decimal + "? *([kKmMgGtTpP][iI]?)?[bB]? *$", "minLength": 1,
		}
	}
	switch t.Kind() {
	case reflect.Struct:
		return w.ofStruct(t, name)
	case reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": w.ofType(t.Elem(), name)}
	case reflect.Slice:
		item := w.ofType(t.Elem(), name)
		item["not"] = object{"type": "null"}
		return object{"type": []string{"array", "null"}, "items": item}
	case reflect.String:
		return object{"type": append([]string{"null"}, scalarTypes...)}
	case reflect.Bool:
		return object{"type": []string{"boolean", "string", "null"}, "pattern": "^(" + inAnyCase("true|yes|on|y|false|no|off|n") + ")$"}
	default:
		return object{"type": []string{"integer", "string", "null"}, "pattern": quotedInteger}
	}
}

func (w *schemaWriter) ofStruct(t reflect.Type, name string) object {
	properties := object{}
	add := func(key string, t reflect.Type) {
		field := name + "." + key
		s := w.of(t, field)
		if w.descriptions[field] == "" {
			w.t.Errorf("docs/spec.md has no row for %s", field)
		}
		s["description"] = w.descriptions[field]
		delete(w.descriptions, field)
		properties[key] = s
	}
	for f := range t.Fields() {
		add(keyOf(f), f.Type)
	}
	if takesCommands(t) {
		add(commandsKey, reflect.TypeFor[[]string]())
	}
	return object{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
}

func readManual(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../docs/spec.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// describedFields returns the description of each field in the manual, by names such as Service.restart.delay.
func describedFields(manual string) map[string]string {
	row := regexp.MustCompile("(?m)^\\| `([a-z_.]+)` \\|([^|]*)\\| (.+) \\|$")
	link := regexp.MustCompile(` See \[.*?\]\(.*?\)\.`)
	fields := map[string]string{}
	for section := range strings.SplitSeq(manual, "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		for _, m := range row.FindAllStringSubmatch(section, -1) {
			text := link.ReplaceAllString(m[3], "")
			if byDefault := strings.TrimSpace(m[2]); byDefault != "" && !strings.HasPrefix(byDefault, "required") {
				text += " Default: " + byDefault + "."
			}
			fields[heading+"."+m[1]] = text
		}
	}
	return fields
}

func TestSchemaIsCurrent(t *testing.T) {
	w := &schemaWriter{t: t, rules: schemaRules(), descriptions: describedFields(readManual(t)), definitions: object{}}
	root := w.of(reflect.TypeFor[Spec](), "Application")
	maps.Copy(root, object{"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "yarnctl spec", "$defs": w.definitions})
	for field := range w.descriptions {
		t.Errorf("docs/spec.md describes %s, which does not exist", field)
	}
	for field := range w.rules {
		t.Errorf("schemaRules names %s, which does not exist", field)
	}
	want, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	want = append(want, '\n')
	if *update {
		if err := os.WriteFile("schema.json", want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(string(want), string(Schema())); diff != "" {
		t.Errorf("schema.json is out of date; run go generate ./spec:\n%s", diff)
	}
}
