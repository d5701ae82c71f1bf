// Package bootstrap is the contract between whoever starts a container and the yarnctl inside it: the
// command, the few variables, and the secret in YARN's credentials that holds everything else.
package bootstrap

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/hadoop"
	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	"github.com/yarnctl/yarnctl/internal/hadoop/token"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// Protocol is the version of everything that a client and the binary that it ships must agree on. A client
// looks for these very bytes in a binary, which it may be unable to run.
const Protocol = "yarnctl-protocol=3;"

// The hidden commands that run the binary in its other roles.
const (
	RoleMaster = "master"
	RoleAgent  = "agent"
)

// The variables that YARN sets in a container, and that a local run imitates.
const (
	EnvContainerID = "CONTAINER_ID"
	EnvHost        = "NM_HOST"
	EnvLogDirs     = "LOG_DIRS"
	envTokenFile   = "HADOOP_TOKEN_FILE_LOCATION"
	// EnvLocalFile stands in for the token file in a local run, so that Hadoop's clients there are not misled.
	EnvLocalFile = "YARNCTL_LOCAL_CREDENTIALS"
)

// EnvTrimMemory is the variable to set to 1 in a container whose virtual memory YARN may check. Package vmem
// repeats the name, since it must import nothing.
const EnvTrimMemory = "YARNCTL_TRIM_VMEM"

const secretAlias = "yarnctl.bootstrap"

// RuntimeName is the name in a container of the binary for a CPU, as uname -m spells it.
func RuntimeName(machine string) string { return ".yarnctl-" + machine }

// Command is all that YARN's launch script runs. That script escapes nothing, so no user's text may be in it.
func Command(role string) string { return "exec ./" + RuntimeName("$(uname -m)") + " " + role }

// Attach returns a copy of the credentials that also holds b.
func Attach(credentials *token.Credentials, b *pb.Bootstrap) (*token.Credentials, error) {
	secret, err := proto.Marshal(b)
	if err != nil {
		return nil, fmt.Errorf("encoding the container's settings: %w", err)
	}
	credentials = credentials.Clone()
	credentials.SetSecret(secretAlias, secret)
	return credentials, nil
}

// Container is what a process knows of the container that it runs in.
type Container struct {
	*pb.Bootstrap
	ID, Host, LogDir string
	Credentials      *token.Credentials
	// File is where the credentials were read.
	File string
}

// ErrOutside means that this process is not in a container that yarnctl started.
var ErrOutside = errors.New("this is not a container of a yarnctl application")

// Load reads what the container was given.
func Load() (*Container, error) {
	c := &Container{Bootstrap: &pb.Bootstrap{}, ID: os.Getenv(EnvContainerID), Host: os.Getenv(EnvHost)}
	c.LogDir = os.Getenv(EnvLogDirs)
	c.File = os.Getenv(EnvLocalFile)
	if c.File == "" { // YARN's are lists, but a local run's paths may hold commas
		c.LogDir, _, _ = strings.Cut(c.LogDir, ",")
		c.File, _, _ = strings.Cut(os.Getenv(envTokenFile), ",")
	}
	if c.File == "" {
		return nil, ErrOutside
	}
	var err error
	c.Credentials, err = token.ReadFiles(c.File)
	if err != nil {
		return nil, err
	}
	secret := c.Credentials.Secret(secretAlias)
	if secret == nil {
		return nil, ErrOutside
	}
	if err := proto.Unmarshal(secret, c.Bootstrap); err != nil {
		return nil, fmt.Errorf("reading the container's settings from %s: %w", c.File, err)
	}
	return c, nil
}

// OpenCluster returns the cluster as the container's user, with the settings that the client resolved.
func (c *Container) OpenCluster(options hadoop.Options) (*hadoop.Cluster, error) {
	// From the file again, which may have been given fresh tokens since.
	credentials, err := token.ReadFiles(c.File)
	if errors.Is(err, os.ErrNotExist) {
		// A NodeManager that restarts deletes it. The agent must still find the master, which will tell it to end.
		credentials = c.Credentials
	} else if err != nil {
		return nil, err
	}
	options.Credentials = credentials
	options.User = c.GetUser()
	return hadoop.Open(conf.FromMap(c.GetHadoop()), options)
}

// Replace puts other credentials in the container's file, in one step, since a script may be reading it.
func (c *Container) Replace(credentials *token.Credentials) error {
	// The draft stays beside the file and is private, whatever mode the old file had.
	draft, err := renameio.NewPendingFile(c.File, renameio.WithTempDir(filepath.Dir(c.File)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = draft.Cleanup() }() // it has work only after a failure, which is the error to report
	if _, err := draft.Write(credentials.Marshal()); err != nil {
		return err
	}
	return draft.CloseAtomicallyReplace()
}

// Refresh adds fresh tokens to the container's file, where programs that start from now on find them.
func (c *Container) Refresh(tokens []byte) error {
	fresh, err := token.Parse(tokens)
	if err != nil {
		return err
	}
	current, err := token.ReadFiles(c.File)
	if err != nil {
		return err
	}
	current.Merge(fresh)
	return c.Replace(current)
}
