package logs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var samples = []string{
	"2.10.2/TFile-gz", "2.10.2/IFile-gz", "3.2.4/TFile-gz", "3.2.4/IFile-gz",
	"3.4.2/TFile-none", "3.4.2/TFile-gz", "3.4.2/TFile-none-rolled",
	"3.4.2/IFile-none", "3.4.2/IFile-gz", "3.4.2/IFile-none-rolled",
}

func TestFilesMatchYarnLogs(t *testing.T) {
	for _, name := range samples {
		t.Run(name, func(t *testing.T) {
			s := loadSample(t, name)
			got, err := collect(t, s.archive(), sampleApp)
			if err != nil {
				t.Error(err)
			}
			if !strings.HasPrefix(name, "3.4") { // an older `yarn logs` leaves out empty files
				got = slices.DeleteFunc(got, func(c content) bool { return c.Name == "stderr" && c.Data == "" })
			}
			wantSame(t, got, s.printed)
		})
	}
}

func TestOnlyTheNamedNodeIsReadAndOnlyOnce(t *testing.T) {
	for _, name := range []string{"3.4.2/TFile-none", "3.4.2/TFile-gz", "3.4.2/IFile-none", "3.4.2/IFile-gz"} {
		t.Run(name, func(t *testing.T) {
			s := loadSample(t, name)
			catalog, err := s.archive().Catalog(t.Context(), sampleApp)
			if err != nil {
				t.Fatal(err)
			}
			for _, test := range []struct {
				log    Log
				offset int64
				want   string
			}{
				{sampleLog(11, "stdout"), 6, "1 of 11\nEnd of LogType:stdout\n"},
				{sampleLog(10, "stderr"), 0, ""},
				{sampleLog(10, "stdout"), 1000, ""},
				{sampleLog(10, "naïve 日😀.log"), 3, "newline"},
			} {
				files, err := catalog.Container(test.log.Node, test.log.Container)
				n := slices.IndexFunc(files, func(file *Stored) bool { return file.Log == test.log })
				if n < 0 || err != nil {
					t.Fatalf("%v is not among %v: %v", test.log, files, err)
				}
				if got, err := io.ReadAll(files[n].Open(test.offset)); string(got) != test.want || err != nil {
					t.Errorf("%v from %d: got %q, %v; want %q", test.log, test.offset, got, err, test.want)
				}
			}
			size := len(s.files[s.firstUpload()].Data)
			if !slices.Equal(s.opened, []string{"node_1.example_8041"}) || s.bytesRead > size+100 {
				t.Errorf("opened %v and read %d bytes; the node's file has %d", s.opened, s.bytesRead, size)
			}
		})
	}
}

func TestRolledPiecesAreJoined(t *testing.T) {
	const first, second = "cycle 1 of 20\nEnd of LogType:stdout\n", "cycle 2 of 20\nEnd of LogType:stdout\n"
	for _, name := range []string{"3.4.2/TFile-none-rolled", "3.4.2/IFile-none-rolled"} {
		// Without cleanup each upload holds the whole file, so the last one counts.
		for cleanup, whole := range map[string]string{"true": first + second, "false": second} {
			for _, offset := range []int{0, 5, len(first), len(first) + 5, 1000} {
				s := loadSample(t, name)
				s.cfg = s.cfg.With("yarn.log-aggregation.enable-local-cleanup", cleanup)
				got, err := readLog(t, s.archive(), sampleApp, sampleLog(20, "stdout"), int64(offset))
				if want := whole[min(offset, len(whole)):]; err != nil || got != want {
					t.Errorf("%s, cleanup %s, from %d: got %q, %v; want %q", name, cleanup, offset, got, err, want)
				}
			}
		}
	}
}

func TestReadSaysWhyALogIsMissing(t *testing.T) {
	broken := errors.New("the DataNode hung up")
	stdout := sampleLog(10, "stdout")
	for name, test := range map[string]struct {
		log    Log
		change func(*sample)
		want   error
	}{
		"no such container":      {sampleLog(19, "stdout"), func(*sample) {}, ErrGone},
		"node has not uploaded":  {sampleLog(30, "stdout"), func(*sample) {}, ErrNotAggregated},
		"logs have expired":      {stdout, func(s *sample) { clear(s.files) }, ErrGone},
		"another user's logs":    {stdout, func(s *sample) { s.listErr = fs.ErrPermission }, ErrRefused},
		"file system is failing": {stdout, func(s *sample) { s.readErr = broken }, broken},
		"upload is under way": {stdout, func(s *sample) {
			name := s.firstUpload()
			s.files[name+".tmp"] = s.files[name]
			delete(s.files, name)
		}, ErrNotAggregated},
		"not a log file": {stdout, func(s *sample) { s.files[s.firstUpload()].Data = []byte("hello") }, ErrDamaged},
		"packed by archive-logs": {stdout, func(s *sample) {
			s.files[path.Join(path.Dir(s.firstUpload()), sampleApp.ID+".har", "_index")] = &fstest.MapFile{}
		}, errors.ErrUnsupported},
		"unknown codec": {stdout, func(s *sample) {
			file := s.files[s.firstUpload()]
			file.Data = bytes.ReplaceAll(file.Data, []byte("\x04none"), []byte("\x04zstd"))
		}, errors.ErrUnsupported},
	} {
		t.Run(name, func(t *testing.T) {
			s := loadSample(t, "3.4.2/TFile-none")
			test.change(s)
			got, err := readLog(t, s.archive(), sampleApp, test.log, 0)
			if got != "" {
				t.Errorf("got %q", got)
			}
			for _, kind := range []error{ErrGone, ErrNotAggregated, ErrRefused, ErrDamaged, errors.ErrUnsupported, broken} {
				if errors.Is(err, kind) != errors.Is(test.want, kind) {
					t.Errorf("got %q; want it to match %q alone", err, test.want)
				}
			}
		})
	}
}

func TestOverridesOfOneFormat(t *testing.T) {
	s := loadSample(t, "3.4.2/IFile-gz")
	for _, name := range slices.Collect(maps.Keys(s.files)) {
		s.files[strings.Replace(name, "logs/testuser/bucket-logs-ifile", "elsewhere/testuser/bucket-mine", 1)] = s.files[name]
		delete(s.files, name)
	}
	s.cfg = s.cfg.With("yarn.log-aggregation.file-formats", "TFile,Indexed").
		With("yarn.log-aggregation.Indexed.remote-app-log-dir", "hdfs://other/elsewhere").
		With("yarn.log-aggregation.Indexed.remote-app-log-dir-suffix", "mine")
	got, err := collect(t, s.archive(), sampleApp)
	if err != nil {
		t.Error(err)
	}
	wantSame(t, got, s.printed)
}

func TestEveryRootIsNamedWithoutItsPassword(t *testing.T) {
	s := loadSample(t, "3.4.2/TFile-none")
	clear(s.files)
	s.cfg = s.cfg.With("yarn.log-aggregation.file-formats", "Indexed,Other").
		With("yarn.log-aggregation.Indexed.remote-app-log-dir", "s3a://key:secret@bucket/logs")
	if _, err := collect(t, s.archive(), sampleApp); err == nil || !strings.Contains(err.Error(), "under s3a://bucket/logs or /logs:") {
		t.Errorf("got %v", err)
	}
}

func TestNamesCannotLeaveTheRoot(t *testing.T) {
	s := loadSample(t, "3.4.2/TFile-none")
	for _, app := range []Application{{"application_../_1", "testuser"}, {"job_1_1", "testuser"}, {sampleApp.ID, ".."}, {sampleApp.ID, ""}} {
		if _, err := collect(t, s.archive(), app); err == nil || !strings.Contains(err.Error(), "is not a") {
			t.Errorf("%v: got %v", app, err)
		}
	}
}

func TestTruncationGivesAnErrorAndOnlyTrueBytes(t *testing.T) {
	for _, name := range []string{"3.4.2/TFile-none", "3.4.2/TFile-gz", "3.4.2/IFile-none", "3.4.2/IFile-gz"} {
		t.Run(name, func(t *testing.T) {
			s := loadSample(t, name)
			file := s.files[s.firstUpload()]
			whole := file.Data
			for size := range whole {
				if size > 100 && size < len(whole)-100 && size%23 != 0 {
					continue // the middle is all alike
				}
				file.Data = whole[:size]
				got, err := collect(t, s.archive(), sampleApp)
				if !errors.Is(err, ErrDamaged) {
					t.Fatalf("cut to %d bytes: got %v", size, err)
				}
				var all strings.Builder
				for _, log := range got {
					all.WriteString(log.Data)
					if log.Name != Unindexed && !slices.ContainsFunc(s.printed, func(c content) bool {
						return c.Container == log.Container && c.Name == log.Name && strings.HasPrefix(c.Data, log.Data)
					}) {
						t.Fatalf("cut to %d bytes: made up %.60q", size, log)
					}
				}
				if !strings.Contains(all.String(), "cycle 1 of 21") {
					t.Fatalf("cut to %d bytes: the other node's logs are lost", size)
				}
				if size > len(whole)-50 && !strings.Contains(all.String(), "cycle 1 of 11") {
					t.Fatalf("cut to %d bytes, which spares the data: a log is lost", size)
				}
			}
		})
	}
}

func TestUnfinishedAppendLeavesEarlierCycles(t *testing.T) {
	for _, marked := range []bool{true, false} {
		s := loadSample(t, "3.4.2/IFile-none-rolled")
		name := s.firstUpload()
		data := s.files[name].Data
		s.files[name].Data = data[:len(data)-100]
		if marked {
			firstCycleEnd := 32 + bytes.Index(data[32:], data[:32]) + 32
			marker := append(binary.BigEndian.AppendUint32(nil, uint32(len(path.Base(name)))), path.Base(name)...)
			s.files[path.Dir(name)+"/node_1.example_8041-checksum"] = &fstest.MapFile{
				Data: binary.BigEndian.AppendUint64(marker, uint64(firstCycleEnd)),
			}
		}
		got, err := readLog(t, s.archive(), sampleApp, sampleLog(10, "stdout"), 0)
		if !strings.HasPrefix(got, "cycle 1") || strings.Contains(got, "cycle 2") || !errors.Is(err, ErrNotAggregated) || errors.Is(err, ErrDamaged) == marked {
			t.Errorf("marked %v: got %q, %v", marked, got, err)
		}
	}
}

func TestCorruptCompressedDataIsReported(t *testing.T) {
	for _, name := range []string{"3.4.2/TFile-gz", "3.4.2/IFile-gz"} {
		s := loadSample(t, name)
		s.files[s.firstUpload()].Data[1500] ^= 1 // inside the largest log
		if _, err := collect(t, s.archive(), sampleApp); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestVLong(t *testing.T) {
	for encoded, want := range map[string]int64{
		"\x00": 0, "\x7f": 127, "\xe0": -32, "\xcc\x80": 128, "\xcb\xdf": -33, "\xa8\x14\x00": 5120,
		"\x90\x10\x00\x00": 1 << 20, "\x8f\xf0\x00\x00": -1 << 20,
		"\x83\x40\x00\x00\x00": 1 << 30, "\x83\xc0\x00\x00\x00": -1 << 30, "\x84\x01\x00\x00\x00\x00": 1 << 32,
	} {
		if got, err := readVLong(strings.NewReader(encoded)); got != want || err != nil {
			t.Errorf("%x: got %d, %v; want %d", encoded, got, err, want)
		}
	}
}

func FuzzUpload(f *testing.F) {
	for _, name := range samples {
		s := loadSample(f, name)
		for _, file := range s.files {
			f.Add(file.Data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		upload := io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
		_ = parseUpload(upload, sampleApp.ID, func(p part) {
			if content, err := p.reopen(upload); err == nil {
				if n, err := io.Copy(io.Discard, content); err == nil && p.size >= 0 && n != p.size {
					t.Errorf("read %d of %d bytes without an error", n, p.size)
				}
			}
		})
	})
}
