// Package env prepares what a script sees: its working folder, and its variables, among them those for its peers,
// its network and Hadoop's native client.
package env

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/yarnctl/yarnctl/internal/base/vfs"
	"github.com/yarnctl/yarnctl/internal/container/layer"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// ownFolder holds what the agent adds to the container's folder.
	ownFolder  = ".yarnctl"
	homeFolder = ownFolder + "/home"
	// The application's key, where Skein's client looks for it.
	certificateFile = ".skein.crt"
	privateKeyFile  = ".skein.pem"
)

// Folder is the container's working directory.
type Folder struct {
	path string
	// work is where scripts start: path, or the copy of the workdir in it.
	work string
	key  *pb.Key
	// localized maps each entry that was there at the start to its target, if it is a link.
	localized map[string]string
	// links and copies are what Fill has put in work: each link with its target, and every other file and folder.
	links  map[string]string
	copies map[string]bool
	// assembled has the folders that Fill has finished, and that a restart in place keeps.
	assembled map[string]bool
	// ForTasks gives scripts a folder of their own for each folder under files, so that it can be made anew.
	ForTasks bool
}

// OpenFolder notes what YARN has put in the working directory, and adds the agent's own files.
func OpenFolder(key *pb.Key) (*Folder, error) {
	path, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("finding the container's folder: %w", err)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, fmt.Errorf("reading the container's folder: %w", err)
	}
	f := &Folder{path: path, work: path, key: key, localized: map[string]string{}, assembled: map[string]bool{}}
	for _, entry := range entries {
		f.localized[entry.Name()], _ = os.Readlink(entry.Name())
	}
	return f, f.addOwnFiles()
}

// addOwnFiles adds yarnctl, a home and the application's key.
func (f *Folder) addOwnFiles() error {
	err := f.linkSelf()
	if err == nil {
		err = os.Mkdir(homeFolder, 0o700)
	}
	for name, content := range map[string][]byte{certificateFile: f.key.GetCertificate(), privateKeyFile: f.key.GetPrivateKey()} {
		if _, shipped := f.localized[name]; !shipped && err == nil {
			err = os.WriteFile(name, content, 0o600)
		}
	}
	if err != nil {
		return fmt.Errorf("preparing the container's folder: %w", err)
	}
	return nil
}

// linkSelf puts yarnctl into the folder that scripts get on their PATH.
func (f *Folder) linkSelf() error {
	self, err := os.Executable()
	if err == nil {
		err = os.MkdirAll(filepath.Join(ownFolder, "bin"), 0o700)
	}
	if err == nil {
		err = os.Symlink(self, filepath.Join(ownFolder, "bin", "yarnctl"))
	}
	return err
}

// Write saves a file, such as a script, among the agent's own. It returns a path from where scripts start.
func (f *Folder) Write(name, text string) (string, error) {
	path := filepath.Join(f.path, ownFolder, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return "", fmt.Errorf("saving the script: %w", err)
	}
	return filepath.Rel(f.work, path)
}

// Reset takes the folder back to its localized entries, for a restart in place.
func (f *Folder) Reset(ctx context.Context) error {
	if err := f.clear(ctx); err != nil {
		return fmt.Errorf("clearing the container's folder for the restart: %w", err)
	}
	return f.addOwnFiles()
}

func (f *Folder) clear(ctx context.Context) error {
	if err := os.Chdir(f.path); err != nil {
		return err
	}
	entries, err := os.ReadDir(".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if survivesReset(entry.Name()) {
			continue
		}
		// YARN's links are made anew. Its files stay, and so do its folders, which a runtime may have mounted as /tmp.
		if target, localized := f.localized[entry.Name()]; !localized || target != "" {
			err = remove(ctx, entry.Name())
		} else if entry.IsDir() {
			err = empty(ctx, entry.Name())
		}
		if err != nil {
			return err
		}
	}
	for name, target := range f.localized {
		if target != "" {
			err = os.Symlink(target, name)
		} else if name == "tmp" { // the script may have removed it
			err = os.MkdirAll(name, 0o750)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func empty(ctx context.Context, dir string) error {
	_ = os.Chmod(dir, 0o750) // in case the script has locked it; if that matters, the rest fails
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, remove(ctx, filepath.Join(dir, entry.Name())))
	}
	return err
}

func remove(ctx context.Context, path string) error {
	return vfs.Disk{ForceRemove: true}.RemoveAll(ctx, path)
}

// IsProvided reports whether a path is one that YARN or the agent put there, and so no output of the script's.
// Among those are the tokens, the application's key and the whole environment.
func (f *Folder) IsProvided(name string) bool {
	target, provided := f.links[name]
	if !provided && f.work == f.path {
		if slices.Contains([]string{ownFolder, certificateFile, privateKeyFile, layer.PythonFolder, unpackedFolder}, name) {
			return true
		}
		target, provided = f.localized[name]
	}
	if !provided {
		return false
	}
	if target != "" {
		current, _ := os.Readlink(name)
		return current == target
	}
	entries, _ := os.ReadDir(name) // tmp counts once the script has used it
	return len(entries) == 0
}

// IsCopy reports whether the agent made a file or a folder of that name, for the script to use and change.
func (f *Folder) IsCopy(name string) bool { return f.copies[name] }

// ScriptFile is the name under which [Folder.Write] is to save an instance's script.
const ScriptFile = "script.sh"

// IsNew reports whether a file has been made or changed since the script was saved. It goes by the time of the last
// change of status, which neither an archive nor cp -p can set.
func (f *Folder) IsNew(name string) bool {
	var script, file unix.Stat_t
	if unix.Stat(filepath.Join(f.path, ownFolder, ScriptFile), &script) != nil || unix.Stat(name, &file) != nil {
		return false
	}
	// That time also moves when another container links a read-only file of the node's.
	if file.Nlink > 1 && file.Mode&0o222 == 0 {
		return false
	}
	// The clock ticks slowly, so the agent's last copy may have the script's time too.
	return file.Ctim.Nano() > script.Ctim.Nano() || (file.Ctim == script.Ctim && file.Mtim.Nano() >= script.Ctim.Nano())
}
