package spec

import "math"

// MaxInstances is the most instances that one application may have, over all its services.
const MaxInstances = 100_000

// MaxTasks is the most tasks that one application may have, over all its services.
const MaxTasks = 1_000_000

// The other limits. docs/limits.md lists them.
const (
	maxSize     = 4 << 20 // bytes, of the file and again of its text once aliases are expanded
	maxDepth    = 32
	maxValues   = 200_000 // once aliases are expanded
	maxTokens   = 200_000 // values and marks in one pair of YAML's brackets
	maxServices = 1000
	maxPorts    = 100 // of one service
	maxProblems = 100
	maxRetries  = 100 // of one task

	maxServiceName = 200 // leaves room for an instance's number and a suffix within maxFileName
	maxFileName    = 255
	maxVariable    = 128<<10 - 1   // Linux's limit on one NAME=value
	maxCount       = math.MaxInt32 // YARN's counts and sizes are 32 bits wide
	maxTags        = 10
	maxTagLength   = 100
)
