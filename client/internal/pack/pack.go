// Package pack turns a conda environment or a virtualenv into what works in any container: layers, by [Split], or one
// archive, by [Pack]. That archive's bytes depend only on the environment's names, contents, modes and links.
package pack

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/yarnctl/yarnctl/internal/base/paths"
)

// RefusedError is an environment, or a request, that cannot be packed.
type RefusedError string

func (r RefusedError) Error() string { return string(r) }

func refuse(format string, args ...any) error { return RefusedError(fmt.Sprintf(format, args...)) }

// BuildAdvice says how to get an environment for Linux on a CPU.
func BuildAdvice(cpu string) string {
	platform := strings.Replace("linux-"+cpu, "x86_64", "64", 1)
	return "make one on a machine like the nodes, such as the cluster's primary node, or here with micromamba create --platform " + platform + ", and give its folder as python"
}

func notForLinux(prefix, evidence string) error {
	return refuse("%s is not for Linux, which the nodes run (%s); %s", prefix, evidence, BuildAdvice("x86_64"))
}

// Result describes a packed environment.
type Result struct {
	Kind     string
	Size     int64
	Sum      string
	Python   string
	Warnings []string
}

// Pack writes an environment to output, which shows only once it is whole. For a virtualenv, python is the
// interpreter's path on the nodes, or empty for its path here.
func Pack(ctx context.Context, environment, output, python string) (*Result, error) {
	if !strings.HasSuffix(output, ".tar.gz") && !strings.HasSuffix(output, ".tgz") {
		return nil, refuse("%s must end in .tar.gz or .tgz, which YARN unpacks with its links and modes", output)
	}
	prefix, err := locate(environment)
	if err != nil {
		return nil, err
	}
	// The scratch folder is beside the output, where there must be room anyway.
	scratch := filepath.Join(filepath.Dir(output), ".yarnctl-pack-"+rand.Text())
	if err := os.Mkdir(scratch, 0o700); err != nil {
		return nil, refuse("cannot write %s: %v", output, errors.Unwrap(err))
	}
	defer os.RemoveAll(scratch)
	if dir, err := realPath(scratch); err == nil && strings.HasPrefix(dir, prefix+"/") {
		return nil, refuse("%s is inside the environment; write it elsewhere", output)
	}

	var c *contents
	switch {
	case paths.Exists(prefix, "conda-meta") && python != "":
		err = refuse("%s is a conda environment, which brings its own interpreter; leave --python out", prefix)
	case paths.Exists(prefix, "conda-meta"):
		c, err = readConda(ctx, prefix, environment)
	case paths.Exists(prefix, "pyvenv.cfg"):
		c, err = readVirtualenv(ctx, prefix, python)
	default:
		err = refuse("%s is neither a conda environment nor a virtualenv; to ship a plain folder, name it under files", prefix)
	}
	if err != nil {
		return nil, err
	}
	c.warnOfEditables()
	// Private, since the environment may hold private files.
	draft, err := renameio.NewPendingFile(output, renameio.WithTempDir(scratch), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return nil, refuse("cannot write %s: %v", output, errors.Unwrap(err))
	}
	defer draft.Close()
	if err := c.save(ctx, draft); err != nil {
		return nil, fmt.Errorf("packing %s: %w", prefix, err)
	}
	if err := draft.CloseAtomicallyReplace(); err != nil {
		return nil, refuse("cannot write %s: %v", output, errors.Unwrap(err))
	}
	return &c.Result, nil
}

func realPath(name string) (string, error) {
	name, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(name)
}

// locate takes a folder, or a name from conda's list of environments.
func locate(environment string) (string, error) {
	prefix, err := realPath(environment)
	if err == nil && environment != "" {
		return prefix, nil
	}
	home, _ := os.UserHomeDir()
	known, _ := os.ReadFile(filepath.Join(home, ".conda", "environments.txt")) // without it there are no names
	for line := range strings.Lines(string(known)) {
		line = strings.TrimSpace(line)
		if filepath.Base(line) == environment && paths.Exists(line, "conda-meta") {
			return realPath(line)
		}
	}
	return "", refuse("there is no folder or conda environment %q; for the active one, give $VIRTUAL_ENV or $CONDA_PREFIX", environment)
}

func (c *contents) save(ctx context.Context, file io.WriteSeeker) (err error) {
	hash := sha256.New()
	if err := c.write(ctx, io.MultiWriter(file, hash)); err != nil {
		return err
	}
	c.Sum = hex.EncodeToString(hash.Sum(nil))
	c.Size, err = file.Seek(0, io.SeekCurrent)
	return err
}
