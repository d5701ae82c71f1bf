package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/yarnctl/yarnctl/internal/agent/proc"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	"github.com/yarnctl/yarnctl/internal/base/words"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

const (
	// shortestLiveTry is what one try of a live probe is allowed, however short its interval.
	shortestLiveTry = 2 * time.Second
	// longestReadyTry keeps a try that a starting server never answers from using up the whole timeout.
	longestReadyTry = 30 * time.Second
	// probeOutput is how much of the end of a failed probe script's output is read, for its last line.
	probeOutput = 300
	// secondLook lets output that has just left the pipe be counted, before a silence is believed.
	secondLook = 20 * time.Millisecond
	// An agent that notices a deadline more than pausedAfter late was itself paused, so the script is not to blame.
	pausedAfter = 500 * time.Millisecond
)

// prober watches one script's readiness, and then its liveness.
type prober struct {
	script      *script
	log         *logFile
	ready, live *pb.Probe
}

// probe starts the script's probes. If one fails, findings delivers an exit in which only ProbeFailure is set.
func (s *script) probe(run *pb.Run, log *logFile) (findings <-chan *pb.Exit, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	found := make(chan *pb.Exit, 1)
	p := &prober{script: s, log: log, ready: run.GetReady(), live: run.GetLive()}
	var probing sync.WaitGroup
	probing.Go(func() {
		if exit := p.run(ctx); exit != nil {
			found <- exit
		}
	})
	return found, func() {
		cancel()
		probing.Wait()
	}
}

// run returns why the script should be ended, or nil when ctx ends.
func (p *prober) run(ctx context.Context) *pb.Exit {
	if p.ready != nil {
		if finding := p.awaitReady(ctx); ctx.Err() != nil {
			return nil
		} else if finding != "" {
			return &pb.Exit{ProbeFailure: &pb.Exit_NotReady{NotReady: finding}}
		}
		p.script.ready = true
		p.script.sendReport(p.script.report())
	}
	if p.live == nil {
		return nil
	}
	if finding := p.awaitHang(ctx); ctx.Err() == nil {
		return &pb.Exit{ProbeFailure: &pb.Exit_Hung{Hung: finding}}
	}
	return nil
}

func (p *prober) awaitReady(ctx context.Context) (finding string) {
	limit := millis(p.ready.GetTimeoutMs())
	deadline := time.Now().Add(limit)
	bounded, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	var last error
	for bounded.Err() == nil {
		err := p.try(bounded, p.ready, longestReadyTry)
		if err == nil {
			return ""
		}
		if last == nil || bounded.Err() == nil { // a try that the timeout cut short says nothing new
			last = err
		}
		_ = pause.Sleep(bounded, millis(p.ready.GetIntervalMs())) // the loop looks at the context
	}
	if time.Since(deadline) > pausedAfter && p.try(ctx, p.ready, longestReadyTry) == nil {
		return ""
	}
	return fmt.Sprintf("was not ready within %s: %v", words.Span(limit), last)
}

func (p *prober) awaitHang(ctx context.Context) (finding string) {
	since := time.Now()
	silence, interval := millis(p.live.GetSilenceMs()), millis(p.live.GetIntervalMs())
	var quiet, next <-chan time.Time
	if silence > 0 {
		quiet = time.After(silence)
	}
	if p.live.GetPort()+p.live.GetScript() != "" {
		next = time.After(interval)
	}
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return ""
		case <-quiet:
			left := silence - min(time.Since(since), p.log.silence())
			if left <= 0 && pause.Sleep(ctx, secondLook) == nil && p.log.silence() >= silence {
				return "printed nothing for " + words.Span(silence)
			}
			quiet = time.After(left)
		case <-next:
			limit := max(interval, shortestLiveTry)
			deadline := time.Now().Add(limit)
			err := p.try(ctx, p.live, limit)
			if err != nil && time.Since(deadline) > pausedAfter {
				err = p.try(ctx, p.live, limit)
			}
			failures++
			if err == nil {
				failures = 0
			} else if failures >= int(p.live.GetFailures()) {
				return fmt.Sprintf("failed its live probe %d times in a row: %v", failures, err)
			}
			next = time.After(interval)
		}
	}
}

func (p *prober) try(ctx context.Context, probe *pb.Probe, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	if probe.GetScript() != "" {
		return p.tryScript(ctx, probe.GetScript())
	}
	place, port := p.script.place, probe.GetPort()
	if number, named := place.GetPorts()[port]; named {
		port = strconv.Itoa(int(number))
	}
	conn, err := dialPort(ctx, port, place.GetAddress())
	if err != nil {
		return fmt.Errorf("nothing listens on port %s", probe.GetPort())
	}
	defer conn.Close()
	if probe.GetHttp() == "" {
		return nil
	}
	return httpGet(ctx, conn, probe.GetHttp())
}

// httpGet asks over a connection of its own, so that no proxy setting and no redirection can take it off the node.
func httpGet(ctx context.Context, conn net.Conn, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+conn.RemoteAddr().String()+path, nil)
	if err != nil {
		return err
	}
	transport := &http.Transport{
		DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("GET %s got no answer", path)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("GET %s got status %d", path, response.StatusCode)
	}
	return nil
}

func (p *prober) tryScript(ctx context.Context, text string) error {
	s := p.script
	path, err := s.folder.Write("probe.sh", text)
	if err != nil {
		return err
	}
	output, err := os.Create(path + ".out")
	if err != nil {
		return err
	}
	defer output.Close()
	pid, exited, err := s.tree.Start([]string{"bash", path}, s.env, output)
	if err != nil {
		return err
	}
	select {
	case status := <-exited:
		if status.Exited() && status.ExitStatus() == 0 {
			return nil
		}
		return errors.New(strings.TrimSuffix(fmt.Sprintf("its script exited with code %d: %s", proc.ExitCode(status), lastLine(output, s.mask)), ": "))
	case <-ctx.Done():
		proc.Kill(pid)
		return errors.New("its script did not finish in time")
	}
}

// lastLine masks before it cuts, or half a secret could escape.
func lastLine(file *os.File, mask *masker) string {
	const longestVariable = 128 << 10
	size, _ := file.Seek(0, io.SeekEnd)
	end, _ := io.ReadAll(io.NewSectionReader(file, max(size-longestVariable, 0), longestVariable)) // it only adds detail
	text := mask.hide(string(end))
	text = strings.TrimSpace(strings.ToValidUTF8(text[max(len(text)-probeOutput, 0):], ""))
	return text[strings.LastIndexByte(text, '\n')+1:]
}

func findingOf(exit *pb.Exit) string { return cmp.Or(exit.GetHung(), exit.GetNotReady()) }
