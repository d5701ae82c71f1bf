package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
)

// checkProblem checks that err is exactly one problem, whose text holds want.
func checkProblem(t *testing.T, err error, want string) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || len(e.Problems) != 1 || !strings.Contains(e.Error(), want) {
		t.Errorf("want one problem with %q, got:\n%v", want, err)
	}
}

func TestAllMistakesAtOnce(t *testing.T) {
	_, err := parse(`name: a
name: b
services:
  worker:
    script: run
    max_restart: 3
    instances: -1
    depends: [stor]
    resources:
      memory: 4 gigs
      vcores: 1.5
  store:
    resources: {memory: 1, vcores: 1}
`, "timeout=soon")
	equal(t, `app.yaml:2:1: name: duplicate key, first given on line 1; keep one
app.yaml:6:5: services.worker.max_restart: unknown key; did you mean max_restarts?
app.yaml:7:5: services.worker.instances: must be at least 0, not -1
app.yaml:8:15: services.worker.depends[0]: there is no service stor; did you mean store?
app.yaml:10:7: services.worker.resources.memory: "4 gigs" is not an amount of memory; write a number of MiB, or a number and a unit such as 512 MiB or 1.5 GiB
app.yaml:11:7: services.worker.resources.vcores: must be a whole number, not "1.5"
app.yaml:12:3: services.store.script: is required; add the bash commands that each instance runs
--set timeout: "soon" is not a duration; write a number and a unit (ms, s, m, h or d), such as 30s or 1h30m`, fmt.Sprint(err))
}

func TestProblemAsJSON(t *testing.T) {
	_, parseErr := parse("{\"master\": {\"script\": \"é\",\n\t\"évn\": {}}}")
	got, err := json.Marshal(parseErr)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, `{"problems":[{"file":"app.yaml","line":2,"column":2,"field":"master.évn","message":"unknown key",`+
		`"suggestion":"use one of resources, script, files, env, log_level, log_config, security, workdir, python, secrets"}]}`, string(got))
}

// Each mistake gives one problem: what follows from it is not reported too.
func TestOneMistake(t *testing.T) {
	const head = "services:\n  w:\n"
	const size = "    resources: {memory: 1, vcores: 1}\n"
	named := func(name string) string { return strings.Replace(worker, "w:", name+":", 1) }
	for _, c := range []struct{ text, want string }{
		{"", "app.yaml:1:1: services: there is nothing to run"},
		{"- a", "a spec is a mapping, not a list"},
		{"servces: {}", "did you mean services?"},
		{"script: run", "it belongs under master"},
		{worker + "    queue: a", "it belongs at the top level"},
		{head + size + "    skript: run", "did you mean script?"},
		{head + "    script: run\n    memory: 1\n    resources: {vcores: 1}", "it belongs under resources"},
		{head + "    script: run", "2:3: services.w.resources: is required"},
		{head + "    script: run\n    resources: {memory: 1}", "resources.vcores: is required"},
		{head + "    script: run\n    resources: {memory: 0, vcores: 1}", "at least 1 MiB"},
		{head + "    script: run\n    resources: {memory: 4294967296, vcores: 1}", "not bytes"},
		{head + size + "    script: [a]", "must be text, not a list"},
		{head + size + "    commands: [echo a: b]", "commands[0]: must be text, not a mapping"},
		{head + size + `    script: "a\0"`, "script: the text holds a NUL"},
		{worker + "    commands: [a]", "cannot be given together with script"},
		{worker + "master: {resources: {vcores: 0}}", "at least 1, not 0"},
		{worker + "master: {log_level: warning}", "did you mean warn?"},
		{worker + "master: {security: {cert_bytes: a}}", "exactly one of key_file and key_bytes"},
		{worker + "priority: -1", "priority"},
		{worker + "max_attempts: 0", "at least 1, not 0"},
		{worker + "timeout: -1s", "cannot be negative"},
		{worker + "node_hints: maybe", "must be true or false"},
		{worker + "tags: nightly", "must be a list"},
		{worker + "tags: ['Yarnctl-Root-0:/elsewhere']", "begins with yarnctl-root-, which stands for staging_dir; rename it"},
		{worker + "tags: [é]", "printable ASCII"},
		{worker + "tags: [" + strings.Repeat("a", 101) + "]", "up to 100"},
		{worker + "tags: [a,b,c,d,e,f,g,h,i,j,k]", "at most 10 tags"},
		{worker + `    instances: "two"`, "must be a whole number"},
		{worker + "    instances: 100001", "at most 100000"},
		{worker + "    max_restarts: -2", "-1 is no limit"},
		{worker + "    nodes: [null]", "the item is empty"},
		{worker + "    depends: [w]", "w -> w"},
		{
			"services:\n  a: &a {script: x, resources: {memory: 1, vcores: 1}, depends: [b]}\n  b: {<<: *a, depends: [c]}\n  c: {<<: *a}",
			"3:25: services.b.depends[0]: the services wait for each other: b -> c -> b",
		},
		{worker + "    restart: {delay: 2s, max_delay: 1s}", "delay (2s) is above max_delay (1s)"},
		{worker + "    restart: {max_delay: -1s}", "cannot be negative"},
		{worker + "    restart: {delay: 1s, max_delay: soon}", "not a duration"},
		{worker + "    restart: {fatal_exit_codes: [3], free_exit_codes: [3]}", "both fatal and free"},
		{worker + "    restart: {fatal_exit_codes: [0]}", "at least 1"},
		{worker + "    restart: {free_exit_codes: [256]}", "at most 255"},
		{worker + "    env: {A=b: c}", "cannot hold ="},
		{worker + `    env: {"": c}`, "needs a name"},
		{worker + "    env: {A: 1, A: 2}", "duplicate key"},
		{worker + "    env: {A: " + strings.Repeat("a", 128<<10) + "}", "128 KiB"},
		{worker + "    files: {a/../b: c}", "a plain path"},
		{worker + "    files: {/a: c}", "a plain path"},
		{worker + "    files: {a: b, a/c: d}", "lies inside a"},
		{worker + "    files: {tmp/a: b}", "YARN uses this name"},
		{worker + "    workdir: hdfs:///a", "a folder on this machine"},
		{worker + "    cpus: 2", "did you mean vcores, under resources?"},
		{worker + "    retries: 2", "did you mean max_restarts?"},
		{worker + "    environment: {}", "did you mean env?"},
		{"services: {w: {script: x, resources: {memory: 1, cpus: 2}}}", "did you mean vcores?"},
		{"services: {w: {command: x, resources: {memory: 1, vcores: 2}}}", "did you mean script?"},
		{worker + "    files: {..: c}", "not a file name"},
		{worker + "    files: {./.yarnctl-x: c}", "reserved"},
		{worker + "    files: {container_tokens: c}", "YARN uses this name"},
		{worker + "    files: {launch_container.sh: c}", "YARN uses this name"},
		{worker + "    files: {$a: c}", "launch script"},
		{worker + "    files: {'k:1': c}", "with a colon"},
		{worker + "    files: {a: b, ./a: c}", "is the same file"},
		{worker + "    files: {a: {type: file}}", "a.source: is required"},
		{worker + "    files: {a: {source: b, type: archiv}}", "did you mean archive?"},
		{worker + "    files: {a: 'file://b/c'}", "absolute path"},
		{named(`""`), "needs a name"},
		{named(MasterService), "reserved"},
		{named("a/b"), "part of file names"},
		{named(`"a\nb"`), `services."a\nb"`},
		{named(strings.Repeat("a", 201)), "longer than 200"},
		{worker + "\tinstances: 1", "5:1: not valid YAML: the line is indented with a tab"},
		{worker + "name: 'a\nqueue: b\n", "5:7: not valid YAML"},
		{"name:\u00a0a\nqueue: b", "no-break space"},
		{"```yaml\n" + worker + "```", "Markdown fence"},
		{worker + "name: {{x}}", "put it in quotes"},
		{worker + "    <<: 1", "merges mappings"},
		{worker + "---\n" + worker, "second YAML document"},
		{worker + "name: caf\xe9", "5:10: the file is not UTF-8"},
		{worker + "name: \x1b", "control character U+001B"},
		{`{"master": {"script": "\ud83d"}}`, "half of a surrogate pair"},
		{`{"master": {"script": "a", "script": "b"}}`, "1:28: master.script: duplicate key"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := parse(c.text)
			checkProblem(t, err, c.want)
		})
	}
}

func TestBrokenJSON(t *testing.T) {
	_, err := Parse([]byte("{\n  \"name\": \"a\"\n  \"queue\": \"b\"\n}"), ParseOptions{Filename: "app.json"})
	checkProblem(t, err, "app.json:3:3: not valid JSON: unexpected character after object key:value pair")
	_, err = Parse([]byte("// note\n{}"), ParseOptions{Filename: "app.json"})
	checkProblem(t, err, "JSON has no comments")
}

func TestSecretsAreNotEchoed(t *testing.T) {
	check := func(_ *Spec, err error) {
		t.Helper()
		text, _ := json.Marshal(err)
		if err == nil || strings.Contains(err.Error()+string(text), "s3cret") {
			t.Errorf("want an error without the secret, got %v", err)
		}
	}
	for _, env := range []string{
		"s3cret", "[A=s3cret]", "{A=s3cret}", "{A: [s3cret]}", `{A: "s3cret\0"}`, "{A: *s3cret}", "{A: !s3cret }",
		"{A: s3cret, A: s3cret}", `{A: "s3cret`, "{A: @s3cret}", "{A: {s3cret}}",
	} {
		check(parse(worker + "    env: " + env))
		check(parse(worker, "services.w.env="+env))
	}
	for _, security := range []string{"s3cret", "{key_bytes: s3cret}", "{key_bytes: [s3cret]}", "{key_byte: s3cret}"} {
		check(parse(worker + "master:\n  security: " + security))
	}
	for _, set := range []string{"services.x.env.A=s3cret", "services.w.env.A:s3cret", "services.w.env.A s3cret", "services.w.env.A=s3cret\xff"} {
		check(parse(worker, set))
	}
}

func TestLimits(t *testing.T) {
	var laughs strings.Builder
	laughs.WriteString("a0: &a0 [x, x]\n")
	for i := 1; i < 25; i++ {
		fmt.Fprintf(&laughs, "a%d: &a%d [*a%d, *a%[3]d, *a%[3]d]\n", i, i, i-1)
	}
	services := func(count, instances int) string {
		var b strings.Builder
		fmt.Fprintf(&b, "%s    instances: %d\n", strings.Replace(worker, "w:", "w: &w", 1), instances)
		for i := range count - 1 {
			fmt.Fprintf(&b, "  w%d: *w\n", i)
		}
		return b.String()
	}
	for _, c := range []struct{ text, want string }{
		{strings.Repeat("#", maxSize+1), "larger than 4 MiB"},
		{"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [*a, *a, *a, *a]", "larger than 4 MiB, counting every use of an alias"},
		{laughs.String(), "more than 200000 values"},
		{`{"a": [` + strings.Repeat("1,", maxValues) + "1]}", "more than 200000 values"},
		{"a: &a [*a]", "nested more than 32"},
		{"a: &a {<<: *a}", "nested more than 32"},
		{"a: " + strings.Repeat("[", 1<<20), "nested more than 32"},
		{strings.Repeat(`{"a":`, 40) + "1" + strings.Repeat("}", 40), "nested more than 32"},
		{services(maxServices+1, 1), "the limit is 1000"},
		{services(2, 50_001), "100002 instances in all"},
	} {
		_, err := parse(c.text)
		checkProblem(t, err, c.want)
	}
	equal(t, maxServices, len(mustParse(t, services(maxServices, 100)).Services))

	_, err := parse(worker + "    nodes: [" + strings.Repeat("[], ", 5000) + "]")
	lines := strings.Split(fmt.Sprint(err), "\n")
	equal(t, []string{"there are more than 100 mistakes; fix these to see the rest"}, lines[maxProblems:])
}
