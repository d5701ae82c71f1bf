package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/spec"
)

// Submit a spec, print its logs, and learn why it failed.
func Example() {
	ctx := context.Background()
	s, err := spec.Load("spec.yaml")
	if err != nil {
		log.Fatal(err)
	}
	app, err := client.New(client.Options{}).Submit(ctx, s)
	if err != nil {
		log.Fatal(err)
	}
	for line, err := range app.Logs(ctx, client.LogOptions{Follow: true}) {
		if err != nil {
			log.Print(err)
			continue
		}
		fmt.Println(line.Instance, line.Text)
	}
	_, err = app.Wait(ctx, client.WaitOptions{})
	if failed, ok := errors.AsType[*client.FailedError](err); ok {
		fmt.Println(failed.Verdict.Cause, failed.Verdict.Hint)
	} else if err != nil {
		log.Fatal(err)
	}
}

func ExampleApplication_Transitions() {
	ctx := context.Background()
	app, err := client.New(client.Options{}).Application(ctx, "train")
	if err != nil {
		log.Fatal(err)
	}
	for change, err := range app.Transitions(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(change.Time, change.Instance.ID, change.Instance.State)
	}
}

// Elect a leader, whose key goes when it does.
func ExampleStore_Transact() {
	ctx := context.Background()
	app, err := client.New(client.Options{}).Application(ctx, client.Current)
	if err != nil {
		log.Fatal(err)
	}
	result, err := app.KV().Transact(ctx, client.Txn{
		If:   []client.Condition{client.KeyMissing("leader")},
		Then: []client.Op{client.OpPutOwned("leader", []byte("10.0.0.7:8000"), "worker_0")},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("elected:", result.Succeeded)
}
