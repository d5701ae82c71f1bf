package pack

import (
	"bytes"
	"cmp"
	"context"
	"debug/elf"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/yarnctl/yarnctl/internal/base/paths"
	"github.com/yarnctl/yarnctl/internal/container/layer"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// baseProgram returns the real path of the interpreter that the virtualenv was made from, or "".
func (v *virtualenv) baseProgram() string {
	candidates := []string{filepath.Join(v.prefix, "bin", "python"), v.settings["base-executable"], v.settings["executable"], filepath.Join(v.settings["home"], v.libraryName())}
	for _, candidate := range candidates {
		program, err := filepath.EvalSymlinks(candidate)
		if err == nil && path.IsAbs(program) && !paths.IsWithin(program, v.prefix) {
			return program
		}
	}
	return ""
}

// libraryName is the name of the folder that holds site-packages, such as python3.12.
func (v *virtualenv) libraryName() string {
	if found, _ := fs.Glob(os.DirFS(v.prefix), "lib/*/site-packages"); len(found) > 0 {
		return path.Base(path.Dir(found[0]))
	}
	return "python3"
}

// isOfTheSystem is true of a program from the system's packages. The nodes are taken to have it too.
func isOfTheSystem(program string) bool {
	return (paths.IsWithin(program, "/usr") && !paths.IsWithin(program, "/usr/local")) || paths.IsWithin(program, "/bin")
}

// useInterpreter points the virtualenv at its interpreter. Unless that is the system's, it returns it, to be sent too.
func (v *virtualenv) useInterpreter(ctx context.Context) (*contents, error) {
	v.Python = v.baseProgram()
	if v.Python == "" {
		return nil, refuse("the interpreter that %s was made from is gone; make the environment again", v.prefix)
	}
	v.relocate()
	withSystemPackages := strings.EqualFold(v.settings["include-system-site-packages"], "true")
	if isOfTheSystem(v.Python) {
		if withSystemPackages {
			v.warn("%s also uses the system's packages, which are not sent; the nodes must have them", v.prefix)
		}
		return nil, nil
	}
	base, err := readInterpreter(ctx, v.Python, v.libraryName(), withSystemPackages)
	if err != nil {
		return nil, err
	}
	v.cpu = cpuOf(v.Python)
	v.members["bin/python"] = member{mode: os.ModeSymlink, target: path.Join("../..", layer.Interpreter, strings.TrimPrefix(v.Python, base.prefix))}
	settings := v.members["pyvenv.cfg"]
	settings.moves = []*pb.Move{{From: []byte(base.prefix), To: "../" + layer.Interpreter}}
	v.members["pyvenv.cfg"] = settings
	return base, nil
}

// readInterpreter takes what a Python needs of its prefix, which may hold much else: the program, the standard library,
// the headers, and the libraries there that those load.
func readInterpreter(ctx context.Context, program, libraryName string, withPackages bool) (*contents, error) {
	c := newContents("interpreter", filepath.Dir(filepath.Dir(program)))
	library := path.Join("lib", libraryName)
	if !paths.Exists(c.prefix, library, "os.py") {
		return nil, refuse("%s has no standard library in %s, so it cannot be sent; make the environment with uv, pyenv, conda or the system's Python",
			program, filepath.Join(c.prefix, library))
	}
	leaveOut := []string{library + "/test"}
	if !withPackages {
		leaveOut = append(leaveOut, library+"/site-packages")
	}
	ofConda := paths.Exists(c.prefix, "conda-meta")
	parts := []string{strings.TrimPrefix(program, c.prefix+"/"), library, "lib64/" + libraryName, "include/" + libraryName}
	if ofConda {
		parts = append(parts, "ssl", "share/zoneinfo", "lib/ossl-modules")
	}
	for _, part := range parts {
		if !paths.Exists(c.prefix, part) {
			continue
		}
		if err := c.walk(ctx, part, leaveOut...); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(c.members, func(name string, _ member) bool { return path.Ext(name) == ".a" || strings.Contains(name, ".opt-") })
	c.addLibraries(parts[0])
	for name, m := range c.members {
		if path.Ext(name) != ".pyc" && (ofConda || strings.HasPrefix(path.Base(name), "_sysconfigdata")) {
			m.moves = c.ownMoves
			m.binary = ofConda
			c.members[name] = m
		}
	}
	return c, nil
}

// addLibraries adds what the program and the extension modules load from the prefix's lib.
func (c *contents) addLibraries(program string) {
	queue := slices.DeleteFunc(c.names(), func(name string) bool { return name != program && path.Ext(name) != ".so" })
	for ; len(queue) > 0; queue = queue[1:] {
		file, err := elf.Open(c.members[queue[0]].source)
		if err != nil {
			continue
		}
		c.fixSearchPath(queue[0], file)
		needed, _ := file.ImportedLibraries() // a static program has none
		_ = file.Close()                      // it was only read
		for _, library := range needed {
			name := "lib/" + path.Base(library)
			found, err := onDisk(filepath.Join(c.prefix, name), unix.Stat)
			if _, added := c.members[name]; err == nil && !added {
				c.members[name] = found
				queue = append(queue, name)
			}
		}
	}
}

// fixSearchPath has a program look for libraries beside itself, where it named the prefix's lib, as pyenv's do.
// Otherwise a node would load its own libpython, or none.
func (c *contents) fixSearchPath(name string, file *elf.File) {
	runPath, _ := file.DynString(elf.DT_RUNPATH)
	rPath, _ := file.DynString(elf.DT_RPATH)
	old := strings.Join(append(runPath, rPath...), ":")
	relative, _ := filepath.Rel(path.Dir(name), "lib") // both are relative
	folders := strings.Split(old, ":")
	for i, folder := range folders {
		if resolved, err := filepath.EvalSymlinks(folder); err == nil && resolved == c.prefix+"/lib" {
			folders[i] = "$ORIGIN/" + relative
		}
	}
	fixed := strings.Join(folders, ":")
	table := file.Section(".dynstr")
	if fixed == old || len(fixed) > len(old) || table == nil {
		return
	}
	m := c.members[name]
	head := m.peek(int64(table.Offset + table.Size))
	if at := bytes.LastIndex(head, []byte(old+"\x00")); at >= 0 {
		copy(head[at:], fixed+"\x00") // the old end stays, since another string may share it
		c.members[name] = m.withHead(len(head), head)
	}
}

// cpuOf returns the CPU that a Linux program is for, as uname -m spells it, or "" for any other file.
func cpuOf(program string) string {
	file, err := elf.Open(program)
	if err != nil {
		return ""
	}
	defer file.Close()
	known := map[elf.Machine]string{elf.EM_X86_64: "x86_64", elf.EM_AARCH64: "aarch64"}
	return cmp.Or(known[file.Machine], strings.ToLower(strings.TrimPrefix(file.Machine.String(), "EM_")))
}
