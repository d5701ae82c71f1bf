package spec

import (
	"strings"
	"testing"
)

func TestOutputsAndChecksumsAreNormalised(t *testing.T) {
	sum := strings.Repeat("aB", 32)
	s := mustParse(t, worker+`    outputs: {./runs/best/: "S3://bucket/x", log.txt: "hdfs:/logs", a: /kept}
    hadoop_env: yes
    image: registry.example.com:5000/team/python:3.12
    files: {env: {source: "https://example.com/env.tgz?signature=1", checksum: "SHA256:`+sum+`"}}`)
	checkStable(t, s)
	w := s.Services["w"]
	equal(t, map[string]string{"runs/best": "s3://bucket/x", "log.txt": "hdfs:///logs", "a": "file:///kept"}, w.Outputs)
	equal(t, true, w.HadoopEnv)
	equal(t, "sha256:"+strings.ToLower(sum), w.Files["env"].Checksum)
	equal(t, TypeArchive, w.Files["env"].Type)
}

func TestBadOutputsImagesAndChecksums(t *testing.T) {
	for text, want := range map[string]string{
		`outputs: {../up: "hdfs:///x"}`:                          "inside the container's folder",
		`outputs: {/etc: "hdfs:///x"}`:                           "inside the container's folder",
		`outputs: {.: "hdfs:///x"}`:                              "inside the container's folder",
		`outputs: {a: "hdfs:///x", a/: "hdfs:///y"}`:             "same file",
		`image: "python $(id)"`:                                  "Docker image",
		`image: docker://python`:                                 "Docker image",
		`files: {a: {source: "https://h/a", checksum: "md5:0"}}`: "64 hex digits",
		`files: {a: {source: a, checksum: "sha256:0"}}`:          "only an https",
	} {
		if _, err := Parse([]byte(worker+"    "+text), ParseOptions{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
