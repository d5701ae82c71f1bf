package spec

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Protocol is the kind of a port. The default is [TCP].
type Protocol string

// The kinds of port.
const (
	TCP Protocol = "tcp"
	UDP Protocol = "udp"
)

// ports returns nil if there are none.
func (r *resolver) ports(p path, ports map[string]Protocol) map[string]Protocol {
	if len(ports) == 0 {
		return nil
	}
	if len(ports) > maxPorts {
		r.add(p, fmt.Sprintf("there are %d ports, and the limit is %d", len(ports), maxPorts), "")
		return ports
	}
	taken := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(ports)) {
		protocol := ports[name]
		resolveWord(r, p.to(name), &protocol, TCP, UDP)
		ports[name] = protocol
		variable := strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if other, clash := taken[variable]; !isPortName(name) {
			r.add(p.to(name), "a port's name becomes part of a variable's, so it starts with a letter and holds only letters, digits, _ and -",
				"write NAME: tcp; the number is chosen on the node")
		} else if clash {
			r.add(p.to(name), fmt.Sprintf("it would share YARNCTL_PORT_%s with %s", variable, other), "choose another name")
		}
		taken[variable] = name
	}
	return ports
}

func isPortName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789_-") == ""
}
