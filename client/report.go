package client

import "context"

// Report returns what the ResourceManager knows of the application. Unlike [Application.Status] it asks neither
// the master nor HDFS, so it is cheap enough to poll.
func (a *Application) Report(ctx context.Context) (*Report, error) {
	r, err := a.platform.report(ctx, a.id)
	if err != nil {
		return nil, classify(err)
	}
	return &r.Report, nil
}
