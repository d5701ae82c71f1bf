package client

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/yarnctl/yarnctl/client/internal/ship"
	"github.com/yarnctl/yarnctl/client/internal/submit"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/spec"
)

// planLocal makes the checks of a local run. That has no queue and no limits, so everything fits.
func (c *Client) planLocal(ctx context.Context, s *spec.Spec) (*Plan, error) {
	scratch, err := os.MkdirTemp("", "yarnctl")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	run, err := submit.CheckLocal(ctx, s, submit.Inputs{}, appdir.Dir{Root: scratch, ID: "plan"}, c.options.Runtimes, c.reporter())
	if err != nil {
		return nil, err
	}
	planned := func(count int, size spec.Resources) PlannedService {
		return PlannedService{Instances: count, Asked: size, Memory: size.Memory, FitNow: count}
	}
	found := run.Findings.Sorted()
	p := &Plan{Master: planned(1, s.Master.Resources), Services: map[string]PlannedService{}, Files: []PlannedFile{}, Warnings: found.Warnings, Problems: found.Problems}
	for name, service := range s.Services {
		p.Services[name] = planned(*service.Instances, service.Resources)
	}
	sizes := map[string]int64{}
	for _, files := range run.Manifest.GetFiles() {
		for _, file := range files.GetFiles() {
			sizes[file.GetSource()] = 0
			if info, err := os.Stat(file.GetPath()); err == nil && !info.IsDir() {
				sizes[file.GetSource()] = info.Size()
			}
		}
	}
	for _, source := range slices.Sorted(maps.Keys(sizes)) {
		p.Files = append(p.Files, PlannedFile{Source: source, Size: sizes[source], Action: string(ship.ActionDirect)})
	}
	return p, publicError(found.Err())
}
