package hdfs

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
)

var (
	// ErrStriped refuses to read an erasure-coded file. It matches errors.ErrUnsupported.
	ErrStriped error = kindError{errors.New("it is erasure-coded, which yarnctl cannot read; fetch it with `hdfs dfs -get`"), errors.ErrUnsupported}
	// ErrUnrecovered means that a DataNode restarted while a file was being written. Its writer cannot go on, and
	// its end can be read only after [FileSystem.RecoverLease], which HDFS takes up to an hour to do by itself.
	ErrUnrecovered = errors.New("the replica awaits lease recovery")

	errCipher    = kindError{errors.New("its encryption zone does not use AES, the only cipher that yarnctl has; use a directory outside the zone"), errors.ErrUnsupported}
	errRelative  = kindError{errors.New("the path must be absolute"), fs.ErrInvalid}
	errUnsettled = errors.New("the DataNodes did not confirm its last block in time; check them with `hdfs dfsadmin -report`")
	errHungUp    = errors.New("the DataNode closed the connection")
)

// MissingBlockError means that no replica of a block could be read.
type MissingBlockError struct {
	Block  string   // its name in `hdfs fsck`
	Offset int64    // of its first byte in the file
	Nodes  []string // where the NameNode believes it to be
	Err    error    // what the last of them said; nil if there was none to ask
}

func (e *MissingBlockError) Error() string {
	why := "no DataNode has a sound replica"
	if e.Err != nil {
		why = fmt.Sprintf("tried %s: %v", strings.Join(e.Nodes, ", "), e.Err)
	}
	return fmt.Sprintf("block %s, at byte %d, cannot be read (%s); check the file with `hdfs fsck`, and write it again if it is lost", e.Block, e.Offset, why)
}

func (e *MissingBlockError) Unwrap() error { return e.Err }

// kindError keeps an error's words and also matches a standard error.
type kindError struct {
	error
	kind error
}

func (e kindError) Unwrap() []error { return []error{e.error, e.kind} }

// pathError names the path in err and classifies an exception. It passes nil through.
func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	_, atLogin := errors.AsType[*ipc.LoginError](err)
	switch {
	case atLogin: // says nothing about the path, whatever its class
	case ipc.IsException(err, "FileNotFoundException"):
		err = kindError{err, fs.ErrNotExist}
	case ipc.IsException(err, "FileAlreadyExistsException", "AlreadyBeingCreatedException"):
		err = kindError{err, fs.ErrExist}
	case ipc.IsException(err, "AccessControlException"):
		err = kindError{err, fs.ErrPermission}
	case ipc.IsException(err, "ParentNotDirectoryException"):
		err = kindError{err, syscall.ENOTDIR}
	case ipc.IsException(err, "PathIsNotEmptyDirectoryException"):
		err = kindError{err, syscall.ENOTEMPTY}
	case ipc.IsException(err, "InvalidPathException", "HadoopIllegalArgumentException"):
		err = kindError{err, fs.ErrInvalid}
	case ipc.IsException(err, "UnknownCryptoProtocolVersionException"):
		err = errCipher
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
