package limits

import (
	"math"
	"testing"
	"testing/fstest"
)

func TestControlGroupMemory(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"no groups": {nil, math.MaxInt64},
		"no limit":  {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, math.MaxInt64},
		"a parent's limit is lower": {map[string]string{
			"proc/self/cgroup":             "0::/a/b\n",
			"sys/fs/cgroup/a/memory.max":   "4096\n",
			"sys/fs/cgroup/a/b/memory.max": "8192\n",
		}, 4096},
		"version 1, mounted from within the group": {map[string]string{
			"proc/self/cgroup":                           "5:cpu,cpuacct:/box\n4:memory:/box\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "1048576\n",
		}, 1 << 20},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := controlGroupMemory(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
