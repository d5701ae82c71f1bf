package client

import (
	"cmp"
	"context"

	"github.com/yarnctl/yarnctl/internal/app/appdir"
	"github.com/yarnctl/yarnctl/internal/app/appstate"
	"github.com/yarnctl/yarnctl/internal/app/history"
	"github.com/yarnctl/yarnctl/internal/app/journal"
	"github.com/yarnctl/yarnctl/internal/app/verdict"
	pb "github.com/yarnctl/yarnctl/proto/yarnctl/v1"
)

// recordFromJournal reads the journal and, if the application has ended, tries to save it as the history.
func recordFromJournal(ctx context.Context, dir appdir.Dir, r *report, outcome *pb.Outcome, notify func(string, ...any)) (*pb.Record, error) {
	state, err := journal.Load(ctx, dir.FS, dir.Journal())
	if err != nil || !r.State.Ended() {
		return &pb.Record{State: state}, err
	}
	record, err := saveHistory(ctx, dir, state, r, outcome)
	if err != nil {
		notify("%s stays until the history of %s can be saved, which the next look at it tries again (%v)", dir.Staging(), dir.ID, err)
	}
	return record, nil
}

// saveHistory saves an ended application's history from its journal's state, which may be nil. The outcome is the
// one given, else the master's if it reached one, else what YARN's report amounts to.
func saveHistory(ctx context.Context, dir appdir.Dir, state *pb.State, r *report, outcome *pb.Outcome) (*pb.Record, error) {
	if state == nil {
		state = &pb.State{Application: r.application()}
	}
	if r.State != StateKilled {
		outcome = cmp.Or(outcome, state.GetApplication().GetOutcome())
	}
	if outcome == nil || (outcome.GetStatus() == pb.FinalStatus_FINAL_STATUS_SUCCEEDED && r.FinalStatus != Succeeded) {
		outcome = r.outcome()
	}
	return saveRecord(ctx, dir, state, outcome)
}

// saveRecord saves the tables and the record, and then removes the staging directory. It returns the record even
// if that could not be saved.
func saveRecord(ctx context.Context, dir appdir.Dir, state *pb.State, outcome *pb.Outcome) (*pb.Record, error) {
	final := appstate.Conclude(state, outcome)
	// The tables first, so that whoever finds the record finds them too.
	if history.Save(ctx, dir, &pb.State{
		Application: final.GetApplication(), Services: final.GetServices(), Instances: final.GetInstances(), Usage: state.GetUsage(),
		Tries: state.GetTries(),
	}) != nil {
		final.Usage = state.GetUsage() // the tables could not be saved, so the record keeps the samples
		final.Tries = state.GetTries()
	}
	record := &pb.Record{State: final}
	return record, dir.Close(ctx, record)
}

func (r *report) application() *pb.Application {
	return &pb.Application{Id: r.ID, Name: r.Name, User: r.User, SubmittedAt: r.StartedAt.UnixMilli(), Attempt: int32(r.Attempt)}
}

// outcome explains an ended application from its report alone.
func (r *report) outcome() *pb.Outcome {
	status := r.FinalStatus.proto()
	if r.State == StateFinished {
		// The master wrote these diagnostics. Its structured verdict is in the history, which could not be read.
		outcome := &pb.Outcome{Status: status, Diagnostics: r.Diagnostics, At: r.EndedAt.UnixMilli()}
		if r.FinalStatus == Killed {
			outcome.Verdict = &pb.Verdict{Cause: verdict.Killed, Message: r.Diagnostics}
		} else if r.FinalStatus != Succeeded {
			outcome.Verdict = &pb.Verdict{Cause: verdict.Master, Message: r.Diagnostics}
		}
		return outcome
	}
	v := verdict.OfReport(r.State == StateKilled, r.Diagnostics)
	if v.GetCause() != verdict.Killed {
		status = pb.FinalStatus_FINAL_STATUS_FAILED
	}
	return verdict.Conclude(r.application(), status, v, r.EndedAt)
}
