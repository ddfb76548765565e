package limits

import (
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// availableMemory returns the bytes beyond which Linux refuses a mapping, or ends the process.
func availableMemory() int64 {
	var info syscall.Sysinfo_t
	total := int64(1 << 40)
	if err := syscall.Sysinfo(&info); err == nil {
		total = (int64(info.Totalram) + int64(info.Totalswap)) * int64(info.Unit)
	}
	return min(total, controlGroupMemory(os.DirFS("/")))
}

// controlGroupMemory returns the lowest limit on the process's group and those above it, in either version of cgroups.
// Within a container the group's own folder may be mounted as the root, which is why missing files are passed over.
func controlGroupMemory(root fs.FS) int64 {
	lowest := int64(math.MaxInt64)
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(memberships)) {
		_, line, _ = strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(line, ":")
		mount, file := "sys/fs/cgroup", "memory.max"
		if slices.Contains(strings.Split(controllers, ","), "memory") {
			mount, file = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
		} else if controllers != "" {
			continue
		}
		for group = path.Join("/", group); ; group = path.Dir(group) {
			text, _ := fs.ReadFile(root, path.Join(mount, group, file))
			if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil && limit > 0 {
				lowest = min(lowest, limit)
			}
			if group == "/" {
				break
			}
		}
	}
	return lowest
}
