package pack

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"path"
	"slices"

	"github.com/yarnctl/yarnctl/client/internal/project"
	"github.com/yarnctl/yarnctl/internal/base/paths"
	"github.com/yarnctl/yarnctl/internal/container/layer"
	"github.com/yarnctl/yarnctl/internal/files/cache"
)

// A package of ownLayerFrom bytes gets a layer of its own, if it is among the mostOwnLayers largest. The rest share
// bundles, by the hash of their names. So a container has a few dozen layers, and a new package disturbs one.
const (
	ownLayerFrom  = 16 << 20
	mostOwnLayers = 24
	bundles       = 8
)

// Environment is a virtualenv or a conda environment, as the layers from which a container makes its own.
type Environment struct {
	Kind, Prefix, Version string
	// CPU is as uname -m spells it. It is empty if any will do.
	CPU string
	// NodesPython is the interpreter that the nodes must have. It is empty if that is among the layers.
	NodesPython string
	Size        int64
	Layers      []Layer
	// Editables are the folders that it imports from, other than the workdir.
	Editables []Editable
	Warnings  []string
}

// Editable is a folder of this machine, and its place in [layer.PythonFolder].
type Editable struct{ Dir, Folder string }

// Layer is one part of an environment.
type Layer struct {
	Name string
	// Folder is where it is assembled, in [layer.PythonFolder].
	Folder string

	members []*listed
}

// IsEnvironment reports whether a folder is a virtualenv or a conda environment.
func IsEnvironment(dir string) bool {
	return paths.Exists(dir, "conda-meta") || paths.Exists(dir, "pyvenv.cfg")
}

// Split divides an environment into layers, and reads little more than its folders to do so. workdir is the project that is
// sent with it, or nil.
func Split(ctx context.Context, environment string, workdir *project.Listing) (*Environment, error) {
	prefix, err := realPath(environment)
	if err != nil {
		return nil, err
	}
	if paths.Exists(prefix, ".git") && paths.Exists(prefix, "pyvenv.cfg") || workdir != nil && paths.IsWithin(workdir.Dir, prefix) {
		return nil, refuse("%s is both an environment and a project, so all that git ignores would be sent; make the environment in a folder of its own, such as .venv", prefix)
	}
	var c, base *contents
	if paths.Exists(prefix, "conda-meta") {
		c, err = readConda(ctx, prefix, environment)
	} else {
		c, base, err = readVirtualenvAndInterpreter(ctx, prefix)
	}
	if err != nil {
		return nil, err
	}
	e := &Environment{Kind: c.Kind, Prefix: prefix, Version: c.version, CPU: c.cpu, Editables: c.moveEditables(workdir), Size: c.size()}
	e.Warnings = c.Warnings
	e.Layers = c.layers()
	if base == nil {
		e.NodesPython = c.Python
	} else {
		e.Size += base.size()
		interpreter := Layer{Name: "interpreter", Folder: layer.Interpreter}
		for _, name := range base.names() {
			interpreter.members = append(interpreter.members, base.list(name))
		}
		e.Layers = append(e.Layers, interpreter)
	}
	return e, nil
}

func (c *contents) size() (total int64) {
	for _, m := range c.members {
		total += m.size
	}
	return total
}

func (c *contents) layers() []Layer {
	sizes := map[string]int64{}
	holdsFiles := map[string]bool{}
	for name, m := range c.members {
		sizes[c.owners[name]] += m.size
		holdsFiles[path.Dir(name)] = true
	}
	delete(sizes, "")
	layerOf := map[string]string{"": "rest"}
	for rank, owner := range slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) }) {
		layerOf[owner] = fmt.Sprint("bundle", crc32.ChecksumIEEE([]byte(owner))%bundles)
		if rank < mostOwnLayers && sizes[owner] >= ownLayerFrom {
			layerOf[owner] = owner
		}
	}
	members := map[string][]*listed{}
	for _, name := range c.names() {
		owner := cmp.Or(c.owners[name], c.owners[sourceOfBytecode(name)])
		if !holdsFiles[name] && path.Base(name) != "__pycache__" {
			members[layerOf[owner]] = append(members[layerOf[owner]], c.list(name))
		}
	}
	var layers []Layer
	for _, name := range slices.Sorted(maps.Keys(members)) {
		layers = append(layers, Layer{Name: cmp.Or(name, "other"), Folder: layer.Environment, members: members[name]})
	}
	return layers
}

// Version changes whenever the layer must. Bytecode that Python has compiled since the installation is sent, which spares
// the containers that work, but more of it is no reason to send the layer again.
func (l Layer) Version() string {
	version := cache.NewVersion()
	for _, m := range l.members {
		if m.stray {
			continue
		}
		version.Add(m.stamp, m.name, m.mode.String(), m.target, string(m.head))
		for _, move := range m.moves {
			version.Add(0, string(move.GetFrom()), move.GetTo())
		}
	}
	return version.String()
}

// Size is that of its files.
func (l Layer) Size() (total int64) {
	for _, m := range l.members {
		total += m.size
	}
	return total
}

// AddTo adds its files to a layer.
func (l Layer) AddTo(ctx context.Context, w *layer.Writer) error {
	for _, found := range l.members {
		m := found.withValidBytecode()
		if err := cmp.Or(ctx.Err(), m.withContent(func(content io.Reader) error { return w.Add(m.entry(found.name), content) })); err != nil {
			return err
		}
	}
	return nil
}
