package hadoop

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	"github.com/yarnctl/yarnctl/internal/hadoop/hdfs"
	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
	"github.com/yarnctl/yarnctl/internal/hadoop/yarn"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// ProbeResourceManager logs in to one ResourceManager and makes a call that changes nothing. A standby is no error.
func (c *Cluster) ProbeResourceManager(ctx context.Context, m conf.ResourceManager) (active bool, err error) {
	opts := c.resourceManagerOptions()
	opts.Addresses = []string{m.Address}
	opts.Patience = ipc.OneTry
	rm := yarn.NewResourceManager(opts)
	defer rm.Close()
	_, err = rm.Nodes(ctx, hadooppb.NodeState_NS_NEW)
	if _, silent := errors.AsType[*ipc.UnreachableError](err); silent && len(c.managers) > 1 && c.webPortOpen(ctx, m) {
		return false, nil
	}
	return err == nil, err
}

// webPortOpen reports whether a ResourceManager's web port takes connections. A standby gives a client no other sign
// of life.
func (c *Cluster) webPortOpen(ctx context.Context, m conf.ResourceManager) bool {
	conn, err := c.opts.Proxy.Within(time.Second)(ctx, "tcp", m.WebAddress)
	return err == nil && conn.Close() == nil
}

// ProbeNameNode is like ProbeResourceManager, for one NameNode of the HDFS with that authority.
func (c *Cluster) ProbeNameNode(ctx context.Context, authority, address string) (active bool, err error) {
	opts, err := c.fileSystemOptions(authority)
	if err != nil {
		return false, err
	}
	opts.NameNode.Addresses = []string{address}
	opts.NameNode.Patience = ipc.OneTry
	fs := hdfs.New(opts)
	defer fs.Close()
	_, err = fs.Stat(ctx, "/")
	if unreachable, ok := errors.AsType[*ipc.UnreachableError](err); ok && unreachable.Standby() {
		return false, nil
	}
	return err == nil, err
}

// ClockAhead returns how far this machine's clock is ahead of that of a YARN web port, to about a second.
func (c *Cluster) ClockAhead(ctx context.Context, webAddress string) (time.Duration, error) {
	response, err := c.get(ctx, c.cfg.WebScheme()+"://"+webAddress+"/ws/v1/cluster/info", "") // logged in, since a refusal has no Date; a standby's redirect has one
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	theirs, err := http.ParseTime(response.Header.Get("Date"))
	if err != nil {
		return 0, fmt.Errorf("%s does not tell the time", webAddress)
	}
	return time.Since(theirs).Truncate(time.Second), nil
}
