// Package staging opens and checks a staging root: the folder on HDFS that holds a user's cache, the staging directory
// of each live application, and the histories of ended ones.
package staging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/yarnctl/yarnctl/client/internal/findings"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/files/cache"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	"github.com/yarnctl/yarnctl/internal/hadoop/hdfs"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Root is one user's staging root.
type Root struct {
	Owner    string
	Location conf.Location
	FS       *hdfs.FileSystem
}

// Open resolves a spec's staging_dir, which may be empty or relative to the owner's home. It makes no call. After an
// error the result has no FS.
func Open(cluster *hadoop.Cluster, given, owner string) (Root, error) {
	given = InHome(cluster.Config(), owner, cmp.Or(given, ".yarnctl"))
	location, err := cluster.Config().Resolve(given)
	root := Root{Owner: owner, Location: location}
	if err != nil {
		return root, err
	}
	if location.Scheme != "hdfs" {
		return root, fmt.Errorf("%s is not on HDFS", location)
	}
	root.FS, err = cluster.FileSystem(location.Authority)
	return root, err
}

// OpenAdvice says what to do when [Open] fails.
func OpenAdvice(owner string) string {
	return "set staging_dir to a folder on HDFS, such as hdfs://NAMENODE/tmp/" + owner
}

// Dir returns the folders of an application.
func (r Root) Dir(id string) appdir.Dir {
	return appdir.Dir{FS: appdir.HDFS(r.FS), Root: r.Location.Path, ID: id, Owner: r.Owner}
}

// Cache returns the owner's cache of shipped files.
func (r Root) Cache() cache.Cache {
	return cache.Cache{FS: r.FS, Root: r.Location.Path, Owner: r.Owner}
}

// NeededToRun returns the ids of live applications by the hash of each cache entry that they need.
func (r Root) NeededToRun(ctx context.Context, ids []string) (map[string][]string, error) {
	return r.cacheUsers(ctx, ids, appdir.Dir.Staging, true)
}

// NeededToRerun is [Root.NeededToRun] for histories. It leaves out the binary, which a rerun ships anew.
func (r Root) NeededToRerun(ctx context.Context, ids []string) (map[string][]string, error) {
	return r.cacheUsers(ctx, ids, appdir.Dir.History, false)
}

func (r Root) cacheUsers(ctx context.Context, ids []string, folder func(appdir.Dir) string, withRuntimes bool) (map[string][]string, error) {
	manifests := make([][]*pb.Manifest, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(ParallelReads)
	for n, id := range ids {
		group.Go(func() (err error) {
			manifests[n], err = r.Dir(id).ManifestsIn(ctx, folder(r.Dir(id)))
			if err != nil {
				return fmt.Errorf("cannot tell which files %s needs; if it is being submitted, try again: %w", id, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	users := map[string][]string{}
	for n, id := range ids {
		for _, file := range filesIn(manifests[n], withRuntimes) {
			// An entry's folder is named after its hash.
			if sum := path.Base(path.Dir(file.GetPath())); !slices.Contains(users[sum], id) {
				users[sum] = append(users[sum], id)
			}
		}
	}
	return users, nil
}

// ParallelReads is how many small files are read at once.
const ParallelReads = 16

func filesIn(manifests []*pb.Manifest, withRuntimes bool) (files []*pb.File) {
	for _, manifest := range manifests {
		if withRuntimes {
			files = append(files, manifest.GetRuntimes().GetFiles()...)
		}
		for _, service := range manifest.GetFiles() {
			files = append(files, service.GetFiles()...)
		}
	}
	return files
}

// Check refuses a root that the owner cannot write to, or that others can tamper with. Its error is for a NameNode
// that could not be asked.
func (r Root) Check(ctx context.Context) (findings.List, error) {
	var found findings.List
	advice := "set staging_dir to a folder of your own, such as hdfs:///tmp/" + r.Owner
	info, err := r.FS.Stat(ctx, r.Location.Path)
	if err == nil && (!info.IsDir() || (info.Owner() != r.Owner && othersCanReplace(info.Mode()))) {
		found.Refuse("staging_dir", fmt.Sprintf("%s is not a folder, or is one where others could replace what is staged", r.Location), advice)
		return found, nil
	}
	err = r.FS.CheckAccess(ctx, appdir.Apps(r.Location.Path))
	if errors.Is(err, fs.ErrPermission) {
		found.Refuse("staging_dir", fmt.Sprintf("%s may not write to %s", r.Owner, r.Location), advice)
		return found, nil
	}
	return found, err
}

// othersCanReplace reports whether a folder is writable by its group or by all, and lacks the sticky bit of /tmp.
func othersCanReplace(mode fs.FileMode) bool { return mode&0o022 != 0 && mode&fs.ModeSticky == 0 }

// Home returns a user's folder on the default file system.
func Home(settings *conf.Config, user string) string {
	return path.Join(settings.Get("dfs.user.home.dir.prefix"), user)
}

// IsRelative reports whether a name is neither a URI nor an absolute path.
func IsRelative(name string) bool { return !strings.Contains(name, ":/") && !path.IsAbs(name) }

// InHome takes a relative name from the user's home, and leaves any other as it is.
func InHome(settings *conf.Config, user, name string) string {
	if IsRelative(name) {
		return path.Join(Home(settings, user), name)
	}
	return name
}
