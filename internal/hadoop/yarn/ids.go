package yarn

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// A container's number fills the low bits of its id, and the ResourceManager's epoch the rest.
const (
	containerBits = 40
	epochBits     = 63 - containerBits
)

// FormatApplicationID spells an id as in application_1561122685021_0003.
func FormatApplicationID(id *hadooppb.ApplicationId) string {
	return fmt.Sprintf("application_%d_%04d", id.GetClusterTimestamp(), id.GetId())
}

// FormatContainerID spells an id as in container_e02_1561122685021_0003_01_000004.
func FormatContainerID(id *hadooppb.ContainerId) string {
	prefix := "container"
	if epoch := id.GetId() >> containerBits; epoch > 0 {
		prefix = fmt.Sprintf("container_e%02d", epoch)
	}
	attempt := id.GetAppAttemptId()
	app := attempt.GetApplicationId()
	return fmt.Sprintf("%s_%d_%04d_%02d_%06d", prefix, app.GetClusterTimestamp(), app.GetId(), attempt.GetAttemptId(), id.GetId()&(1<<containerBits-1))
}

// FormatNodeID spells an id as host:port, as YARN does.
func FormatNodeID(id *hadooppb.NodeId) string {
	return fmt.Sprintf("%s:%d", id.GetHost(), id.GetPort())
}

// ParseApplicationID is the inverse of FormatApplicationID.
func ParseApplicationID(text string) (*hadooppb.ApplicationId, error) {
	n, ok := numbers(text, "application_", 63, 31)
	if !ok {
		return nil, fmt.Errorf("%q is not an application id, which looks like application_1561122685021_0003", text)
	}
	return applicationID(n), nil
}

// ParseContainerID is the inverse of FormatContainerID.
func ParseContainerID(text string) (*hadooppb.ContainerId, error) {
	if n, ok := numbers(text, "container_", 63, 31, 31, containerBits); ok {
		return &hadooppb.ContainerId{AppAttemptId: attemptID(n), Id: &n[3]}, nil
	}
	if n, ok := numbers(text, "container_e", epochBits, 63, 31, 31, containerBits); ok {
		return &hadooppb.ContainerId{AppAttemptId: attemptID(n[1:]), Id: new(n[0]<<containerBits | n[4])}, nil
	}
	return nil, fmt.Errorf("%q is not a container id, which looks like container_1561122685021_0003_01_000004", text)
}

// ParseNodeID is the inverse of FormatNodeID.
func ParseNodeID(text string) (*hadooppb.NodeId, error) {
	colon := strings.LastIndexByte(text, ':')
	port, err := strconv.ParseUint(text[colon+1:], 10, 16)
	if colon < 1 || err != nil {
		return nil, fmt.Errorf("%q is not a node id, which looks like host:8041", text)
	}
	return &hadooppb.NodeId{Host: new(text[:colon]), Port: new(int32(port))}, nil
}

func nodeAddress(id *hadooppb.NodeId) string {
	return net.JoinHostPort(strings.Trim(id.GetHost(), "[]"), strconv.Itoa(int(id.GetPort())))
}

// numbers reads what follows prefix as numbers of the given widths in bits, joined by underscores.
func numbers(text, prefix string, widths ...int) ([]int64, bool) {
	rest, ok := strings.CutPrefix(text, prefix)
	fields := strings.SplitN(rest, "_", len(widths))
	if !ok || len(fields) != len(widths) {
		return nil, false
	}
	values := make([]int64, len(fields))
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, widths[i])
		if err != nil {
			return nil, false
		}
		values[i] = int64(n)
	}
	return values, true
}

func applicationID(n []int64) *hadooppb.ApplicationId {
	return &hadooppb.ApplicationId{ClusterTimestamp: &n[0], Id: new(int32(n[1]))}
}

func attemptID(n []int64) *hadooppb.ApplicationAttemptId {
	return &hadooppb.ApplicationAttemptId{ApplicationId: applicationID(n), AttemptId: new(int32(n[2]))}
}
