package hdfs

import (
	"io/fs"
	"time"

	hadooppb "github.com/yarnctl/yarnctl/proto/hadoop"
)

const stickyBit = 0o1000

// Hadoop 2 marks an ACL with a bit of the permission, and Hadoop 3 with one in a status's field of flags.
const (
	aclBit  = 1 << 12
	aclFlag = 1
)

// FileInfo describes a file or directory. It implements fs.FileInfo.
type FileInfo struct {
	name   string
	status *hadooppb.HdfsFileStatus
}

// Name returns the last element of the path.
func (i *FileInfo) Name() string { return i.name }

// Size returns the length in bytes.
func (i *FileInfo) Size() int64 { return int64(i.status.GetLength()) }

// ModTime returns the time of the last change, exact to the millisecond as YARN's localizer needs it.
func (i *FileInfo) ModTime() time.Time { return time.UnixMilli(int64(i.status.GetModificationTime())) }

// IsDir reports whether it is a directory.
func (i *FileInfo) IsDir() bool { return i.status.GetFileType() == hadooppb.HdfsFileStatus_IS_DIR }

// Sys returns the *hadooppb.HdfsFileStatus.
func (i *FileInfo) Sys() any { return i.status }

// Owner returns the short name of the owner.
func (i *FileInfo) Owner() string { return i.status.GetOwner() }

// Group returns the name of the group.
func (i *FileInfo) Group() string { return i.status.GetGroup() }

// hasACL reports whether the mode does not say all about who has access.
func (i *FileInfo) hasACL() bool {
	return i.status.GetPermission().GetPerm()&aclBit != 0 || i.status.GetFlags()&aclFlag != 0
}

// Replication returns the number of replicas that were asked for.
func (i *FileInfo) Replication() int { return int(i.status.GetBlockReplication()) }

// Mode returns the type and permissions.
func (i *FileInfo) Mode() fs.FileMode {
	bits := i.status.GetPermission().GetPerm()
	mode := fs.FileMode(bits).Perm()
	if bits&stickyBit != 0 {
		mode |= fs.ModeSticky
	}
	if i.IsDir() {
		mode |= fs.ModeDir
	}
	if i.status.GetFileType() == hadooppb.HdfsFileStatus_IS_SYMLINK {
		mode |= fs.ModeSymlink
	}
	return mode
}

func permission(mode fs.FileMode) *hadooppb.FsPermission {
	bits := uint32(mode.Perm())
	if mode&fs.ModeSticky != 0 {
		bits |= stickyBit
	}
	return &hadooppb.FsPermission{Perm: &bits}
}
