package pack

import (
	"encoding/json"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/yarnctl/yarnctl/client/internal/project"
	"github.com/yarnctl/yarnctl/internal/base/paths"
	"github.com/yarnctl/yarnctl/internal/container/layer"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// maxRecord is ample for any file that an installer writes to point at a project.
const maxRecord = 1 << 20

// editableProject returns the name and the folder of the editable install that a member records, if it does.
func (c *contents) editableProject(name string) (distribution, folder string) {
	if distribution, ok := strings.CutSuffix(path.Base(name), ".egg-link"); ok {
		folder, _, _ = strings.Cut(string(c.members[name].peek(maxRecord)), "\n")
		return distribution, strings.TrimSpace(folder)
	}
	var origin struct {
		URL string `json:"url"`
		Dir struct {
			Editable bool `json:"editable"`
		} `json:"dir_info"`
	}
	if !strings.HasSuffix(name, ".dist-info/direct_url.json") || json.Unmarshal(c.members[name].peek(maxRecord), &origin) != nil || !origin.Dir.Editable {
		return "", ""
	}
	distribution, _, _ = strings.Cut(path.Base(path.Dir(name)), "-")
	if parsed, err := url.Parse(origin.URL); err == nil {
		folder = parsed.Path
	}
	return distribution, folder
}

func (c *contents) warnOfEditables() {
	var editable []string
	for name := range c.members {
		if distribution, _ := c.editableProject(name); distribution != "" {
			editable = append(editable, distribution)
		}
	}
	slices.Sort(editable)
	if len(editable) > 0 {
		c.warn("the code of these editable installs is not in the archive, so the nodes cannot import it: %s; give the environment's folder as python in the spec, or install them without -e",
			strings.Join(slices.Compact(editable), ", "))
	}
}

// isInstallHook is true of the files by which an installer leads Python to a project's folder.
func isInstallHook(name string) bool {
	base := path.Base(name)
	isFinder := strings.Contains(base, "editable") && path.Ext(base) == ".py"
	return path.Base(path.Dir(name)) == "site-packages" && (path.Ext(base) == ".pth" || path.Ext(base) == ".egg-link" || isFinder)
}

// importedFolders lists the folders from which the environment imports, as its files spell them, outer ones first.
func (c *contents) importedFolders() []string {
	var folders []string
	for _, name := range c.namesWith(".pth", ".egg-link", "/direct_url.json") {
		if _, folder := c.editableProject(name); path.IsAbs(folder) {
			folders = append(folders, path.Clean(folder))
		}
		if !isInstallHook(name) || path.Ext(name) != ".pth" {
			continue
		}
		for line := range strings.Lines(string(c.members[name].peek(maxRecord))) {
			if folder := strings.TrimSpace(line); path.IsAbs(folder) && !isOfTheSystem(folder) {
				folders = append(folders, path.Clean(folder))
			}
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// moveEditables points editable installs at their copies in a container. It returns the folders that travel with neither the
// environment nor the workdir, which must be sent as well.
func (c *contents) moveEditables(workdir *project.Listing) []Editable {
	var outside []Editable
	var moves []*pb.Move
	for _, folder := range c.importedFolders() {
		dir, err := realPath(folder)
		if err != nil {
			c.warn("%s imports from %s, which is gone", c.prefix, folder)
			continue
		}
		places := append([]Editable{{c.prefix, layer.Environment}}, outside...)
		if workdir.Sends(dir) {
			places = slices.Insert(places, 1, Editable{workdir.Dir, "../" + layer.WorkFolder})
		}
		at := slices.IndexFunc(places, func(e Editable) bool { return paths.IsWithin(dir, e.Dir) })
		if at < 0 {
			outside = append(outside, Editable{dir, path.Join(layer.Editables, strconv.Itoa(len(outside)))})
			at = len(places)
			places = append(places, outside[len(outside)-1])
		}
		to := filepath.Join("..", places[at].Folder, strings.TrimPrefix(dir, places[at].Dir))
		for _, spelling := range slices.Compact([]string{folder, dir}) {
			moves = append(moves, &pb.Move{From: []byte(spelling), To: to})
		}
	}
	for name, m := range c.members {
		if isInstallHook(name) {
			m.moves = slices.Concat(c.ownMoves, moves)
			c.members[name] = m
		}
	}
	return outside
}
