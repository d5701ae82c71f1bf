package plan

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/findings"
	"github.com/yarnctl/yarnctl/client/internal/queues"
	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
	"github.com/yarnctl/yarnctl/spec"
)

type settings = map[string]string

var (
	fair     = settings{"yarn.resourcemanager.scheduler.class": "org.apache.FairScheduler"}
	kerberos = settings{"hadoop.security.authentication": "kerberos"}
)

func node(memory, used spec.MiB, labels ...string) *hadooppb.NodeReport {
	return &hadooppb.NodeReport{
		Capability: capacity.ToResource(spec.Resources{Memory: memory, VCores: 100}),
		Used:       capacity.ToResource(spec.Resources{Memory: used}), NodeLabels: labels,
	}
}

func queue(name string, share, maxShare float32, children ...*hadooppb.QueueInfo) *hadooppb.QueueInfo {
	return &hadooppb.QueueInfo{
		QueueName: &name, State: hadooppb.QueueState_Q_RUNNING.Enum(), ChildQueues: children,
		QueueConfigurationsMap: []*hadooppb.QueueConfigurationsMap{{
			PartitionName: new(""), QueueConfigurations: &hadooppb.QueueConfigurations{AbsoluteCapacity: &share, AbsoluteMaxCapacity: &maxShare},
		}},
	}
}

// cluster has two plain nodes of 8 GiB and one with the label big, and grants containers of 1 to 8 GiB.
func cluster(site settings) Facts {
	stopped, labelled := queue("closed", 0, 1), queue("labelled", 0, 1)
	stopped.State = hadooppb.QueueState_Q_STOPPED.Enum()
	labelled.AccessibleNodeLabels = []string{"*"}
	labelled.DefaultNodeLabelExpression = new("big")
	all := settings{"yarn.scheduler.minimum-allocation-mb": "1024"}
	maps.Copy(all, site)
	return Facts{
		Settings:     conf.FromMap(all),
		MaxContainer: spec.Resources{Memory: 8192, VCores: 4},
		Queues:       queues.Flatten(queue("root", 1, 1, queue("default", 0.5, 1), stopped, labelled, queue("team", 0.5, 0.5, queue("batch", 0.125, 0.25)))),
		Limits:       queues.Limits{Settings: settings{"yarn.scheduler.maximum-allocation-mb": "8192"}},
		Nodes:        []*hadooppb.NodeReport{node(8192, 0), node(8192, 0), node(4096, 0, "big")},
		NodeLabels:   []string{"big"},
		Now:          time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
	}
}

// parse returns a spec of one service, w, with one instance of 1 GiB, after the given changes.
func parse(t *testing.T, sets ...string) *spec.Spec {
	t.Helper()
	for i, set := range sets {
		if strings.HasPrefix(set, "w.") {
			sets[i] = "services." + set
		}
	}
	s, err := spec.Parse([]byte("services: {w: {script: x, resources: {memory: 1024, vcores: 1}}}"), spec.ParseOptions{Set: sets})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func lines(found findings.List) []string {
	var all []string
	for _, problem := range found.Problems {
		all = append(all, problem.String())
	}
	for _, warning := range found.Warnings {
		all = append(all, "warning: "+warning)
	}
	return all
}

func TestRules(t *testing.T) {
	type texts = []string
	renew := func(f *Facts) { f.RenewTokens, f.HasKeytab = true, true }
	limits := func(path string, limits queues.QueueLimits) func(*Facts) {
		return func(f *Facts) { f.Limits.Queues = map[string]queues.QueueLimits{path: limits} }
	}
	small := queues.QueueLimits{MaxContainer: spec.Resources{Memory: 1000, VCores: 1}}
	allShared := func(f *Facts) { f.Nodes, f.SharedLabels = []*hadooppb.NodeReport{node(8192, 0, "big")}, texts{"big"} }
	const notWhole = "warning: the gang cannot be whole as the cluster is now: "
	for rule, test := range map[string]struct {
		sets  texts
		site  settings
		facts func(*Facts)
		// want holds the start of each problem, and then of each warning.
		want texts
	}{
		"what fits is passed in silence": {},

		"a rule may make an unknown queue":     {sets: texts{"queue=nope"}, want: texts{`warning: there is no queue "nope", so YARN will refuse unless`}},
		"or one below a parent":                {sets: texts{"queue=team"}, want: texts{`warning: "team" only holds other queues`}},
		"or choose another than a stopped one": {sets: texts{"queue=closed"}, want: texts{`warning: "closed" is STOPPED`}},
		"a queue has its own largest container": {
			sets: texts{"queue=batch"}, facts: limits("root.team.batch", small),
			want: texts{"services.w.resources.memory: 1024 MiB is above the maximum of 1000 MiB for one container in the queue root.team.batch"},
		},
		"which is not certain to apply if no queue is named": {
			facts: limits("root.default", small), want: texts{"warning: services.w.resources.memory: 1024 MiB is above the maximum"},
		},

		"a label must exist": {
			sets: texts{"w.node_label=huge", "w.instances=0"}, want: texts{`services.w.node_label: there is no node label "huge"; use one of big`},
		},
		"a cluster without labels says so": {
			sets: texts{"node_label=big"}, facts: func(f *Facts) { f.NodeLabels = nil }, want: texts{`node_label: there is no node label "big": this cluster has none`},
		},
		"the queue must allow the label": {
			sets: texts{"queue=batch", "w.node_label=big"}, want: texts{`services.w.node_label: the queue root.team.batch may not use the label "big"`},
		},
		"a shared label serves services, but no master": {facts: allShared, want: texts{"warning: the master will have to wait: there is no running node without a label"}},
		"unless the site gives masters that label": {facts: func(f *Facts) {
			allShared(f)
			f.Limits.Settings["yarn.node-labels.am.default-node-label-expression"] = "big"
		}},
		"a queue's default label applies": {
			sets: texts{"queue=labelled", "w.instances=4"}, want: texts{"warning: only 3 of the 4 instances of w fit now"},
		},

		"the maximum holds even with no instances": {
			sets: texts{"w.instances=0", "w.resources.memory=8193", "w.resources.vcores=5"},
			want: texts{"services.w.resources.memory: 8193 MiB is above this cluster's maximum of 8192 MiB", "services.w.resources.vcores: 5 is above"},
		},
		"and for the master":         {sets: texts{"master.resources.memory=9000"}, want: texts{"master.resources.memory: 9000 MiB is above"}},
		"a resource type must exist": {sets: texts{"w.resources.gpus=1"}, want: texts{"services.w.resources.gpus: this cluster has no resource yarn.io/gpu"}},
		"a node with GPUs may come": {
			sets: texts{"w.resources.gpus=1"}, facts: func(f *Facts) { f.ResourceTypes = texts{capacity.GPU} }, want: texts{"warning: w will have to wait: no node is large enough"},
		},
		"so may a larger one, for all that is known without the web port": {
			sets: texts{"w.resources.memory=9000"}, facts: func(f *Facts) { f.Limits = queues.Limits{} }, want: texts{"warning: w will have to wait: no node is large enough for 9216 MiB"},
		},
		"but YARN does not let a master wait for it": {
			sets: texts{"master.resources.memory=9000"}, facts: func(f *Facts) { f.Limits = queues.Limits{} }, want: texts{"master.resources.memory: 9000 MiB is above"},
		},
		"the master takes room": {sets: texts{"w.instances=16"}, want: texts{"warning: only 15 of the 16 instances of w fit now"}},
		"a full cluster is only a reason to wait": {
			facts: func(f *Facts) { f.Nodes = []*hadooppb.NodeReport{node(8192, 8192)} },
			want:  texts{"warning: the master will have to wait: no node has 1024 MiB free", "warning: w will have to wait"},
		},

		"a gang may fill the cluster": {sets: texts{"w.gang=true", "w.instances=15"}},
		"a larger gang waits for the cluster to grow": {
			sets: texts{"w.gang=true", "w.instances=16"}, want: texts{"warning: only 15", notWhole + "it needs 17 containers"},
		},
		"a queue has a ceiling": {
			sets: texts{"queue=batch", "w.gang=true", "w.instances=5"}, want: texts{notWhole + "it needs 6144 MiB, and the queue root.team.batch may use 4096 MiB"},
		},
		"which the last container may pass": {sets: texts{"queue=batch", "w.gang=true", "w.instances=4"}},
		"and which does not count a shared label's nodes": {
			sets: texts{"queue=batch", "w.gang=true", "w.instances=8"}, facts: func(f *Facts) { f.SharedLabels = texts{"big"} },
		},
		"one user may get less": {
			sets: texts{"queue=batch", "w.gang=true", "w.instances=4"}, facts: limits("root.team.batch", queues.QueueLimits{UserLimitFactor: 1.5}),
			want: texts{notWhole + "it needs 5120 MiB, and the queue root.team.batch gives one user 3072 MiB"},
		},
		"the Fair Scheduler holds a queue to its parent's maximum": {
			sets: texts{"queue=batch", "w.gang=true"}, facts: limits("root.team", queues.QueueLimits{MaxMemory: 2000}),
			want: texts{notWhole + "with the master it needs 2048 MiB, and the queue root.team may use 2000 MiB"},
		},
		"a gang waits for a cluster that has no nodes yet": {
			sets: texts{"w.gang=true"}, facts: func(f *Facts) { f.Nodes = nil }, want: texts{"warning: the master will have to wait", "warning: w will have to wait"},
		},
		"an oversized gang is refused once": {sets: texts{"w.gang=true", "w.resources.memory=9000"}, want: texts{"services.w.resources.memory: 9000 MiB"}},

		"staging_dir counts against the tags": {
			sets: texts{"staging_dir=/s", "tags=[a,b,c,d,e,f,g,h,i,j]"}, facts: func(f *Facts) { f.StagingRoot = "hdfs://ns/s" }, want: texts{"tags: YARN allows 10 tags"},
		},
		"the default root does not": {sets: texts{"tags=[a,b,c,d,e,f,g,h,i,j]"}, facts: func(f *Facts) { f.StagingRoot = "hdfs://ns/user/me/.yarnctl" }},

		"an image needs Docker": {sets: texts{"w.image=python"}, want: texts{"warning: w may fail or run outside its image"}},
		"a runtime's variable must survive the shell": {
			sets: texts{"w.env.YARN_CONTAINER_RUNTIME_X=$HOME", "w.env.OTHER=$HOME"}, want: texts{"services.w.env.YARN_CONTAINER_RUNTIME_X: YARN's launch script would misread"},
		},
		"an entry point cannot replace the agent": {
			sets: texts{"w.env." + runtimeEntryPoint + "=True"}, want: texts{"services.w.env." + runtimeEntryPoint + ": the image's entry point"},
		},

		"tokens should outlast the timeout": {sets: texts{"timeout=8d"}, site: kerberos, want: texts{"warning: its tokens end at 2030-01-08 00:00:00"}},
		"held tokens end when they end": {
			sets: texts{"timeout=2h"}, site: kerberos, facts: func(f *Facts) { f.HeldTokensEndAt = f.Now.Add(time.Hour) }, want: texts{"warning: its tokens end at 2030-01-01 01:00:00"},
		},
		"without Kerberos there are no tokens": {sets: texts{"timeout=8d"}, facts: func(f *Facts) { f.RenewTokens = true }},
		"renewal needs a keytab":               {site: kerberos, facts: func(f *Facts) { f.RenewTokens = true }, want: texts{"tokens cannot be renewed"}},
		"a keytab should travel encrypted":     {sets: texts{"timeout=8d"}, site: kerberos, facts: renew, want: texts{"warning: the keytab will cross the network"}},
	} {
		t.Run(rule, func(t *testing.T) {
			facts := cluster(test.site)
			if test.facts != nil {
				test.facts(&facts)
			}
			_, found := Check(parse(t, test.sets...), facts)
			if got := lines(found); !slices.EqualFunc(got, test.want, strings.HasPrefix) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestMemoryIsRoundedAsTheSchedulerDoes(t *testing.T) {
	fairSteps := maps.Clone(fair)
	fairSteps["yarn.scheduler.increment-allocation-mb"] = "256"
	for rule, test := range map[string]struct {
		site  settings
		asked string
		want  spec.MiB
	}{
		"up to the minimum":                   {nil, "100", 1024},
		"to a multiple of the minimum":        {nil, "1025", 2048},
		"the Fair Scheduler has its own step": {fairSteps, "1025", 1280},
		"never past the maximum":              {settings{"yarn.scheduler.minimum-allocation-mb": "3000"}, "7000", 8192},
	} {
		p, _ := Check(parse(t, "w.resources.memory="+test.asked), cluster(test.site))
		if got := p.Services["w"].Memory; got != test.want {
			t.Errorf("%s: got %d, want %d", rule, got, test.want)
		}
	}
}

func TestAttempts(t *testing.T) {
	for rule, test := range map[string]struct {
		set, globalMax string
		asked, applied int
	}{
		"by default the cluster decides":      {"name=x", "", 0, 2},
		"a master's script runs once":         {"master.script=x", "", 1, 1},
		"YARN caps at its usual number":       {"max_attempts=5", "", 5, 2},
		"or at its global one, if that's set": {"max_attempts=5", "4", 5, 4},
	} {
		site := settings{"yarn.resourcemanager.am.max-attempts": "2", "yarn.resourcemanager.am.global.max-attempts": test.globalMax}
		if p, _ := Check(parse(t, test.set), cluster(site)); p.AskedAttempts != test.asked || p.Attempts != test.applied {
			t.Errorf("%s: asked for %d, and %d apply", rule, p.AskedAttempts, p.Attempts)
		}
	}
}

func TestQueueIsSpeltForTheScheduler(t *testing.T) {
	tree := func(parent string, leaves ...*hadooppb.QueueInfo) queues.List {
		return queues.Flatten(queue("root", 1, 1, queue(parent, 1, 1, leaves[0]), queue("other", 1, 1, leaves[1:]...)))
	}
	batch, withPath := queue("batch", 1, 1), queue("batch", 1, 1)
	withPath.QueuePath = new("root.team.batch")
	for rule, test := range map[string]struct {
		queues queues.List
		want   string
	}{
		"one that tells no paths may know none": {tree("team", batch), "batch"},
		"unless a name is not unique":           {tree("team", batch, batch), "root.team.batch"},
		"one that tells paths":                  {tree("team", withPath), "root.team.batch"},
		"the Fair Scheduler":                    {tree("root.team", queue("root.team.batch", 1, 1)), "root.team.batch"},
	} {
		facts := cluster(nil)
		facts.Queues = test.queues
		for given, want := range map[string]string{"batch": "batch", "team.batch": test.want, "root.new": "root.new"} {
			if p, _ := Check(parse(t, "queue="+given), facts); p.Queue != want {
				t.Errorf("%s: %s became %s", rule, given, p.Queue)
			}
		}
	}
}

func TestImageBecomesTheRuntimesVariables(t *testing.T) {
	site := settings{"yarn.nodemanager.runtime.linux.allowed-runtimes": "default,docker"}
	p, found := Check(parse(t, "w.image=python", "w.env.YARN_CONTAINER_RUNTIME_X=1", "w.env.OTHER=2"), cluster(site))
	want := map[string]string{runtimeType: "docker", runtimeImage: "python", "YARN_CONTAINER_RUNTIME_X": "1"}
	if got := p.RuntimeEnv["w"].GetValues(); !maps.Equal(got, want) || len(lines(found)) > 0 {
		t.Errorf("got %v and %q", got, lines(found))
	}
}

func TestCheckChangesNeitherSpecNorFacts(t *testing.T) {
	s, facts := parse(t, "w.instances=20000"), cluster(nil)
	facts.Nodes = []*hadooppb.NodeReport{node(40_000<<10, 0)}
	p, _ := Check(s, facts)
	if p.Spec.Master.Resources.Memory == s.Master.Resources.Memory || !reflect.DeepEqual(s, parse(t, "w.instances=20000")) {
		t.Errorf("the plan's master has %s, and the spec's %s", p.Spec.Master.Resources.Memory, s.Master.Resources.Memory)
	}
	if used := facts.Nodes[0].GetUsed().GetMemory(); used != 0 {
		t.Errorf("the node has %d MiB in use", used)
	}
}
