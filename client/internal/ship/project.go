package ship

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yarnctl/yarnctl/client/internal/findings"
	"github.com/yarnctl/yarnctl/client/internal/pack"
	"github.com/yarnctl/yarnctl/client/internal/project"
	"github.com/yarnctl/yarnctl/internal/base/words"
	"github.com/yarnctl/yarnctl/internal/container/layer"
	"github.com/yarnctl/yarnctl/internal/files/archive"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

// Projects is the workdirs and Python environments of a spec's services.
type Projects struct {
	Uses []Use
	// CPUs has the CPU, as uname -m spells it, of each environment that is for only one.
	CPUs     map[string]string
	Findings findings.List

	reporter Reporter
	inPlace  bool
	// Services that share a workdir, or that and an environment, share these.
	listings map[listingKey]*project.Listing
	parts    map[[2]string][]Use
}

type listingKey struct {
	dir   string
	inner *project.Listing
}

// FindProjects looks at this machine's folders, and says what it will send. A local run uses environments in place.
func FindProjects(ctx context.Context, env Env, services map[string]spec.Service) Projects {
	p := Projects{
		CPUs: map[string]string{}, reporter: env.Reporter, inPlace: env.Cluster == nil,
		listings: map[listingKey]*project.Listing{}, parts: map[[2]string][]Use{},
	}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		key := [2]string{services[name].Workdir, services[name].Python}
		if _, known := p.parts[key]; !known {
			p.parts[key] = p.partsOf(ctx, services[name].Workdir, services[name].Python)
		}
		for _, use := range p.parts[key] {
			use.Service = name
			p.Uses = append(p.Uses, use)
		}
	}
	return p
}

func (p *Projects) partsOf(ctx context.Context, workdir, python string) []Use {
	var uses []Use
	dir, hasWorkdir := spec.File{Source: workdir}.LocalPath()
	var listing *project.Listing
	if hasWorkdir {
		listing = p.list(ctx, "workdir", dir, nil)
		if listing == nil {
			return nil
		}
		dir = listing.Dir
		uses = append(uses, layerUse(pb.FileRole_FILE_ROLE_WORKDIR, "", dir, &layerSource{name: filepath.Base(dir), content: listing, isCode: true}))
	}
	if python == spec.PythonAuto {
		python = FindPython(dir)
		if python == spec.None {
			p.reporter.Notify("no virtualenv or conda environment is active and there is no .venv, so scripts get the node's own Python")
		}
	}
	prefix, isLocal := spec.File{Source: python}.LocalPath()
	switch {
	case python == spec.None:
	case isLocal && pack.IsEnvironment(prefix) && p.inPlace:
		p.reporter.Notify("using the Python environment %s where it is", prefix)
		uses = append(uses, Use{Role: pb.FileRole_FILE_ROLE_PYTHON_IN_PLACE, File: spec.File{Source: python}})
	case isLocal && pack.IsEnvironment(prefix):
		uses = append(uses, p.split(ctx, prefix, listing)...)
	case isLocal && !archive.Known(prefix):
		p.Findings.Refuse("python", prefix+" is neither a virtualenv, a conda environment nor an archive", "give the folder that holds bin/python, or auto, or none")
	default:
		file := spec.File{Source: python, Type: spec.TypeArchive, Visibility: spec.VisibilityApplication}
		uses = append(uses, Use{Role: pb.FileRole_FILE_ROLE_PYTHON, Name: layer.Environment, File: file})
	}
	return uses
}

// FindPython returns what auto means for a workdir: a source, or none.
func FindPython(dir string) string {
	own, _ := filepath.Abs(filepath.Join(dir, ".venv")) // failing that, it is no environment
	candidates := []string{os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"), own}
	if os.Getenv("CONDA_DEFAULT_ENV") == "base" { // it is active in most shells without anyone's meaning it
		candidates[1], candidates[2] = candidates[2], candidates[1]
	}
	for _, candidate := range candidates {
		// One that is named and gone is refused, since the next would be the wrong one.
		if candidate != "" && (candidate != own || pack.IsEnvironment(own)) {
			return "file://" + candidate
		}
	}
	return spec.None
}

// list returns nil for a folder that is refused.
func (p *Projects) list(ctx context.Context, field, dir string, inner *project.Listing) *project.Listing {
	key := listingKey{dir, inner}
	if listing, known := p.listings[key]; known {
		return listing
	}
	listing, err := project.List(ctx, dir, inner)
	p.listings[key] = listing
	if err != nil {
		p.Findings.Refuse(field, err.Error(), "")
		return nil
	}
	p.reporter.Notify("sending %s: %s, %s%s", listing.Dir, words.Count(listing.Files, "file"), words.Bytes(listing.Size()), leftOut(listing.LeftOut))
	return listing
}

// leftOut names a few, those at the top first. Nobody misses bytecode.
func leftOut(names []string) string {
	const most = 5
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return filepath.Base(name) == "__pycache__" })
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")) })
	switch {
	case len(names) == 0:
		return ""
	case len(names) > most:
		return fmt.Sprintf("; not %s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return "; not " + strings.Join(names, ", ")
}

func (p *Projects) split(ctx context.Context, prefix string, workdir *project.Listing) []Use {
	if below := pack.Underneath(prefix); below != "" {
		p.Findings.Warn("the packages of uv run --with are not sent, only those of %s", below)
		prefix = below
	}
	e, err := pack.Split(ctx, prefix, workdir)
	if _, refused := errors.AsType[pack.RefusedError](err); err != nil && !refused {
		err = fmt.Errorf("%s cannot be read: %w", prefix, err)
	}
	if err != nil {
		p.Findings.Refuse("python", err.Error(), "")
		return nil
	}
	interpreter := "with its Python " + e.Version
	if e.NodesPython != "" {
		interpreter = "for the nodes' " + e.NodesPython
	}
	p.reporter.Notify("sending the %s %s: %s, %s", strings.Replace(e.Kind, "conda", "conda environment", 1), e.Prefix, words.Bytes(e.Size), strings.TrimSpace(interpreter))
	for _, warning := range e.Warnings {
		p.Findings.Warn("%s", warning)
	}
	if e.CPU != "" {
		p.CPUs[e.Prefix] = e.CPU
	}
	var uses []Use
	for _, part := range e.Layers {
		uses = append(uses, layerUse(pb.FileRole_FILE_ROLE_PYTHON, part.Folder, e.Prefix+" ("+part.Name+")", &layerSource{name: part.Name, content: part}))
	}
	for _, editable := range e.Editables {
		if listing := p.list(ctx, "python", editable.Dir, workdir); listing != nil {
			uses = append(uses, layerUse(pb.FileRole_FILE_ROLE_PYTHON, editable.Folder, editable.Dir, &layerSource{name: filepath.Base(editable.Dir), content: listing, isCode: true}))
		}
	}
	return uses
}
