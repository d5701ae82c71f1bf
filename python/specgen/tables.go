package main

// This file holds what the schema does not tell.

// positional fixes the order of the fields that callers may give by position, as in Resources("4 GiB", 2). The
// schema lists fields by name, so it cannot. Never reorder these. Fields that are not listed follow in the order of
// their names, and are meant to be given by keyword.
var positional = map[string]string{
	"ACLs":      "enable view_users view_groups modify_users modify_groups ui_users",
	"Access":    "exec forward",
	"File":      "source type visibility size timestamp checksum",
	"Live":      "silence port http script interval failures",
	"Master":    "script resources commands files env log_level log_config security",
	"Network":   "interface cidr rdma port_range",
	"Ready":     "port http script interval timeout",
	"Resources": "memory vcores gpus fpgas",
	"Restart":   "window delay max_delay in_place fatal_exit_codes free_exit_codes",
	"Security":  "cert_file key_file cert_bytes key_bytes",
	"Service": "script resources instances commands files env depends max_restarts allow_failures restart stop " +
		"node_label nodes racks relax_locality outputs hadoop_env image gang ports ready live",
	"Spec": "name services master queue user node_label tags file_systems max_attempts timeout start_timeout " +
		"staging_dir node_hints acls succeed_with framework network access",
	"Stop": "grace script",
}

// classNames holds the names that are not simply a section's key in CamelCase.
var classNames = map[string]string{"acls": "ACLs"}

// docstrings replace the default, which is the first sentence of the section's description.
var docstrings = map[string]string{
	"File":      "A file or an archive to put in a container's folder.",
	"Live":      "How to tell that an instance has hung: a silence, or a probe that keeps failing.",
	"Ready":     "How to tell that an instance can serve: a port, an HTTP path on it, or a script.",
	"Resources": `The size of a container. Memory is a number of MiB, or text such as "4 GiB".`,
	"Security":  "Your own certificate and key for the master's API, each as a file or as PEM text.",
	"Service":   "A script, and the number of copies of it to keep running.",
	"Tasks":     "What a service's script is run for: a `count`, or the rows of the file `from_`.",
	"Spec":      "One application. Relative paths start from the working directory.",
}

// fieldTypes replace the Python type that the schema suggests.
var fieldTypes = map[string]string{
	"File.source":     "str | os.PathLike[str]",
	"Live.port":       "str | int",
	"Ready.port":      "str | int",
	"Service.after":   "Sequence[str] | Mapping[str, str]",
	"Service.outputs": "Sequence[str] | Mapping[str, str]",
	"Tasks.from":      "str | os.PathLike[str]",
}

// required fields have no default. All others default to None, and the binary's parser says what is missing.
var required = map[string]bool{"File.source": true}
