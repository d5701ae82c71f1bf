// Package hdfs reads and writes HDFS.
//
// Every NameNode call goes through package ipc, so HDFS shares its logins,
// failover and cancellation with YARN. The blocks themselves are moved by
// github.com/colinmarc/hdfs, which reaches the NameNode through a bridge.
//
// Files in encryption zones are encrypted and decrypted above that library.
//
// Paths are absolute and literal. Errors are *fs.PathError values that keep the
// server's words and match fs.ErrNotExist, fs.ErrExist and fs.ErrPermission.
package hdfs

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

// Options describes one HDFS.
type Options struct {
	NameNode ipc.Options // New fills in the service and protocol

	// TransferProtection is the least that DataNodes must offer, from
	// dfs.data.transfer.protection, or empty if they expect no SASL. Encryption
	// that the NameNode demands needs no setting.
	TransferProtection string
	// UseHostnames dials DataNodes by name, as dfs.client.use.datanode.hostname does.
	UseHostnames bool
	// UnwrapKey returns the key of a file in an encryption zone. The provider is as KeyProvider gives it.
	UnwrapKey func(ctx context.Context, provider string, file *hadooppb.FileEncryptionInfo) ([]byte, error)
}

// FileSystem is a client for one HDFS. It is safe for concurrent use.
type FileSystem struct {
	opts     Options
	namenode *ipc.Client
	ctx      context.Context // ends at Close, and with it every open file
	cancel   context.CancelCauseFunc
	wg       sync.WaitGroup

	mu       sync.Mutex
	defaults *hadooppb.FsServerDefaults
	avoided  map[string]avoidedNode // DataNodes that would not take a write, by UUID
}

// New returns a client, without touching the network.
func New(opts Options) *FileSystem {
	opts.NameNode.Service, opts.NameNode.Protocol = "NameNode", "org.apache.hadoop.hdfs.protocol.ClientProtocol"
	f := &FileSystem{opts: opts, namenode: ipc.NewClient(opts.NameNode), avoided: map[string]avoidedNode{}}
	f.ctx, f.cancel = context.WithCancelCause(context.Background())
	return f
}

// Close aborts the files that are still open and ends the connection.
func (f *FileSystem) Close() {
	f.mu.Lock()
	f.cancel(ipc.ErrClosed) // under the lock, so that no goroutine starts after it
	f.mu.Unlock()
	f.namenode.Close()
	f.wg.Wait()
}

// spawn runs work in a goroutine for which Close waits, or at once if f is closed.
func (f *FileSystem) spawn(work func()) {
	f.mu.Lock()
	open := f.ctx.Err() == nil
	if open {
		f.wg.Go(work)
	}
	f.mu.Unlock()
	if !open {
		work()
	}
}

// call makes one call about a path. The NameNode's retry cache makes every method safe to repeat.
func (f *FileSystem) call(ctx context.Context, op, name, method string, request, response proto.Message) error {
	if !path.IsAbs(name) {
		return pathError(op, name, errRelative)
	}
	return pathError(op, name, f.namenode.Call(ctx, method, request, response))
}

// Stat describes a file or directory. The size of a file that is being written
// lags behind what Open shows.
func (f *FileSystem) Stat(ctx context.Context, name string) (*FileInfo, error) {
	var response hadooppb.GetFileInfoResponse
	if err := f.call(ctx, "stat", name, "getFileInfo", &hadooppb.GetFileInfoRequest{Src: clean(name)}, &response); err != nil {
		return nil, err
	}
	if response.GetFs() == nil {
		return nil, pathError("stat", name, fs.ErrNotExist)
	}
	return &FileInfo{path.Base(name), response.GetFs()}, nil
}

// ReadDir lists a directory in the order of its names.
func (f *FileSystem) ReadDir(ctx context.Context, name string) ([]*FileInfo, error) {
	var entries []*FileInfo
	request := &hadooppb.GetListingRequest{Src: clean(name), StartAfter: []byte{}, NeedLocation: new(false)}
	for {
		var response hadooppb.GetListingResponse
		if err := f.call(ctx, "list", name, "getListing", request, &response); err != nil {
			return nil, err
		}
		page := response.GetDirList()
		if page == nil {
			return nil, pathError("list", name, fs.ErrNotExist)
		}
		for _, status := range page.GetPartialListing() {
			if len(status.GetPath()) == 0 { // a file lists itself, without a name
				return nil, pathError("list", name, syscall.ENOTDIR)
			}
			entries = append(entries, &FileInfo{string(status.GetPath()), status})
			request.StartAfter = status.GetPath()
		}
		if page.GetRemainingEntries() == 0 || len(page.GetPartialListing()) == 0 {
			return entries, nil
		}
	}
}

// MkdirAll makes a directory and any missing parents with the given mode, to
// which no umask applies. A directory that exists keeps its mode.
func (f *FileSystem) MkdirAll(ctx context.Context, name string, mode fs.FileMode) error {
	request := &hadooppb.MkdirsRequest{Src: clean(name), Masked: permission(mode), CreateParent: new(true)}
	return f.call(ctx, "mkdir", name, "mkdirs", request, &hadooppb.MkdirsResponse{})
}

// Remove removes a file or an empty directory. It does not use the trash.
func (f *FileSystem) Remove(ctx context.Context, name string) error {
	removed, err := f.remove(ctx, name, false)
	if err == nil && !removed {
		return pathError("remove", name, fs.ErrNotExist)
	}
	return err
}

// RemoveAll removes name and all below it. It is no error if there is nothing to remove.
func (f *FileSystem) RemoveAll(ctx context.Context, name string) error {
	_, err := f.remove(ctx, name, true)
	return err
}

func (f *FileSystem) remove(ctx context.Context, name string, recursive bool) (bool, error) {
	if path.Clean(name) == "/" {
		return false, pathError("remove", name, errors.New("the root cannot be removed"))
	}
	var response hadooppb.DeleteResponse
	err := f.call(ctx, "remove", name, "delete", &hadooppb.DeleteRequest{Src: clean(name), Recursive: &recursive}, &response)
	return response.GetResult(), err
}

// Rename moves a file or directory atomically. It fails with fs.ErrExist if the new name is taken.
func (f *FileSystem) Rename(ctx context.Context, from, to string) error {
	return f.rename(ctx, from, to, false)
}

// Replace is like Rename, but overwrites a file or an empty directory.
func (f *FileSystem) Replace(ctx context.Context, from, to string) error {
	return f.rename(ctx, from, to, true)
}

func (f *FileSystem) rename(ctx context.Context, from, to string, overwrite bool) error {
	if !path.IsAbs(to) {
		return pathError("rename", to, errRelative)
	}
	request := &hadooppb.Rename2Request{Src: clean(from), Dst: clean(to), OverwriteDest: &overwrite}
	return f.call(ctx, "rename", from, "rename2", request, &hadooppb.Rename2Response{})
}

// CheckAccess reports, without changing anything, whether the user may write to
// name: to the file, or in the directory. For a name that does not exist yet it
// judges the nearest directory above.
func (f *FileSystem) CheckAccess(ctx context.Context, name string) error {
	info, err := f.Stat(ctx, name)
	for errors.Is(err, fs.ErrNotExist) && name != "/" {
		name = path.Dir(path.Clean(name))
		if info, err = f.Stat(ctx, name); err == nil && !info.IsDir() {
			return pathError("write", name, syscall.ENOTDIR)
		}
	}
	if err != nil {
		return err
	}
	right := hadooppb.AclEntry_WRITE
	if info.IsDir() {
		right = hadooppb.AclEntry_WRITE_EXECUTE
	}
	return f.call(ctx, "write", name, "checkAccess", &hadooppb.CheckAccessRequest{Path: clean(name), Mode: &right}, &hadooppb.CheckAccessResponse{})
}

// RecoverLease takes a file from its writer, whose further blocks and Close then
// fail, and waits until HDFS has closed it with everything that was synced. That
// takes a DataNode heartbeat or two, a few seconds.
func (f *FileSystem) RecoverLease(ctx context.Context, name string) error {
	var recovered hadooppb.RecoverLeaseResponse
	err := f.call(ctx, "recover", name, "recoverLease", &hadooppb.RecoverLeaseRequest{Src: clean(name), ClientName: new("yarnctl-recovery")}, &recovered)
	if err != nil || recovered.GetResult() {
		return err
	}
	return pathError("recover", name, untilSettled(ctx, func() (bool, error) {
		var closed hadooppb.IsFileClosedResponse
		err := f.namenode.Call(ctx, "isFileClosed", &hadooppb.IsFileClosedRequest{Src: clean(name)}, &closed)
		return closed.GetResult(), err
	}))
}

func (f *FileSystem) serverDefaults(ctx context.Context) (*hadooppb.FsServerDefaults, error) {
	f.mu.Lock()
	defaults := f.defaults
	f.mu.Unlock()
	if defaults != nil {
		return defaults, nil
	}
	var response hadooppb.GetServerDefaultsResponse
	if err := f.namenode.Call(ctx, "getServerDefaults", &hadooppb.GetServerDefaultsRequest{}, &response); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.defaults = response.GetServerDefaults()
	return f.defaults, nil
}

// DelegationToken asks for a token, which needs a Kerberos login. The caller must
// fill in its service. An HDFS without security gives nil.
func (f *FileSystem) DelegationToken(ctx context.Context, renewer string) (*hadooppb.Token, error) {
	var response hadooppb.GetDelegationTokenResponse
	err := f.namenode.Call(ctx, "getDelegationToken", &hadooppb.GetDelegationTokenRequest{Renewer: &renewer}, &response)
	return response.GetToken(), err
}

func clean(name string) *string { return new(path.Clean(name)) }

// settleLimit bounds a wait for DataNodes to report a block. A NameNode that has
// just taken over may need a few of their heartbeats.
const settleLimit = time.Minute

// untilSettled calls settled until it says so, quickly at first.
func untilSettled(ctx context.Context, settled func() (bool, error)) error {
	began := time.Now()
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		if ok, err := settled(); ok || err != nil {
			return err
		}
		if time.Since(began) > settleLimit {
			return errUnsettled
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
