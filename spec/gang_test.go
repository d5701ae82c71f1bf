package spec

import (
	"strings"
	"testing"
	"time"
)

// sized fills in what every service must have.
func sized(text string) string {
	return strings.ReplaceAll(text, "{...", "{script: x, resources: {memory: 1, vcores: 1}")
}

func TestDistributedDefaults(t *testing.T) {
	s := mustParse(t, sized(`
framework: TensorFlow
network: {interface: ib*, cidr: 10.1.0.0/16, rdma: "mlx5_1:1", port_range: 40000 - 40999}
services:
  board: {..., depends: [chief], ports: {web, gossip: UDP}, ready: {http: /health}, live: {port: 6006}}
  chief: {...}
  ps: {...}
`))
	checkStable(t, s)
	first, last := s.Network.Ports()
	equal(t, []any{TensorFlow, "chief", Duration(15 * time.Minute), 40000, 40999}, []any{s.Framework, s.SucceedWith, s.StartTimeout, first, last})
	board, ps := s.Services["board"], s.Services["ps"]
	equal(t, []bool{false, true}, []bool{board.Gang, ps.Gang})
	equal(t, map[string]Protocol{"tensorflow": TCP}, ps.Ports)
	equal(t, map[string]Protocol{"web": TCP, "gossip": UDP}, board.Ports)
	equal(t, &Ready{Port: "web", HTTP: "/health", Interval: defaultReadyInterval, Timeout: defaultReadyTimeout}, board.Ready)
	equal(t, &Live{Port: "6006", Interval: defaultLiveInterval, Failures: 3}, board.Live)
}

func TestDistributedMistakes(t *testing.T) {
	const one = "services: {w: {...}}\n"
	for text, want := range map[string]string{
		one + "framework: torch":                   `framework: unknown value "torch"`,
		one + "framework: tensorflow":              "needs a service named chief or worker",
		one + "succeed_with: ww":                   "there is no service ww",
		one + "network: {cidr: 10.1.0.0}":          "is not a subnet",
		one + "network: {interface: 'ib['}":        "is not a name or a pattern",
		one + "network: {rdma: 'mlx5_1:x'}":        "is not a device and a port",
		one + "network: {port_range: 40000}":       "is not a range of ports",
		one + "network: {port_range: 50000-40000}": "is not a range of ports",
		one + "network: {port_range: 80-90}":       "below 1024",

		"framework: tensorflow\nservices: {chief: {..., instances: 2}}":                                "takes one chief, not 2",
		"framework: pytorch\nservices: {w: {..., gang: false}}":                                        "needs this service in its gang",
		"framework: jax\nmaster: {script: x}":                                                          "there is no service to train",
		"services: {w: {..., gang: true, allow_failures: true}}":                                       "cannot go on without",
		"services: {a: {..., gang: true}, b: {..., depends: [a]}, c: {..., gang: true, depends: [b]}}": "c starts together with a",
		"services: {w: {..., ports: {8080: tcp}}}":                                                     "the number is chosen on the node",
		"services: {w: {..., ports: {main: 8080}}}":                                                    `unknown value "8080"`,
		"services: {w: {..., ports: {a-b: tcp, a_b: udp}}}":                                            "would share YARNCTL_PORT_A_B",
		"services: {w: {..., ready: {}}}":                                                              "nothing to check",
		"services: {w: {..., live: {interval: 1s}}}":                                                   "nothing to check",
		"services: {w: {..., ready: {port: main}}}":                                                    "add ports: {main: tcp}",
		"services: {w: {..., ports: {main: tcp}, ready: {port: mian}}}":                                "did you mean main?",
		"services: {w: {..., ports: {main: udp}, ready: {port: main}}}":                                "cannot be probed",
		"services: {w: {..., ready: {http: /up}}}":                                                     "needs a port",
		"services: {w: {..., ready: {port: 80, http: 'http://host/up'}}}":                              "is not a path",
		"services: {w: {..., live: {port: 80, script: x}}}":                                            "not both",
		"services: {w: {..., live: {script: x, failures: 0}}}":                                         "must be at least 1",
	} {
		_, err := parse(sized(text))
		checkProblem(t, err, want)
	}
}
