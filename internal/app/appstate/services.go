package appstate

import (
	"cmp"
	"maps"
	"time"

	"github.com/yarnctl/yarnctl/spec"
)

// Services returns what a resolved spec has to run: its services, and the master's script as one more.
func Services(s *spec.Spec) map[string]spec.Service {
	services := map[string]spec.Service{}
	maps.Copy(services, s.Services)
	if s.Master.Script != "" {
		services[spec.MasterService] = spec.Service{
			Script: s.Master.Script, Resources: s.Master.Resources, Files: s.Master.Files, Env: s.Master.Env,
			Workdir: s.Master.Workdir, Python: s.Master.Python, Secrets: s.Master.Secrets,
			Instances: new(1),
			Restart:   spec.Restart{Delay: new(spec.Duration), MaxDelay: new(spec.Duration), InPlace: new(false)},
			Stop:      spec.Stop{Grace: new(spec.Duration(10 * time.Second))},
		}
	}
	for name, service := range services {
		service.Workdir = cmp.Or(service.Workdir, s.Workdir, spec.None)
		service.Python = cmp.Or(service.Python, s.Python, spec.None)
		if service.Secrets == nil {
			service.Secrets = s.Secrets
		}
		services[name] = service
	}
	return services
}
