package spec

// Spec describes one application.
//
// A field whose zero value is meaningful but is not its default is a pointer; nil stands for the default.
// [Spec.Resolve] fills every default in.
type Spec struct {
	Name        string   `json:"name"`
	Queue       string   `json:"queue"`
	User        string   `json:"user"`
	NodeLabel   string   `json:"node_label"`
	Tags        []string `json:"tags"`
	FileSystems []string `json:"file_systems"`
	ACLs        ACLs     `json:"acls"`

	// Priority orders the applications of a queue, the highest first. Left nil, it is the queue's default.
	Priority *int `json:"priority,omitzero"`
	// MaxAttempts limits how often the application master is started. Left at 0, YARN replaces a lost
	// master (unless it runs a script) and a verdict is final. Above 1, a failed application is also retried.
	MaxAttempts int `json:"max_attempts,omitzero"`
	// Timeout limits the whole run, counted from submission. 0 is no limit.
	Timeout Duration `json:"timeout,omitzero"`
	// StartTimeout limits the wait for the first containers, counted from submission, and each wait for a gang to
	// be whole. 0 is no limit, or 15 minutes if there is a gang.
	StartTimeout Duration `json:"start_timeout,omitzero"`
	// StagingDir replaces .yarnctl in the user's HDFS home.
	StagingDir string `json:"staging_dir,omitzero"`
	// NodeHints names nodes with room in each request, which YARN serves much faster. The default is true.
	NodeHints *bool `json:"node_hints"`
	// SucceedWith names the service whose success is the application's. The others are then stopped.
	SucceedWith string    `json:"succeed_with,omitzero"`
	Framework   Framework `json:"framework,omitzero"`
	Network     Network   `json:"network,omitzero"`
	Access      Access    `json:"access"`
	// Workdir and Python are for every script whose service does not give its own. See [Service].
	Workdir string `json:"workdir,omitzero"`
	Python  string `json:"python,omitzero"`
	// Secrets are for every script whose service does not give its own. See [Service].
	Secrets []string `json:"secrets,omitzero"`

	Master   Master             `json:"master"`
	Services map[string]Service `json:"services"`
}

// Access says what the application's owner may do inside its containers. Both default to true.
type Access struct {
	Exec    *bool `json:"exec"`
	Forward *bool `json:"forward"`
}

// MasterService is the service name under which [Master.Script] runs. No other service may take it.
const MasterService = "application.master"

// Service is a script and the number of copies of it to keep running.
type Service struct {
	Script    string            `json:"script"`
	Resources Resources         `json:"resources"`
	Files     map[string]File   `json:"files"`
	Env       map[string]string `json:"env"`
	Depends   []string          `json:"depends"`
	// After names the services that must have ended before this one starts, and how. It stays nil if there are none.
	After map[string]Ending `json:"after,omitempty"`
	// Tasks has the script run once for each task, in Instances containers at a time.
	Tasks *Tasks `json:"tasks,omitzero"`
	// Secrets name variables whose values are taken from the submitter's environment. Left nil, they are the application's.
	Secrets []string `json:"secrets,omitzero"`

	// Workdir is a folder of this machine, in a writable copy of which the script starts, or [None].
	Workdir string `json:"workdir,omitzero"`
	// Python is the environment to put on the script's PATH: [PythonAuto], its folder or archive, or [None].
	Python string `json:"python,omitzero"`

	// Outputs maps paths in the container's folder to folders on HDFS or S3. When an instance ends, each is
	// uploaded to FOLDER/APPLICATION_ID/INSTANCE/PATH. One whose folder is [Kept] goes under the staging root.
	// It stays nil if there are none.
	Outputs map[string]string `json:"outputs,omitempty"`
	// OutputsEvery also saves the kept outputs while the script runs. A replacement then starts with them.
	OutputsEvery Duration `json:"outputs_every,omitzero"`
	// HadoopEnv sets CLASSPATH and the library paths that libhdfs needs, as found on the node.
	HadoopEnv bool `json:"hadoop_env,omitzero"`
	// Image is the Docker image to run in.
	Image string `json:"image,omitzero"`

	// Gang makes the service one of those that start and restart together.
	Gang bool `json:"gang,omitzero"`
	// Ports are reserved on the node, by name. It stays nil if there are none.
	Ports map[string]Protocol `json:"ports,omitempty"`
	Ready *Ready              `json:"ready,omitzero"`
	Live  *Live               `json:"live,omitzero"`

	// Instances is the number to start with. The default is 1 or, with tasks, one for each, up to 32.
	Instances *int `json:"instances"`
	// MaxRestarts is the budget of the whole service; -1 is no limit.
	MaxRestarts int `json:"max_restarts"`
	// AllowFailures keeps the application going when the budget has run out.
	AllowFailures bool    `json:"allow_failures"`
	Restart       Restart `json:"restart"`
	Stop          Stop    `json:"stop"`

	NodeLabel     string   `json:"node_label"`
	Nodes         []string `json:"nodes"`
	Racks         []string `json:"racks"`
	RelaxLocality bool     `json:"relax_locality"`
}

// Restart says how a failed instance is replaced.
type Restart struct {
	// Window is how long a failure counts against the budget. 0 is for ever.
	Window Duration `json:"window,omitzero"`
	// Delay precedes the first restart (100 ms) and doubles up to MaxDelay (30 s).
	Delay    *Duration `json:"delay"`
	MaxDelay *Duration `json:"max_delay"`
	// InPlace lets a failed script run again in its container, once in a row. The default is true.
	InPlace *bool `json:"in_place"`
	// FatalExitCodes are never restarted, whatever is left of the budget.
	FatalExitCodes []int `json:"fatal_exit_codes"`
	// FreeExitCodes are restarted without a charge.
	FreeExitCodes []int `json:"free_exit_codes"`
	// MaxMemory has a memory kill retried at twice the size, up to this, without a charge.
	MaxMemory MiB `json:"max_memory,omitzero"`
}

// Stop says how a running instance is ended on purpose.
type Stop struct {
	// Grace is the time between the start of a stop and SIGKILL. The default is 10 s.
	Grace *Duration `json:"grace"`
	// Script runs before the instance gets SIGTERM, within Grace.
	Script string `json:"script,omitzero"`
}

// Resources is the size of one container.
type Resources struct {
	Memory MiB `json:"memory"`
	VCores int `json:"vcores"`
	GPUs   int `json:"gpus"`
	FPGAs  int `json:"fpgas"`
}

// Master configures the application master's container.
type Master struct {
	// Resources defaults to 512 MiB and one vcore.
	Resources Resources `json:"resources"`
	// Script runs beside the master, and its exit decides the application's outcome.
	Script    string            `json:"script"`
	Files     map[string]File   `json:"files"`
	Env       map[string]string `json:"env"`
	LogLevel  LogLevel          `json:"log_level"`
	LogConfig *File             `json:"log_config,omitzero"`
	Security  *Security         `json:"security,omitzero"`
	Workdir   string            `json:"workdir,omitzero"`
	Python    string            `json:"python,omitzero"`
	Secrets   []string          `json:"secrets,omitzero"`
}

// LogLevel is the least severe kind of message that the master logs. The default is [LogInfo].
type LogLevel string

// The levels are Skein's, from the most talkative to silence.
const (
	LogAll   LogLevel = "ALL"
	LogTrace LogLevel = "TRACE"
	LogDebug LogLevel = "DEBUG"
	LogInfo  LogLevel = "INFO"
	LogWarn  LogLevel = "WARN"
	LogError LogLevel = "ERROR"
	LogFatal LogLevel = "FATAL"
	LogOff   LogLevel = "OFF"
)

// Security is a caller's own certificate and key for the master's API, each as a file or as PEM text.
type Security struct {
	CertFile  *File  `json:"cert_file,omitzero"`
	KeyFile   *File  `json:"key_file,omitzero"`
	CertBytes string `json:"cert_bytes,omitzero"`
	KeyBytes  string `json:"key_bytes,omitzero"`
}

// ACLs says who besides the owner may see and change the application.
type ACLs struct {
	Enable       bool     `json:"enable"`
	ViewUsers    []string `json:"view_users"`
	ViewGroups   []string `json:"view_groups"`
	ModifyUsers  []string `json:"modify_users"`
	ModifyGroups []string `json:"modify_groups"`
	UIUsers      []string `json:"ui_users"`
}
