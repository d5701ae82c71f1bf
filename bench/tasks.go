package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"
)

const slots = 4

func (b *bench) taskMeasures() []measure {
	xargs, spark := rival{label: "`xargs -P 4`"}, rival{label: "PySpark"}
	return []measure{
		{name: "tasks: 10,000 of `true`, 4 at a time", unit: "s", tools: []tool{b.yarnctl, xargs}, run: func(ctx context.Context, t tool) (float64, error) {
			if t == tool(xargs) {
				return b.timeCommand(ctx, "bash", "-c", fmt.Sprintf("seq 10000 | xargs -P %d -I{} bash -c 'exec true'", slots))
			}
			return b.runTasks(ctx, 10_000, slots)
		}},
		{name: "tasks: 10,000, beside `xargs` with no shell", unit: "s", tools: []tool{b.yarnctl, xargs}, oursAs: "tasks: 10,000 of `true`, 4 at a time",
			run: func(ctx context.Context, t tool) (float64, error) {
				if t == tool(xargs) {
					return b.timeCommand(ctx, "bash", "-c", fmt.Sprintf("seq 10000 | xargs -P %d -I{} true", slots))
				}
				return b.runTasks(ctx, 10_000, slots)
			}},
		{name: "tasks: 2,000 of them", unit: "s", tools: []tool{b.yarnctl, spark}, once: true, run: func(ctx context.Context, t tool) (float64, error) {
			if t == tool(spark) {
				return b.runSpark(ctx, 2000, slots)
			}
			return b.runTasks(ctx, 2000, slots)
		}},
		{name: "a one-line job, from the command to its exit", unit: "s", tools: []tool{b.yarnctl, spark}, run: func(ctx context.Context, t tool) (float64, error) {
			if t == tool(spark) {
				return b.runSpark(ctx, 1, 1)
			}
			return b.runTasks(ctx, 1, 1)
		}},
	}
}

func (b *bench) timeCommand(ctx context.Context, args ...string) (float64, error) {
	defer time.Sleep(2 * time.Second) // the nodes clean up after an application
	return timed(func() error {
		_, err := b.run(ctx, args...)
		return err
	})
}

func (b *bench) runTasks(ctx context.Context, count, atOnce int) (float64, error) {
	return b.timeCommand(ctx, b.yarnctl.binary, "run", "--workdir", "none", "--python", "none", "--memory", "128",
		"--tasks", fmt.Sprint(count), "-n", fmt.Sprint(atOnce), "--", "true")
}

func (b *bench) runSpark(ctx context.Context, count, atOnce int) (float64, error) {
	return b.timeCommand(ctx, b.skein.python, filepath.Join("bench", "spark.py"), fmt.Sprint(count), fmt.Sprint(atOnce))
}
