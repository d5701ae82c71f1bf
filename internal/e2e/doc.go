// Package e2e tests the yarnctl binary as its users meet it: on real Hadoop under the build tag cluster, and
// with --local otherwise.
package e2e
