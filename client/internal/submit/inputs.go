package submit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/client/internal/findings"
	"github.com/yarnctl/yarnctl/client/internal/params"
	"github.com/yarnctl/yarnctl/client/internal/project"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/tasks"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/base/words"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// Inputs is what a rerun or an update takes over from an application, in place of what is on this machine now.
type Inputs struct {
	// Reused has the files of the services that are not to be shipped anew, and Commits their workdirs' states.
	Reused  map[string]*pb.Files
	Commits map[string]*pb.Commit
	// Params has the tables that are not to be read from their files.
	Params map[string]*pb.Table
	// Secrets win over the submitter's environment, and Known stand in for what that lacks.
	Secrets, Known map[string]string
	Earlier        *pb.Earlier
}

func (in Inputs) toShip(services map[string]spec.Service) map[string]spec.Service {
	maps.DeleteFunc(services, func(name string, _ spec.Service) bool { return in.Reused[name] != nil })
	return services
}

// gathered is what a submission takes from this machine, other than files to ship.
type gathered struct {
	Inputs
	// spec has no more instances of a service than it has tasks.
	spec    *spec.Spec
	params  *pb.Parameters
	counts  map[string]int32
	secrets map[string]string
}

func gather(s *spec.Spec, given Inputs) (gathered, findings.List) {
	g := gathered{
		Inputs: given, spec: new(*s), params: &pb.Parameters{Services: map[string]*pb.Table{}},
		counts: map[string]int32{}, secrets: map[string]string{},
	}
	g.spec.Services = maps.Clone(s.Services)
	found := findings.List{Warnings: s.Warnings()}
	g.readTasks(&found)
	g.readSecrets(&found)
	return g, found
}

func (g *gathered) readTasks(found *findings.List) {
	total := 0
	for name, service := range g.spec.Services {
		if service.Tasks == nil {
			continue
		}
		count := service.Tasks.Count
		if path, fromFile := (spec.File{Source: service.Tasks.From}).LocalPath(); fromFile {
			table := g.Params[name]
			var err error
			if table == nil {
				table, err = params.Read(path)
			}
			if err != nil {
				found.Refuse(verdict.Field(name, "tasks.from"), err.Error(), "")
				continue
			}
			count = tasks.NewTable(table).Len()
			g.params.Services[name] = table
			g.counts[name] = int32(count)
		}
		total += count
		service.Instances = new(min(*service.Instances, count))
		g.spec.Services[name] = service
	}
	if total > spec.MaxTasks || proto.Size(g.params) > params.MaxSize+1<<20 {
		found.Refuse("services", fmt.Sprintf("there are %d tasks in all, and the limit is %d, with %s of parameters", total, spec.MaxTasks, words.Bytes(params.MaxSize)),
			"have each task do more")
	}
}

func (g *gathered) readSecrets(found *findings.List) {
	const shortestMasked, longest = 4, 127 << 10
	for _, service := range appstate.Services(g.spec) {
		for _, name := range service.Secrets {
			g.secrets[name] = cmp.Or(g.Secrets[name], os.Getenv(name), g.Known[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.secrets)) {
		switch value := g.secrets[name]; {
		case value == "":
			found.Refuse("secrets", name+" is not set in your environment, or is empty", "export it first")
		case !utf8.ValidString(value) || len(value) > longest:
			found.Refuse("secrets", name+" is not UTF-8 text of under 127 KiB", "encode it in base64, or pass it in parts")
		case len(strings.TrimSpace(value)) < shortestMasked:
			found.Warn("the secret %s is too short to be masked in logs", name)
		}
	}
}

// findCommits adds the states of the workdirs that are shipped anew.
func (g *gathered) findCommits(ctx context.Context) {
	commits := map[string]*pb.Commit{}
	for _, service := range g.toShip(appstate.Services(g.spec)) {
		if dir, ok := (spec.File{Source: service.Workdir}).LocalPath(); ok {
			if _, asked := commits[dir]; !asked {
				commits[dir] = project.CommitOf(ctx, dir)
			}
		}
	}
	for dir, commit := range g.Commits {
		if _, asked := commits[dir]; !asked {
			commits[dir] = commit
		}
	}
	maps.DeleteFunc(commits, func(_ string, commit *pb.Commit) bool { return commit == nil })
	g.Commits = commits
}

// manifest returns the part of one that a local run has too.
func (g *gathered) manifest(s *spec.Spec, key *pb.Key) (*pb.Manifest, error) {
	public := *s
	public.Master.Security = nil
	text, err := json.Marshal(&public)
	if err != nil {
		return nil, fmt.Errorf("encoding the spec: %w", err)
	}
	files := map[string]*pb.Files{}
	maps.Copy(files, g.Reused)
	return &pb.Manifest{
		SpecJson: text, Key: key, SubmittedAt: time.Now().UnixMilli(), MaxAttempts: 1, Files: files,
		TaskCounts: g.counts, Secrets: g.secrets, Earlier: g.Earlier, Commits: g.Commits,
	}, nil
}
