package submit

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/yarnctl/yarnctl/client/internal/findings"
	"github.com/yarnctl/yarnctl/client/internal/ship"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/files/store"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// LocalRun is a run on this machine that has been through every check.
type LocalRun struct {
	// Program is the path of the yarnctl binary to start as the master.
	Program  string
	Manifest *pb.Manifest
	Params   *pb.Parameters
	Findings findings.List
}

// CheckLocal is [Check] for a run on this machine. It downloads files into the staging directory of dir, which the
// caller must remove if the run does not start.
func CheckLocal(ctx context.Context, s *spec.Spec, given Inputs, dir appdir.Dir, runtimes []string, reporter ship.Reporter) (LocalRun, error) {
	inputs, found := gather(s, given)
	s = inputs.spec
	inputs.findCommits(ctx)
	program, err := ship.LocalBinary(runtimes)
	if err != nil {
		found.Refuse("", err.Error(), ship.RuntimeAdvice)
	}
	key, keyFindings, err := applicationKey(s.Master.Security, func(uri string) ([]byte, error) { return nil, fmt.Errorf("a local run cannot read %s", uri) })
	if err != nil {
		return LocalRun{}, err
	}
	manifest, err := inputs.manifest(s, key)
	if err != nil {
		return LocalRun{}, err
	}
	services := given.toShip(appstate.Services(s))
	env := ship.Env{Scratch: ship.ScratchAt(filepath.Join(dir.Staging(), "downloads")), Reporter: reporter}
	projects := ship.FindProjects(ctx, env, services)
	fileFindings := ship.ForLocalRun(ctx, env, append(projects.Uses, ship.UsesOf(services)...), manifest)
	found.Add(keyFindings, projects.Findings, fileFindings, checkLocalServices(appstate.Services(s)), checkReusedOnDisk(given.Reused))
	return LocalRun{Program: program.Path, Manifest: manifest, Params: inputs.params, Findings: found}, nil
}

// checkLocalServices finds what only a cluster can do: run an image, and save outputs to HDFS.
func checkLocalServices(services map[string]spec.Service) findings.List {
	var found findings.List
	stores := store.New(nil)
	for name, service := range services {
		if service.Image != "" {
			found.Warn("a local run uses no image, so %s runs on this machine as it is", name)
		}
		for output, uri := range service.Outputs {
			if _, err := stores.Resolve(uri); err != nil && uri != spec.Kept {
				field := verdict.Field(name, "outputs."+output)
				found.Refuse(field, "a local run can save outputs only to a local folder or to a bucket on S3", "point it at a folder with --set "+field+"=PATH")
			}
		}
	}
	return found
}
