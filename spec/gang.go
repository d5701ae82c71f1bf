package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// defaultGangTimeout bounds every gang's wait, since half a gang holds containers that do nothing.
const defaultGangTimeout = Duration(15 * time.Minute)

// Framework is a training library whose variables, ports and gang are set up for it.
type Framework string

// The frameworks. Each gives its services a TCP port of its own name.
const (
	// TensorFlow takes the services named chief, worker, ps and evaluator.
	TensorFlow Framework = "tensorflow"
	// PyTorch takes the services that are marked as a gang, or all if none is.
	PyTorch Framework = "pytorch"
)

func (r *resolver) framework(s *Spec) {
	p := path{"framework"}
	if s.Framework == "" || !resolveWord(r, p, &s.Framework, TensorFlow, PyTorch) {
		return
	}
	members := gangOf(s.Services)
	if s.Framework == TensorFlow {
		members = r.tensorFlowRoles(s)
	} else if len(members) == 0 {
		members = slices.Sorted(maps.Keys(s.Services))
	}
	if len(members) == 0 && s.Framework == PyTorch && !r.touchesUnread(path{"services"}) {
		r.add(p, "there is no service to train", "add one under services")
	}
	for _, name := range members {
		service := s.Services[name]
		if gang := (path{"services", name, "gang"}); !service.Gang && r.written(gang) && !r.touchesUnread(gang) {
			r.add(gang, "the framework needs this service in its gang", "remove this line")
		}
		if service.Ports == nil {
			service.Ports = map[string]Protocol{}
		}
		service.Gang, service.Ports[string(s.Framework)] = true, TCP
		s.Services[name] = service
	}
}

func (r *resolver) tensorFlowRoles(s *Spec) (roles []string) {
	count := map[string]int{}
	for _, role := range []string{"chief", "worker", "ps", "evaluator"} {
		if service, found := s.Services[role]; found {
			roles, count[role] = append(roles, role), *cmp.Or(service.Instances, new(1))
		}
		if count[role] > 1 && (role == "chief" || role == "evaluator") {
			r.add(path{"services", role, "instances"}, fmt.Sprintf("TensorFlow takes one %s, not %d", role, count[role]), "add workers instead")
		}
	}
	if count["chief"]+count["worker"] == 0 && !r.touchesUnread(path{"services"}) {
		r.add(path{"framework"}, "TensorFlow needs a service named chief or worker", "name the services chief, worker, ps and evaluator")
	}
	// Parameter servers never exit by themselves.
	if count["ps"] > 0 && count["chief"] > 0 {
		s.SucceedWith = cmp.Or(s.SucceedWith, "chief")
	} else if count["ps"] > 0 && count["worker"] > 0 {
		s.SucceedWith = cmp.Or(s.SucceedWith, "worker")
	}
	return roles
}

func gangOf(services map[string]Service) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(services)), func(name string) bool { return !services[name].Gang })
}

func (r *resolver) gang(s *Spec) {
	for _, name := range gangOf(s.Services) {
		s.StartTimeout = cmp.Or(s.StartTimeout, defaultGangTimeout)
		p, service := path{"services", name}, s.Services[name]
		if service.AllowFailures {
			r.add(p.to("allow_failures"), "a gang cannot go on without one of its members", "remove it, and raise max_restarts")
		}
		seen := map[string]bool{name: true}
		for i, needed := range service.Depends {
			if member := memberBehind(s.Services, needed, seen); member != "" {
				r.add(p.to("depends", i), fmt.Sprintf("%s starts together with %s, so it cannot wait for it", showKey(name), showKey(member)),
					"remove this dependency: each member of a gang is told where the others are")
			}
		}
	}
}

// memberBehind returns a member of the gang that a service is, or waits for.
func memberBehind(services map[string]Service, name string, seen map[string]bool) string {
	if seen[name] {
		return ""
	}
	if seen[name] = true; services[name].Gang {
		return name
	}
	for _, needed := range services[name].Depends {
		if member := memberBehind(services, needed, seen); member != "" {
			return member
		}
	}
	return ""
}

func (r *resolver) succeedWith(s *Spec) {
	if _, known := s.Services[s.SucceedWith]; s.SucceedWith != "" && !known && !r.touchesUnread(path{"services"}) {
		r.add(path{"succeed_with"}, "there is no service "+showKey(s.SucceedWith), suggest(s.SucceedWith, slices.Sorted(maps.Keys(s.Services))))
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
