// Package removal keeps yarnctl fs rm from doing harm by accident. It refuses the paths that a typing mistake or an
// unset variable makes of a harmless one, such as a root or a home, and it uses HDFS's trash.
package removal

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"os/user"
	"path"
	"path/filepath"

	"github.com/yarnctl/yarnctl/client/internal/staging"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/base/paths"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
)

// Why a path must not be removed.
const (
	isRoot     = "is the root of a file system, a bucket or a mount"
	isHome     = "is a home"
	holdsHomes = "holds home folders"
)

// refuse returns the error for a name that must stay, or nil if there is no reason.
func refuse(name, reason string) error {
	if reason == "" {
		return nil
	}
	return errkind.Errorf(fs.ErrInvalid, "%q %s, so nothing was removed; name what should go, and look for a variable that is not set",
		conf.WithoutPassword(name), reason)
}

// CheckName refuses a name that is empty, or that ends in . or .., wherever it leads.
func CheckName(name string) error {
	if name == "" || name == "file://" {
		return refuse(name, "is empty")
	}
	if last := path.Base(name); last == "." || last == ".." {
		return refuse(name, "ends in "+last)
	}
	return nil
}

// CheckOutsideHDFS refuses a name that leads to a root, or to a home on this machine or a folder above one.
func CheckOutsideHDFS(name string, location conf.Location) error {
	if location.Path == "/" {
		return refuse(name, isRoot)
	}
	if location.Scheme != "file" {
		return nil
	}
	reason, err := protectedOnDisk(location.Path)
	if err != nil {
		return err
	}
	return refuse(name, reason)
}

// CheckOnHDFS refuses a name that leads to a root or a mount point, or to a home or a folder above one.
func CheckOnHDFS(ctx context.Context, cluster *hadoop.Cluster, name string, location conf.Location) error {
	if location.Path == "/" {
		return refuse(name, isRoot)
	}
	if paths.IsWithin(location.Path, "/.reserved") {
		return refuse(name, "is under /.reserved, where a path may stand for any other")
	}
	owner, err := cluster.User(ctx)
	if err != nil {
		return err
	}
	return refuse(name, protectedOnHDFS(cluster.Config(), owner, name, location))
}

// protectedOnHDFS returns why a name, which leads to the location, must stay, or "".
func protectedOnHDFS(settings *conf.Config, owner, name string, location conf.Location) string {
	home := staging.Home(settings, owner)
	reason := amongHomes(location.Path, path.Dir(home))
	// Mounts may put all homes, or the user's alone, elsewhere.
	if homes, err := settings.Resolve(path.Dir(home)); err == nil {
		reason = cmp.Or(reason, amongHomes(location.Path, homes.Path))
	}
	if own, err := settings.Resolve(home); err == nil {
		reason = cmp.Or(reason, aboveHome(location.Path, own.Path))
	}
	if reason == "" && isMountPoint(settings, staging.InHome(settings, owner, name), location) {
		reason = isRoot
	}
	return reason
}

// isMountPoint reports whether a name is mounted by itself: its location is then not inside that of the name's parent.
func isMountPoint(settings *conf.Config, name string, location conf.Location) bool {
	parent, err := settings.Resolve(name + "/..")
	location.Path = path.Dir(location.Path)
	return err != nil || parent != location
}

// protectedOnDisk returns why a local path must stay, or "".
func protectedOnDisk(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	// Only links on the way count: removing a link leaves its target alone.
	resolved := filepath.Join(withoutLinks(filepath.Dir(name)), filepath.Base(name))
	if resolved == "/" {
		return isRoot, nil
	}
	homes := []string{os.Getenv("HOME"), "/root"}
	if account, err := user.Current(); err == nil {
		homes = append(homes, account.HomeDir)
	}
	var reason string
	for _, name := range []string{name, resolved} {
		reason = cmp.Or(reason, amongHomes(name, "/home"), amongHomes(name, withoutLinks("/home")), amongHomes(name, "/Users"))
		for _, home := range homes {
			reason = cmp.Or(reason, aboveHome(name, filepath.Clean(home)), aboveHome(name, withoutLinks(home)))
		}
	}
	return reason, nil
}

func withoutLinks(name string) string {
	resolved, _ := filepath.EvalSymlinks(name) // what does not exist has no links
	return cmp.Or(resolved, name)
}

// amongHomes returns why a path must stay, given the folder that holds everyone's home, or "".
func amongHomes(name, homes string) string {
	switch {
	case paths.IsWithin(homes, name):
		return holdsHomes
	case path.Dir(name) == homes:
		return isHome
	}
	return ""
}

// aboveHome returns why a path must stay, given one home, or "".
func aboveHome(name, home string) string {
	switch {
	case name == home:
		return isHome
	case paths.IsWithin(home, name):
		return holdsHomes
	}
	return ""
}
