package spec

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Framework is a training library whose variables, ports and gang are set up for it.
type Framework string

// The frameworks. Each gives its services a TCP port of its own name.
const (
	// TensorFlow takes the services named chief, worker, ps and evaluator.
	TensorFlow Framework = "tensorflow"
	// PyTorch takes the services that are marked as a gang, or all if none is.
	PyTorch Framework = "pytorch"
	// JAX takes the same services as PyTorch.
	JAX Framework = "jax"
)

func (r *resolver) framework(s *Spec) {
	p := path{"framework"}
	if s.Framework == "" || !resolveWord(r, p, &s.Framework, TensorFlow, PyTorch, JAX) {
		return
	}
	members := gangOf(s.Services)
	if s.Framework == TensorFlow {
		members = r.tensorFlowRoles(s)
	} else if len(members) == 0 {
		members = slices.Sorted(maps.Keys(s.Services))
	}
	if len(members) == 0 && s.Framework != TensorFlow && !r.overlapsUnreadable(path{"services"}) {
		r.add(p, "there is no service to train", "add one under services")
	}
	for _, name := range members {
		service := s.Services[name]
		if gang := (path{"services", name, "gang"}); !service.Gang && r.isGiven(gang) && !r.overlapsUnreadable(gang) {
			r.add(gang, "the framework needs this service in its gang", "remove this line")
		}
		if service.Ports == nil {
			service.Ports = map[string]Protocol{}
		}
		service.Gang = true
		service.Ports[string(s.Framework)] = TCP
		s.Services[name] = service
	}
}

func (r *resolver) tensorFlowRoles(s *Spec) (roles []string) {
	count := map[string]int{}
	for _, role := range []string{"chief", "worker", "ps", "evaluator"} {
		if service, found := s.Services[role]; found {
			roles = append(roles, role)
			count[role] = *cmp.Or(service.Instances, new(1))
		}
		if count[role] > 1 && (role == "chief" || role == "evaluator") {
			r.add(path{"services", role, "instances"}, fmt.Sprintf("TensorFlow takes one %s, not %d", role, count[role]), "add workers instead")
		}
	}
	if count["chief"]+count["worker"] == 0 && !r.overlapsUnreadable(path{"services"}) {
		r.add(path{"framework"}, "TensorFlow needs a service named chief or worker", "name the services chief, worker, ps and evaluator")
	}
	// Parameter servers never exit by themselves, so another service must decide the application's success.
	if count["ps"] > 0 && count["chief"] > 0 {
		s.SucceedWith = cmp.Or(s.SucceedWith, "chief")
	} else if count["ps"] > 0 && count["worker"] > 0 {
		s.SucceedWith = cmp.Or(s.SucceedWith, "worker")
	}
	return roles
}
