package client

import (
	"context"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/submit"
	"github.com/yarnctl/yarnctl/spec"
)

// Plan is what submitting a spec would do now.
type Plan struct {
	User       string `json:"user"`
	Queue      string `json:"queue"`
	StagingDir string `json:"staging_dir"`
	// Master and Services are the containers to be asked for.
	Master   PlannedService            `json:"master"`
	Services map[string]PlannedService `json:"services"`
	Files    []PlannedFile             `json:"files"`
	// TokensEndAt is when containers would lose access to HDFS. It is zero without Kerberos, and with
	// [Options.RenewTokens].
	TokensEndAt time.Time `json:"tokens_end_at,omitzero"`
	// Warnings are reasons for which the application may have to wait.
	Warnings []string `json:"warnings"`
	// Problems are reasons for which it would be refused.
	Problems []spec.Problem `json:"problems"`
}

// PlannedService is the size of a service's containers, and the room for them.
type PlannedService struct {
	Instances int            `json:"instances"`
	Asked     spec.Resources `json:"asked"`
	// Memory is what YARN makes of the memory asked for.
	Memory spec.MiB `json:"rounded_memory"`
	// FitNow is how many would fit on the nodes now, beside the master, if the queue allows and no other
	// service takes the room.
	FitNow int `json:"fit_now"`
}

// PlannedFile is a file, and how it gets to the nodes.
type PlannedFile struct {
	Source string `json:"source"`
	Size   int64  `json:"size"`
	// Action is "direct" if the nodes read it where it is, and "cached" if it was uploaded before. Otherwise it
	// goes into the cache: by "upload" from this machine, by "stage" from S3 or the web through this machine, or
	// by "convert" if it is an archive that YARN would mishandle.
	Action string `json:"action"`
}

// Plan makes every check that [Client.Submit] would, and changes nothing. If the spec would be refused, it
// returns both the plan and a [*RefusedError].
func (c *Client) Plan(ctx context.Context, s *spec.Spec) (*Plan, error) {
	resolved, err := s.Resolve(".")
	if err != nil {
		return nil, err
	}
	if c.options.Local {
		return c.planLocal(ctx, resolved)
	}
	y, err := c.yarn()
	if err != nil {
		return nil, publicError(err)
	}
	_, checked, err := y.check(ctx, submission{spec: resolved}, false)
	if err != nil {
		return nil, publicError(err)
	}
	defer checked.Close()
	return toPlan(checked), publicError(checked.Findings.Err())
}

func toPlan(checked *submit.Checked) *Plan {
	p := &Plan{
		User: checked.Root.Owner, Queue: checked.Plan.Queue, TokensEndAt: checked.Plan.TokensEndAt,
		Master: PlannedService(checked.Plan.Master), Services: map[string]PlannedService{}, Files: []PlannedFile{},
		Warnings: checked.Findings.Warnings, Problems: checked.Findings.Problems,
	}
	if checked.Root.FS != nil {
		p.StagingDir = checked.Root.Location.String()
	}
	for name, service := range checked.Plan.Services {
		p.Services[name] = PlannedService(service)
	}
	for _, file := range checked.Files {
		p.Files = append(p.Files, PlannedFile{Source: file.Source, Size: file.Size(), Action: string(file.Action)})
	}
	return p
}
