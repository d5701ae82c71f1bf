package spec

import "testing"

const dotted = `services:
  dask: &base
    commands: [run]
    resources: {memory: 1, vcores: 1}
  dask.worker:
    <<: *base
    depends: [dask]
    restart: {delay: 5s}
    files: {./data.csv: in.csv}
`

func TestSet(t *testing.T) {
	s := mustParse(t, dotted,
		"name=first", "name=010",
		"tags=[a, b]",
		"master.resources.memory=1 GiB",
		"services.dask.instances=2",
		"services.dask.worker.instances=3",
		"services.dask.worker.script=echo 'a: b' # {c}=d",
		"services.dask.worker.env.spark.script=3.10",
		"services.dask.worker.env.EMPTY=",
		"services.dask.worker.restart.delay=null",
		"services.dask.worker.files.data.csv.visibility=private",
		"services.dask.worker.files.env.zip=a #1.zip",
		"services.new.one={script: x, resources: {memory: 2, vcores: 1}}",
	)
	w := s.Services["dask.worker"]
	equal(t, "010", s.Name)
	equal(t, []string{"a", "b"}, s.Tags)
	equal(t, Resources{Memory: 1024, VCores: 1}, s.Master.Resources)
	equal(t, []int{2, 3}, []int{*s.Services["dask"].Instances, *w.Instances})
	equal(t, "echo 'a: b' # {c}=d", w.Script)
	equal(t, map[string]string{"spark.script": "3.10", "EMPTY": ""}, w.Env)
	equal(t, defaultDelay, *w.Restart.Delay)
	equal(t, map[string]File{
		"data.csv": {Source: "file:///home/me/job/in.csv", Type: TypeFile, Visibility: VisibilityPrivate},
		"env.zip":  {Source: "file:///home/me/job/a #1.zip", Type: TypeArchive, Visibility: VisibilityApplication},
	}, w.Files)
	equal(t, "x", s.Services["new.one"].Script)
}

func TestSetMistakesNameTheFlag(t *testing.T) {
	for set, want := range map[string]string{
		"name":                                      "--set name: expected path=value",
		"namr=a":                                    "--set namr: unknown key; did you mean name?",
		"name.first=a":                              "--set name.first: name: has no keys inside it",
		"tags=[a":                                   "--set tags: not valid YAML",
		"services.dask.instances=":                  "--set services.dask.instances: the value is missing",
		"services.dask.instances=-1":                "--set services.dask.instances: must be at least 0",
		"services.dask.worker.instance=1":           "--set services.dask.worker.instance: unknown key; did you mean instances?",
		"services.dask.wroker.instances=1":          "services.dask.wroker: there is no such service; did you mean dask.worker?",
		"services.dask.depends=[dask.worker]":       "--set services.dask.depends: services.dask.depends[0]: the services wait",
		"services.dask.worker.restart.max_delay=1s": "--set services.dask.worker.restart.max_delay: delay (5s) is above",
	} {
		_, err := parse(dotted, set)
		checkProblem(t, err, want)
	}
}

func FuzzSetTakesTextAsTyped(f *testing.F) {
	for _, seed := range []string{"", "null", "010", "a=b", "{a: [b", "'x' # y", " a\r\n", "\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		got, err := parse(worker, "services.w.env.A="+value)
		if err != nil {
			return
		}
		want := mustParse(t, worker, "services.w.env.A=x")
		want.Services["w"].Env["A"] = value
		equal(t, want, got)
	})
}
