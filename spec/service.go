package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
)

const (
	defaultDelay    = Duration(100 * time.Millisecond)
	defaultMaxDelay = Duration(30 * time.Second)
	defaultGrace    = Duration(10 * time.Second)
)

func (r *report) tooManyServices(p path, count int) {
	r.add(p, fmt.Sprintf("there are %d services, and the limit is %d", count, maxServices), "use instances for copies of one script")
}

func (r *resolver) services(p path, services map[string]Service) {
	if len(services) > maxServices {
		r.tooManyServices(p, len(services))
		return
	}
	names := slices.Sorted(maps.Keys(services))
	r.dependencies(p, services, names)
	r.checkTaskTotal(p, services)
	total := 0
	for _, name := range names {
		s := services[name]
		r.checkServiceName(p.to(name), name)
		r.service(p.to(name), &s)
		services[name] = s
		if r.between(p.to(name, "instances"), *s.Instances, 0, MaxInstances) {
			total += *s.Instances
		}
	}
	if total > MaxInstances {
		r.add(p, fmt.Sprintf("there are %d instances in all, and the limit is %d", total, MaxInstances), "")
	}
}

func (r *resolver) checkServiceName(p path, name string) {
	const rename = "choose another name"
	switch {
	case name == "":
		r.add(p, "a service needs a name", "")
	case name == MasterService:
		r.add(p, "this name is reserved for the master's script", rename)
	case name == "." || name == ".." || strings.ContainsAny(name, "/:") || strings.ContainsFunc(name, unicode.IsControl):
		r.add(p, "a service's name becomes part of file names, so it cannot be . or .. or hold /, : or a control character", rename)
	case len(name) > maxServiceName:
		r.add(p, fmt.Sprintf("the name is longer than %d bytes", maxServiceName), rename)
	}
}

func (r *resolver) service(p path, s *Service) {
	s.Script = unixLines(s.Script)
	if s.Script == "" {
		r.add(p.to("script"), required, "add the bash commands that each instance runs")
	}
	if resources := p.to("resources"); s.Resources == (Resources{}) && !r.isGiven(resources) && !r.overlapsUnreadable(resources) {
		r.add(resources, required, "add it, as in resources: {memory: 2 GiB, vcores: 1}")
	} else {
		r.resources(resources, s.Resources)
	}
	s.Files = r.files(p.to("files"), s.Files)
	r.project(p, &s.Workdir, &s.Python)
	s.Outputs = r.outputs(p.to("outputs"), s.Outputs)
	r.image(p.to("image"), s.Image)
	r.env(p.to("env"), s.Env)
	s.Ports = r.ports(p.to("ports"), s.Ports)
	r.ready(p.to("ready"), s.Ready, s.Ports)
	r.live(p.to("live"), s.Live, s.Ports)
	s.Depends = withoutRepeats(s.Depends)
	s.After = r.after(p.to("after"), s.After)
	s.Secrets = r.secrets(p.to(secretsKey), s.Secrets)
	r.tasks(p, s)
	s.Instances = cmp.Or(s.Instances, new(1))
	if s.OutputsEvery > 0 && !s.KeepsOutputs() && !r.overlapsUnreadable(p.to("outputs")) {
		r.add(p.to("outputs_every"), "it needs outputs that yarnctl keeps", "give outputs as a list, as in outputs: [checkpoints]")
	}
	if most := s.Restart.MaxMemory; (most != 0 || r.isGiven(p.to("restart", "max_memory"))) && (most < max(s.Resources.Memory, 1) || most > maxCount) {
		r.add(p.to("restart", "max_memory"), "must be at least resources.memory, and no more than YARN can count", "a number with no unit is MiB")
	}
	if s.MaxRestarts < -1 {
		r.add(p.to("max_restarts"), fmt.Sprintf("must be at least -1, not %d", s.MaxRestarts), "-1 is no limit")
	} else {
		r.between(p.to("max_restarts"), s.MaxRestarts, -1, maxCount)
	}
	r.restart(p.to("restart"), &s.Restart)
	s.Stop.Grace = cmp.Or(s.Stop.Grace, new(defaultGrace))
	s.Stop.Script = unixLines(s.Stop.Script)
	r.noneEmpty(p.to("nodes"), s.Nodes)
	r.noneEmpty(p.to("racks"), s.Racks)
}

func (r *resolver) restart(p path, restart *Restart) {
	restart.InPlace = cmp.Or(restart.InPlace, new(true))

	// If only one of the two is given, the default of the other moves to suit it. So they conflict only if both are given.
	delay, maxDelay := p.to("delay"), p.to("max_delay")
	restart.Delay = cmp.Or(restart.Delay, new(min(defaultDelay, *cmp.Or(restart.MaxDelay, new(defaultMaxDelay)))))
	restart.MaxDelay = cmp.Or(restart.MaxDelay, new(max(defaultMaxDelay, *restart.Delay)))
	if *restart.Delay > *restart.MaxDelay && !r.overlapsUnreadable(maxDelay) {
		r.add(r.blame(delay, maxDelay), fmt.Sprintf("delay (%v) is above max_delay (%v)", *restart.Delay, *restart.MaxDelay),
			"lower delay or raise max_delay")
	}

	fatalAt := map[int]int{}
	for i, code := range restart.FatalExitCodes {
		if r.between(p.to("fatal_exit_codes", i), code, 1, 255) {
			fatalAt[code] = i
		}
	}
	for i, code := range restart.FreeExitCodes {
		free := p.to("free_exit_codes", i)
		r.between(free, code, 1, 255)
		if j, isFatal := fatalAt[code]; isFatal {
			r.add(r.blame(free, p.to("fatal_exit_codes", j)), fmt.Sprintf("exit code %d is both fatal and free", code), "keep it in one list")
		}
	}
}

// dependencies reports each name in depends or after that is unknown or closes a cycle.
func (r *resolver) dependencies(p path, services map[string]Service, names []string) {
	var (
		stack []string // the services being visited
		edges []path   // the entry that leads on from each
		done  = map[string]bool{}
		visit func(name string)
	)
	visit = func(name string) {
		if done[name] {
			return
		}
		stack = append(stack, name)
		for needed, within := range services[name].waitsFor() {
			edge := p.to(name).to(within...)
			edges = append(edges[:len(stack)-1], edge)
			_, known := services[needed]
			switch {
			case done[needed], r.overflowed, r.overlapsUnreadable(edge):
			case !known:
				r.add(edge, "there is no service "+showKey(needed), suggest(needed, names))
			case slices.Contains(stack, needed):
				start := slices.Index(stack, needed)
				r.cycle(stack[start:], edges[start:])
			default:
				visit(needed)
			}
		}
		stack = stack[:len(stack)-1]
		done[name] = true
	}
	for _, name := range names {
		visit(name)
	}
}

func (r *resolver) cycle(names []string, edges []path) {
	var text strings.Builder
	for _, name := range names {
		text.WriteString(showKey(name) + " -> ")
	}
	r.add(r.blame(edges...), "the services wait for each other: "+text.String()+showKey(names[0]), "remove one of these dependencies")
}

// image allows only the characters of a Docker reference, since YARN writes it into a shell script as it is.
func (r *resolver) image(p path, image string) {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	if image != "" && (strings.Trim(image, alphanumeric+"._-/:@") != "" || !strings.Contains(alphanumeric, image[:1]) || strings.Contains(image, "://")) {
		r.add(p, "is not the name of a Docker image", "write it as python:3.12 or registry.example.com/team/image:tag")
	}
}
