// Command go-client submits a spec, prints its logs, and says how it ended.
//
//	go run ./examples/go-client examples/hello/spec.yaml
//
// It needs yarnctl on PATH, to ship to the nodes.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/spec"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go-client SPEC")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string) error {
	s, err := spec.Load(path)
	if err != nil {
		return err
	}
	c := client.New(client.Options{Notify: func(message string) { log.Print(message) }})
	defer c.Close()
	app, err := c.Submit(ctx, s)
	if err != nil {
		return err
	}
	for line, err := range app.Logs(ctx, client.LogOptions{Follow: true}) {
		if err != nil {
			log.Print(err)
			continue
		}
		fmt.Printf("[%s] %s\n", line.Instance, line.Text)
	}
	_, err = app.Wait(ctx, client.WaitOptions{})
	if failed, ok := errors.AsType[*client.FailedError](err); ok {
		return fmt.Errorf("the cause is %s:\n%w", failed.Verdict.Cause, err)
	}
	return err
}
