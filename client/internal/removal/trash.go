package removal

import (
	"context"
	"strconv"

	"github.com/yarnctl/yarnctl/client/internal/staging"
	"github.com/yarnctl/yarnctl/internal/base/paths"
	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
)

// MoveToTrash moves a path on HDFS into the trash, as hdfs dfs -rm does, and returns where it is now. If there is no
// trash, or the path is in it already, it does nothing and returns "".
func MoveToTrash(ctx context.Context, cluster *hadoop.Cluster, place conf.Location) (string, error) {
	fsys, err := cluster.FileSystem(place.Authority)
	if err != nil {
		return "", err
	}
	// As in Hadoop, the client's setting counts only where the NameNode has none.
	hasTrash, err := fsys.HasTrash(ctx)
	if err != nil || (!hasTrash && !turnsTrashOn(cluster.Config().Get("fs.trash.interval"))) {
		return "", err
	}
	user, err := cluster.User(ctx)
	if err != nil {
		return "", err
	}
	trash, err := fsys.TrashOf(ctx, place.Path, user, staging.Home(cluster.Config(), user))
	if err != nil || paths.IsWithin(place.Path, trash) {
		return "", err
	}
	return fsys.MoveToTrash(ctx, place.Path, trash)
}

// turnsTrashOn reads fs.trash.interval. A value that is not a number of minutes counts as on, which is the safer guess.
func turnsTrashOn(interval string) bool {
	minutes, err := strconv.ParseFloat(interval, 64)
	return interval != "" && (err != nil || minutes > 0)
}
