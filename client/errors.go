package client

import (
	"errors"
	"strings"

	"github.com/yarnctl/yarnctl/internal/hadoop/conf"
	"github.com/yarnctl/yarnctl/internal/hadoop/ipc"
	"github.com/yarnctl/yarnctl/krb"
	"github.com/yarnctl/yarnctl/spec"
)

// Kinds of error, for errors.Is. The error itself says what was tried and what to do.
var (
	// ErrUnreachable: there is no Hadoop configuration, or the cluster or the application's master does not answer.
	ErrUnreachable = errors.New("the cluster cannot be reached")
	// ErrDenied: there is no usable login, or the user lacks a right.
	ErrDenied = errors.New("access was denied")
	// ErrNotFound: there is no such application, service or instance.
	ErrNotFound = errors.New("not found")
	// ErrInvalid: a request makes no sense, such as a negative count.
	ErrInvalid = errors.New("invalid request")
	// ErrEnded: the application has ended or is ending, and can no longer be changed.
	ErrEnded = errors.New("the application has ended")
)

// RefusedError lists why a valid spec cannot run on this cluster. No application is running for it.
type RefusedError struct {
	Problems []spec.Problem
}

func (e *RefusedError) Error() string {
	lines := make([]string, len(e.Problems))
	for i, problem := range e.Problems {
		lines[i] = problem.String()
	}
	return strings.Join(lines, "\n")
}

// FailedError means that an application failed or was killed. Its text is that of YARN's diagnostics.
type FailedError struct {
	Verdict Verdict
	Status  *Status
}

func (e *FailedError) Error() string { return e.Status.Diagnostics }

// MissingLogError means that part of an instance's log could not be had. Other logs still follow it.
type MissingLogError struct {
	// Instance and File are as in a [LogLine].
	Instance, File string
	Reason         string
}

func (e *MissingLogError) Error() string {
	return "the log of " + strings.TrimSpace(e.Instance+" "+e.File) + " is incomplete: " + e.Reason
}

type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }

// mark gives an error a kind, and leaves its text alone.
func mark(kind, err error) error { return marked{err, kind} }

// classify marks the errors of the layers below, whose types callers cannot name.
func classify(err error) error {
	_, done := errors.AsType[marked](err)
	_, unconfigured := errors.AsType[*conf.NotFoundError](err)
	_, unreachable := errors.AsType[*ipc.UnreachableError](err)
	_, refused := errors.AsType[*ipc.LoginError](err)
	_, noTicket := errors.AsType[*krb.Error](err)
	remote, _ := errors.AsType[*ipc.RemoteError](err)
	switch {
	case err == nil, done:
		return err
	case unconfigured, unreachable:
		return mark(ErrUnreachable, err)
	case refused, noTicket, remote != nil && isDenial(remote):
		return mark(ErrDenied, err)
	}
	return err
}

func isDenial(remote *ipc.RemoteError) bool {
	text := remote.Class + " " + remote.Message
	return strings.Contains(text, "AccessControlException") || strings.Contains(text, "AuthorizationException") ||
		strings.Contains(text, "cannot perform operation")
}
