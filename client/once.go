package client

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"time"

	"github.com/yarnctl/yarnctl/client/internal/submit"
	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/base/errkind"
	"github.com/yarnctl/yarnctl/internal/base/pause"
	"github.com/yarnctl/yarnctl/spec"
)

const (
	// claimLasts is how long a submission that has claimed a run id may take to reach YARN. It is dead after that.
	claimLasts = submit.StartTimeout + 15*time.Second
	// claimSurelyDead allows for any difference between this machine's clock and the NameNode's.
	claimSurelyDead = time.Hour
	claimPoll       = 100 * time.Millisecond
)

// errClaimed means that another submission has taken the run id first.
var errClaimed = errors.New("the run id has just been claimed")

// SubmitOnce is [Client.Submit] made safe to repeat, from any machine and at the same moment. If the application with that
// run id is going or has succeeded, it returns that one, and submitted is false. If it failed or was killed, it is submitted
// again. One that is going with a different spec is refused with [ErrInvalid]. A run id lasts as long as its history.
func (c *Client) SubmitOnce(ctx context.Context, runID string, s *spec.Spec) (app *Application, submitted bool, err error) {
	if runID == "" {
		return nil, false, errkind.Errorf(ErrInvalid, "the run id is empty")
	}
	resolved, err := s.Resolve(".")
	if err != nil {
		return nil, false, err
	}
	p, err := c.platform(c.options.Local)
	if err != nil {
		return nil, false, publicError(err)
	}
	owner, root, err := p.homeOf(ctx, resolved)
	if err != nil {
		return nil, false, publicError(err)
	}
	o := &once{client: c, id: runID, owner: owner, run: root.Run(runID), fingerprint: fingerprint(resolved)}
	for {
		claim, app, err := o.lookUp(ctx)
		if app != nil || err != nil {
			return app, false, publicError(err)
		}
		app, err = o.submit(ctx, p, resolved, claim.Number+1)
		if !errors.Is(err, errClaimed) {
			return app, err == nil, publicError(err)
		}
	}
}

// once is one try to submit under a run id.
type once struct {
	client          *Client
	id, fingerprint string
	owner           platform
	run             appdir.Run
}

// lookUp returns the latest claim, and its application unless the run id is free to be claimed again. It waits for a
// submission that is on its way to YARN.
func (o *once) lookUp(ctx context.Context) (appdir.Claim, *Application, error) {
	firstSeen := map[string]time.Time{}
	for {
		claim, err := o.run.Latest(ctx)
		if err != nil || claim.Number == 0 {
			return claim, nil, err
		}
		r, err := o.owner.report(ctx, claim.GetAppId())
		if err == nil {
			app, err := o.reuse(claim, r)
			return claim, app, err
		}
		if !errors.Is(err, ErrNotFound) {
			return claim, nil, err
		}
		if firstSeen[claim.GetAppId()].IsZero() {
			firstSeen[claim.GetAppId()] = time.Now()
		}
		if time.Since(firstSeen[claim.GetAppId()]) > claimLasts || time.Since(claim.At) > claimSurelyDead {
			return claim, nil, nil
		}
		if err := pause.Sleep(ctx, claimPoll); err != nil {
			return claim, nil, err
		}
	}
}

// reuse returns the application that holds the claim, or nil if it has ended without success.
func (o *once) reuse(claim appdir.Claim, r *report) (*Application, error) {
	switch {
	case r.FinalStatus == Succeeded:
		o.client.notify("the run %s has succeeded already, as %s", o.id, r.ID)
	case r.State.Ended():
		return nil, nil
	case claim.GetFingerprint() != o.fingerprint:
		return nil, errkind.Errorf(ErrInvalid, "the run %s is going as %s, with a different spec; yarnctl spec shows that one. Wait for it, or use another run id", o.id, r.ID)
	default:
		o.client.notify("the run %s is going already, as %s", o.id, r.ID)
	}
	return o.client.newApplication(o.owner, r.ID), nil
}

func (o *once) submit(ctx context.Context, p platform, s *spec.Spec, number int) (*Application, error) {
	held := false
	release := func() {
		if held {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTimeout)
			defer cancel()
			_ = o.run.Release(ctx, number) // else others wait for it to count as dead
		}
	}
	app, err := p.submit(ctx, submission{spec: s, claim: func(ctx context.Context, dir appdir.Dir) error {
		release() // a submission that YARN refuses may go on under another id
		err := o.run.Claim(ctx, number, dir.ID, o.fingerprint)
		held = err == nil
		if errors.Is(err, fs.ErrExist) {
			return errClaimed
		}
		return err
	}})
	if err != nil {
		release()
	}
	return app, err
}

// fingerprint leaves out the name and the places on this machine, which differ between checkouts of one project.
func fingerprint(s *spec.Spec) string {
	unnamed := *s
	unnamed.Name = ""
	unnamed.Master.Security = nil
	text, _ := json.Marshal(&unnamed) // a resolved spec always encodes
	text = regexp.MustCompile(`("(?:source|workdir|python|from)":"file://)(?:[^"\\]|\\.)*`).ReplaceAll(text, []byte("$1"))
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
