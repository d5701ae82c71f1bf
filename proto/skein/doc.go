// Package skeinpb holds the messages of Skein 0.8's two gRPC services, so that its Python client can talk to
// yarnctl. Skein's own tests check them: see docs/skein.md.
package skeinpb
