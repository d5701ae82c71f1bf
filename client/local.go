package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/submit"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	"github.com/yarnctl/yarnctl/internal/base/vfs"
	"github.com/yarnctl/yarnctl/internal/container/bootstrap"
	"github.com/yarnctl/yarnctl/internal/hadoop/token"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	localPrefix = "local_"
	localHost   = "127.0.0.1"
	localQueue  = "local"
	// localMaster stands in for the id of the master's container.
	localMaster = "container_000000"
	// localKillTimeout bounds the wait for a local master to end when it is killed.
	localKillTimeout = 10 * time.Second
)

// onMachine is the platform of local runs. Its staging root is under XDG_STATE_HOME.
type onMachine struct {
	client *Client
	root   string
}

func (c *Client) local() (*onMachine, error) {
	if c.inside != nil && c.inside.GetLocal() {
		return &onMachine{client: c, root: c.inside.GetRoot()}, nil
	}
	state, err := stateFolder()
	if err != nil {
		return nil, fmt.Errorf("a local run needs a folder for its state; set XDG_STATE_HOME: %w", err)
	}
	return &onMachine{client: c, root: filepath.Join(state, "local")}, nil
}

// stateFolder is where yarnctl keeps a user's files on this machine.
func stateFolder() (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		state = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(state, "yarnctl"), nil
}

func (*onMachine) user(context.Context) (string, error) {
	if current, err := user.Current(); err == nil {
		return current.Username, nil
	}
	return strconv.Itoa(os.Getuid()), nil
}

func (m *onMachine) owner(context.Context, *report) platform { return m }

func (m *onMachine) homeOf(context.Context, *spec.Spec) (platform, appdir.Dir, error) {
	return m, m.dirOf(""), nil
}

// listForgotten finds none, since list reads the history.
func (*onMachine) listForgotten(context.Context, ListOptions, []*report) ([]*report, error) {
	return nil, nil
}

func (m *onMachine) dirOf(id string) appdir.Dir {
	return appdir.Dir{FS: appdir.Disk(), Root: m.root, ID: id}
}

func (m *onMachine) dir(r *report) (appdir.Dir, error) { return m.dirOf(r.ID), nil }

func (m *onMachine) submit(ctx context.Context, s submission) (*Application, error) {
	dir := m.dirOf(fmt.Sprintf("%s%d_%04d", localPrefix, time.Now().UnixMilli(), rand.N(10000)))
	run, err := submit.CheckLocal(ctx, s.spec, s.inputs, dir, m.client.options.Runtimes, m.client.reporter())
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(ctx.Err(), publicError(run.Findings.Err())); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir.Staging()))
	}
	m.client.warn(run.Findings.Warnings)
	err = m.client.stage(ctx, s, dir, run.Manifest, run.Params)
	if err == nil {
		err = m.start(ctx, dir, run.Manifest, s.spec.Network, run.Program)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting a local run: %w", err), os.RemoveAll(dir.Staging()), os.RemoveAll(dir.History()), os.RemoveAll(dir.Outputs()))
	}
	app := m.client.newApplication(m, dir.ID)
	app.key = run.Manifest.GetKey()
	return app, nil
}

// start leaves a master running in a session of its own, so that it outlives this process and its terminal.
func (m *onMachine) start(ctx context.Context, dir appdir.Dir, manifest *pb.Manifest, network spec.Network, program string) error {
	name, _ := m.user(ctx)
	firstPort, lastPort := network.Ports()
	credentials, err := bootstrap.Attach(new(token.Credentials), &pb.Bootstrap{
		FirstPort: int32(firstPort), LastPort: int32(lastPort),
		AppId: dir.ID, User: name, Root: m.root, Key: manifest.GetKey(), Local: true, OrphanTimeoutMs: time.Minute.Milliseconds(),
	})
	if err != nil {
		return err
	}
	file := filepath.Join(dir.Staging(), "credentials")
	logDir := dir.LocalLogs(localMaster)
	if err := errors.Join(os.WriteFile(file, credentials.Marshal(), 0o600), os.MkdirAll(logDir, 0o700)); err != nil {
		return err
	}
	masterFile, err := dir.LockMasterFile()
	if err != nil {
		return err
	}
	defer masterFile.Close()
	master := exec.CommandContext(context.WithoutCancel(ctx), program, bootstrap.RoleMaster)
	master.Dir = dir.History()
	master.ExtraFiles = []*os.File{masterFile}
	master.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	master.Env = append(os.Environ(), bootstrap.EnvLocalFile+"="+file, bootstrap.EnvContainerID+"="+localMaster,
		bootstrap.EnvHost+"="+localHost, bootstrap.EnvLogDirs+"="+logDir)
	if err := master.Start(); err != nil {
		return err
	}
	// Waiting keeps the master from becoming a zombie. The goroutine ends with the master, which may well outlive the client.
	go func() { _ = master.Wait() }()
	return nil
}

// master returns the process and port of a local run's master, which are 0 until it has started.
func (m *onMachine) master(id string) (pid, port int, alive bool, err error) {
	content, alive, err := m.dirOf(id).ReadMasterFile()
	if errors.Is(err, fs.ErrNotExist) {
		err = errkind.Errorf(ErrNotFound, "there is no local run %s; yarnctl ls --local lists them", id)
	}
	if _, scanErr := fmt.Sscanf(content, "%d %d\n", &pid, &port); scanErr != nil {
		pid, port = 0, 0
	}
	return pid, port, alive, err
}

func (m *onMachine) report(ctx context.Context, id string) (*report, error) {
	_, port, alive, err := m.master(id)
	if err != nil {
		return nil, err
	}
	dir := m.dirOf(id)
	// The manifest is read first. A master writes its record before it removes that, so one of the two is always found.
	manifest, manifestErr := dir.ReadManifest(ctx)
	record, err := dir.ReadRecord(ctx)
	if err == nil && (manifestErr != nil || !alive) {
		r := recordedReport(record.GetState().GetApplication())
		r.Queue = localQueue
		return r, nil
	}
	var s spec.Spec
	if err := cmp.Or(manifestErr, json.Unmarshal(manifest.GetSpecJson(), &s)); err != nil {
		return nil, fmt.Errorf("reading the local run %s: %w", id, err)
	}
	r := &report{logsSettled: true, Report: Report{
		ID: id, Name: s.Name, Type: applicationType, Queue: localQueue, Tags: s.Tags, Attempt: 1,
		State: StateAccepted, FinalStatus: Undefined, StartedAt: toTime(manifest.GetSubmittedAt()),
	}}
	r.User, _ = m.user(ctx)
	if !alive {
		r.State, r.FinalStatus = StateFailed, Failed
		r.EndedAt = time.Now()
		r.Diagnostics = "the local master ended unexpectedly; its log is in " + dir.LocalLogs(localMaster)
		if reason, err := os.ReadFile(killReasonFile(dir)); err == nil {
			r.State, r.FinalStatus = StateKilled, Killed
			r.Diagnostics = string(reason)
		}
	} else if port != 0 {
		r.State = StateRunning
		r.MasterAddress = net.JoinHostPort(localHost, strconv.Itoa(port))
	}
	return r, nil
}

func (m *onMachine) list(ctx context.Context, _ ListOptions) ([]*report, error) {
	ids, err := vfs.Names(ctx, appdir.Disk(), appdir.Histories(m.root))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var reports []*report
	for _, id := range ids {
		if r, err := m.report(ctx, id); err == nil { // else it is being submitted or removed
			reports = append(reports, r)
		}
	}
	return reports, err
}

// killReasonFile is the file by which other clients tell a killed master from one that crashed.
func killReasonFile(dir appdir.Dir) string { return filepath.Join(dir.History(), "killed") }

// kill terminates the master, which takes its agents with it.
func (m *onMachine) kill(ctx context.Context, r *report, reason string) error {
	if err := os.WriteFile(killReasonFile(m.dirOf(r.ID)), []byte(reason), 0o600); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, localKillTimeout)
	defer cancel()
	for signalled := false; ; {
		pid, _, alive, err := m.master(r.ID)
		if err != nil || !alive {
			return err
		}
		if pid > 0 && !signalled {
			signalled = syscall.Kill(pid, syscall.SIGTERM) == nil
		}
		if pause.Sleep(ctx, shortestPoll) != nil {
			return fmt.Errorf("the master of %s, process %d, has not ended: %w", r.ID, pid, ctx.Err())
		}
	}
}
