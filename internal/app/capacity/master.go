package capacity

import "github.com/yarnctl/yarnctl/spec"

// An agent's connection and its instance keep about 20 KiB alive in the master, which needs room for garbage too.
const (
	masterKiBPerContainer = 32
	masterStep            = 512
	// masterBase is what a master needs for all else, in MiB.
	masterBase = 96
	// leastMaster is the smallest container, in MiB, that YARN commonly grants, however little is asked for.
	leastMaster = 128
)

// MasterHolds returns how many containers a master of that size can look after at once.
func MasterHolds(memory spec.MiB) int {
	return int(max(memory, leastMaster)-masterBase) * 1024 / masterKiBPerContainer
}

// MasterFor returns the size of a master for that many containers, and a quarter more.
func MasterFor(containers int) spec.MiB {
	kib := masterBase*1024 + (containers+containers/4)*masterKiBPerContainer
	return spec.MiB((kib + masterStep*1024 - 1) / (masterStep * 1024) * masterStep)
}
