package am

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/yarnctl/yarnctl/am/internal/supervisor"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/appkey"
	"github.com/yarnctl/yarnctl/internal/app/capacity"
	"github.com/yarnctl/yarnctl/internal/base/wake"
	"github.com/yarnctl/yarnctl/internal/container/bootstrap"
	"github.com/yarnctl/yarnctl/internal/testing/leakcheck"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// simulatedRoot names the variable that turns this test binary into a master with a simulated scheduler.
	// In a process of its own, its memory and its goroutines can be told from those of the simulated agents.
	simulatedRoot = "YARNCTL_TEST_SIMULATED_ROOT"
	simulatedApp  = "application_1_0001"
	// simulatedNodes share the containers evenly. The first third of them can be lost.
	simulatedNodes = 99
)

func TestMain(m *testing.M) {
	root := os.Getenv(simulatedRoot)
	if root == "" {
		os.Exit(m.Run())
	}
	if err := runSimulatedMaster(root); err != nil {
		fmt.Fprintln(os.Stderr, "the simulated master:", err)
		os.Exit(1)
	}
}

// runSimulatedMaster prints its port, and then the number of each container that it launches. A line on its
// standard input makes a third of the nodes unreachable.
func runSimulatedMaster(root string) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	cluster := &simulatedCluster{launch: func(number int) { fmt.Println(number) }}
	go func() {
		defer cancel() // the test has gone
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			cluster.thirdLost.Store(true)
		}
	}()
	if name := os.Getenv("YARNCTL_TEST_PROFILE"); name != "" {
		file, err := os.Create(name)
		if err := cmp.Or(err, pprof.StartCPUProfile(file)); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	leaks := leakcheck.Start()

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	a, err := simulatedAttempt(ctx, appdir.Dir{FS: appdir.Disk(), Root: root, ID: simulatedApp}, root, listener)
	if err != nil {
		return err
	}
	a.platform = simulatedPlatform{localPlatform{masterFile: os.Stdout}, cluster}
	if err := a.run(ctx); err != nil {
		return err
	}
	return leaks()
}

// stage does the client's part of a submission.
func stage(tb testing.TB, dir appdir.Dir, text string, tasks int) (*spec.Spec, *pb.Key) {
	tb.Helper()
	s, err := spec.Parse([]byte(text), spec.ParseOptions{})
	if err != nil {
		tb.Fatal(err)
	}
	s.Master.Resources.Memory = max(s.Master.Resources.Memory, capacity.MasterFor(*s.Services["worker"].Instances))
	manifest := &pb.Manifest{SubmittedAt: time.Now().UnixMilli(), MaxAttempts: 1}
	manifest.SpecJson, err = json.Marshal(s)
	if err != nil {
		tb.Fatal(err)
	}
	manifest.Key, err = appkey.Generate()
	if err != nil {
		tb.Fatal(err)
	}
	table := &pb.Table{Columns: []string{"rate", "input"}}
	for n := range tasks {
		manifest.TaskCounts = map[string]int32{"worker": int32(tasks)}
		table.Values = fmt.Appendf(table.Values, "0.%06d\x00hdfs:///data/part-%07d\x00", n, n)
	}
	if err := dir.WriteManifest(tb.Context(), manifest, &pb.Parameters{Services: map[string]*pb.Table{"worker": table}}); err != nil {
		tb.Fatal(err)
	}
	return s, manifest.GetKey()
}

// simulatedAttempt returns the first attempt of a staged application, still without a platform.
func simulatedAttempt(ctx context.Context, dir appdir.Dir, logDir string, listener net.Listener) (*attempt, error) {
	manifest, err := dir.ReadManifest(ctx)
	if err != nil {
		return nil, err
	}
	a := &attempt{
		number: 1, dir: dir, listener: listener, own: &pb.Container{Id: "master", Node: "master:8041"},
		container: &bootstrap.Container{
			Bootstrap: &pb.Bootstrap{AppId: dir.ID, Key: manifest.GetKey(), Local: true}, Host: "127.0.0.1", LogDir: logDir,
		},
	}
	a.log, err = openLog(logDir)
	return a, err
}

type simulatedPlatform struct {
	localPlatform
	cluster *simulatedCluster
}

func (p simulatedPlatform) backend(a *attempt) (backend, error) {
	p.cluster.emit = a.loop.Emit
	p.cluster.actions = wake.NewQueue[supervisor.Action]()
	return p.cluster, nil
}

// simulatedCluster grants whatever is asked for at once.
type simulatedCluster struct {
	launch func(number int)
	// actAsAgent, if set, is given the actions that are meant for agents.
	actAsAgent func(supervisor.Action)
	thirdLost  atomic.Bool

	emit    func(supervisor.Event)
	actions *wake.Queue[supervisor.Action]
	granted int
}

func containerName(number int) string { return fmt.Sprintf("container_1_0001_01_%06d", number) }

func containerNumber(c *pb.Container) int {
	number, _ := strconv.Atoi(c.GetId()[strings.LastIndexByte(c.GetId(), '_')+1:])
	return number
}

func onLostThird(number int) bool { return number%simulatedNodes < simulatedNodes/3 }

func (c *simulatedCluster) Perform(action supervisor.Action) { c.actions.Add(action) }

func (c *simulatedCluster) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-c.actions.Ready():
		}
		asks := map[string]int{}
		for _, action := range c.actions.Take() {
			if ask, ok := action.(supervisor.Ask); ok {
				asks[ask.Service] = ask.Count
			} else {
				c.carryOut(action)
			}
		}
		for service, count := range asks {
			for range count {
				c.grant(service)
			}
		}
	}
}

func (c *simulatedCluster) grant(service string) {
	c.granted++
	for c.thirdLost.Load() && onLostThird(c.granted) {
		c.granted++
	}
	host := fmt.Sprintf("ip-10-0-0-%d.cluster.example", c.granted%simulatedNodes)
	c.emit(supervisor.Granted{Service: service, Container: &pb.Container{
		Id: containerName(c.granted), Node: host + ":8041", NodeHttpAddress: host + ":8042",
	}})
}

func (c *simulatedCluster) carryOut(action supervisor.Action) {
	switch a := action.(type) {
	case supervisor.Launch:
		c.launch(containerNumber(a.Container))
	case supervisor.Probe:
		finding := supervisor.Alive
		if c.thirdLost.Load() && onLostThird(containerNumber(a.Container)) {
			finding = supervisor.Unreachable
		}
		c.emit(supervisor.Probed{Container: a.Container.GetId(), Finding: finding})
	default:
		if c.actAsAgent != nil {
			c.actAsAgent(action)
		}
	}
}
