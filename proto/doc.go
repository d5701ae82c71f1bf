// Package proto holds the protocol definitions, each folder with the Go code
// generated from it. After changing a .proto file, run
//
//	go generate ./proto
//
// and commit the result. It needs only Go. Imports between .proto files are
// relative to this folder.
package proto

//go:generate go run ./internal/generate
