package client

import (
	"context"
	"os"
	"path/filepath"
	"testing"
)

// withAnyReport is this machine, on which every application is known.
type withAnyReport struct{ *onMachine }

func (withAnyReport) report(_ context.Context, id string) (*report, error) {
	return &report{Report: Report{ID: id}}, nil
}

func TestPageSaysWhenOutputsCannotBeListed(t *testing.T) {
	machine := &onMachine{root: t.TempDir()}
	if err := os.MkdirAll(filepath.Join(machine.dirOf("other").Outputs(), "w", "0.0"), 0o700); err != nil {
		t.Fatal(err)
	}
	u := &ui{app: &Application{platform: withAnyReport{machine}, id: "mine"}}
	if folders, err := u.outputs(t.Context(), "w"); len(folders) > 0 || err != nil {
		t.Errorf("without outputs: got %v, %v", folders, err)
	}
	if err := os.WriteFile(machine.dirOf("mine").Outputs(), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if folders, err := u.outputs(t.Context(), "../other/w"); len(folders) > 0 || err == nil {
		t.Errorf("with a file in place of the folder: got %v, %v", folders, err)
	}
}
