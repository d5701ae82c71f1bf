package submit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/yarnctl/yarnctl/client/internal/findings"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	"github.com/yarnctl/yarnctl/internal/files/store"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	"github.com/yarnctl/yarnctl/spec"
)

// checkOutputs makes sure that a run's results will have somewhere to go, and returns the folders that are on HDFS.
// S3 is not asked, since the nodes' rights there need not be ours.
func checkOutputs(ctx context.Context, r Request) (uris []string, found findings.List, err error) {
	stores := store.New(r.Cluster)
	for name, service := range r.Spec.Services {
		for output, uri := range service.Outputs {
			field := verdict.Field(name, "outputs."+output)
			switch location, err := stores.Resolve(uri); {
			case uri == spec.Kept:
			case err != nil:
				found.Refuse(field, err.Error(), "")
			case location.Scheme == "file":
				found.Refuse(field, "the nodes cannot write to "+location.Path+" on this machine", "give a folder such as hdfs:///user/"+r.User+"/results, or one on s3://")
			case location.Scheme == "hdfs":
				uris = append(uris, location.String())
				if err := checkOutputOnHDFS(ctx, r, field, location, &found); err != nil {
					return nil, found, err
				}
			default:
				if err := r.Cluster.Config().S3(location.Scheme, location.Authority).Encryption.Unwritable; err != nil {
					found.Refuse(field, err.Error(), "")
				}
			}
		}
	}
	return uris, found, nil
}

// outputsOnS3 returns the folders for which containers need the site's keys.
func outputsOnS3(settings *conf.Config, s *spec.Spec) []conf.Location {
	var folders []conf.Location
	for _, service := range s.Services {
		for _, uri := range service.Outputs {
			if location, err := settings.Resolve(uri); err == nil && uri != spec.Kept && store.IsS3(location.String()) {
				folders = append(folders, location)
			}
		}
	}
	return folders
}

func checkOutputOnHDFS(ctx context.Context, r Request, field string, location conf.Location, found *findings.List) error {
	fsys, err := r.Cluster.FileSystem(location.Authority)
	if err != nil {
		found.Refuse(field, err.Error(), "")
		return nil
	}
	if info, statErr := fsys.Stat(ctx, location.Path); statErr == nil && !info.IsDir() {
		err = syscall.ENOTDIR
	} else {
		err = fsys.CheckAccess(ctx, location.Path)
	}
	switch {
	case errors.Is(err, fs.ErrPermission):
		found.Refuse(field, fmt.Sprintf("%s may not write to %s", r.User, location), "choose a folder of your own")
	case errors.Is(err, syscall.ENOTDIR), errors.Is(err, fs.ErrInvalid):
		found.Refuse(field, location.String()+" cannot be a folder", "choose a path that leads through no file and holds no colon")
	default:
		return err
	}
	return nil
}
