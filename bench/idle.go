package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
)

const (
	// An application is left alone for both of these. Each is longer than Hadoop caches its metrics.
	calmAfter = 11 * time.Second
	idleFor   = 30 * time.Second
)

// idleness is what an application costs while its one script sleeps.
type idleness struct{ callsPerSecond, percentOfCore float64 }

func (b *bench) idleMeasures() []measure {
	both := []tool{b.yarnctl, b.skein}
	idling := kept(func(ctx context.Context, t tool) (idleness, error) {
		return sleeping(ctx, b, t, func(j job, _ time.Time) (idleness, error) { return b.idle(ctx, j.app) })
	})
	return []measure{
		{name: "idle: calls to the ResourceManager", unit: "/s", tools: both, once: true, run: part(idling, func(i idleness) float64 { return i.callsPerSecond })},
		{name: "idle: CPU of all its processes", unit: "% of a core", tools: both, once: true, run: part(idling, func(i idleness) float64 { return i.percentOfCore })},
	}
}

func (b *bench) idle(ctx context.Context, app string) (idleness, error) {
	time.Sleep(calmAfter)
	callsBefore, err := b.calls(ctx)
	start, cpuBefore := time.Now(), b.cpu(app)
	time.Sleep(idleFor)
	calls, laterErr := b.calls(ctx)
	elapsed := time.Since(start).Seconds()
	return idleness{(calls - callsBefore) / elapsed, 100 * (b.cpu(app) - cpuBefore).Seconds() / elapsed}, errors.Join(err, laterErr)
}

// cpu adds up the time that the threads of an application's processes have spent on a core.
func (b *bench) cpu(app string) (total time.Duration) {
	for _, pid := range b.cluster.Processes(app) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		for _, thread := range threads {
			var spent time.Duration
			stat, _ := os.ReadFile(thread) // it may have ended
			_, _ = fmt.Sscan(string(stat), &spent)
			total += spent
		}
	}
	return total
}

// calls returns the ResourceManager's own count of the calls that clients and masters have made.
func (b *bench) calls(ctx context.Context) (float64, error) {
	settings, err := conf.LoadDir(b.cluster.ConfDir())
	if err != nil {
		return 0, err
	}
	address := "http://" + settings.Get("yarn.resourcemanager.webapp.address") + "/jmx?qry=Hadoop:service=ResourceManager,name=RpcActivityForPort*"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var metrics struct {
		Beans []struct {
			Name  string  `json:"name"`
			Calls float64 `json:"RpcProcessingTimeNumOps"`
		} `json:"beans"`
	}
	if err := json.NewDecoder(response.Body).Decode(&metrics); err != nil {
		return 0, fmt.Errorf("reading %s: %w", address, err)
	}
	var total float64
	for _, key := range []string{"yarn.resourcemanager.address", "yarn.resourcemanager.scheduler.address"} {
		_, port, _ := net.SplitHostPort(settings.Get(key))
		for _, bean := range metrics.Beans {
			if strings.HasSuffix(bean.Name, "Port"+port) {
				total += bean.Calls
			}
		}
	}
	if total == 0 {
		return 0, fmt.Errorf("%s counts no calls", address)
	}
	return total, nil
}
