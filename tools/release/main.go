// Release builds the archives of kncli, and a list of their checksums. Run it from the repository's root:
//
//	go run ./tools/release [-o FOLDER] VERSION [OS/ARCH...]
//
// The same sources, version and Go release give the same bytes.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var allTargets = []string{
	"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64",
}

var versionForm = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

const program = "./cmd/kncli"

func main() {
	log.SetFlags(0)
	folder := flag.String("o", "dist", "the `folder` to write to")
	flag.Parse()
	if !versionForm.MatchString(flag.Arg(0)) {
		log.Fatal("usage: go run ./tools/release [-o FOLDER] VERSION [OS/ARCH...], with a version such as v1.2.3")
	}
	targets := flag.Args()[1:]
	if len(targets) == 0 {
		targets = allTargets
	}
	if err := release(*folder, flag.Arg(0), targets); err != nil {
		log.Fatal(err)
	}
}

func release(folder, version string, targets []string) error {
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	var sums []byte
	for _, target := range targets {
		if !slices.Contains(allTargets, target) {
			return fmt.Errorf("%q is not one of %v", target, allTargets)
		}
		system, arch, _ := strings.Cut(target, "/")
		files, err := gather(system, arch, version)
		if err != nil {
			return err
		}
		pack, extension := tarGzip, ".tar.gz"
		if system == "windows" {
			pack, extension = zipped, ".zip"
		}
		name := fmt.Sprintf("kncli_%s_%s_%s", version, system, arch)
		archive, err := pack(name, files)
		if err != nil {
			return err
		}
		path := filepath.Join(folder, name+extension)
		if err := os.WriteFile(path, archive, 0o666); err != nil {
			return err
		}
		fmt.Println(path)
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name+extension)
	}
	return os.WriteFile(filepath.Join(folder, "SHA256SUMS"), sums, 0o666)
}

// gather returns what goes into the archive for one target.
func gather(system, arch, version string) ([]file, error) {
	tool := goTool{system, arch}
	binary, err := tool.build("kncli", version)
	if err != nil {
		return nil, err
	}
	files := []file{binary}
	// The other needs glibc, to load the NVIDIA driver. This one runs on any Linux, as a cluster's machines may have.
	if system == "linux" {
		static, err := tool.build("kncli-static", version, "-tags=nocuda")
		if err != nil {
			return nil, err
		}
		files = append(files, static)
	}
	add := func(folder, prefix string, patterns ...string) error {
		before := len(files)
		for _, pattern := range patterns {
			names, _ := fs.Glob(os.DirFS(folder), pattern) // the patterns are well formed
			for _, name := range names {
				data, err := os.ReadFile(filepath.Join(folder, name))
				if err != nil {
					return err
				}
				files = append(files, file{prefix + name, 0o644, data})
			}
		}
		if len(files) == before {
			return fmt.Errorf("%s has none of %v", folder, patterns)
		}
		return nil
	}
	if err := add(".", "", "LICENSE", "README.md", "CHANGELOG.md", "docs/*.md", "docs/*.svg", "docs/*.png",
		"integrations/spark/pyproject.toml", "integrations/spark/kn_spark/*.py"); err != nil {
		return nil, err
	}
	// The licences of the code that is linked in ask for their text to go with a binary.
	modules, err := tool.modules()
	if err != nil {
		return nil, err
	}
	for _, module := range modules {
		path, folder, _ := strings.Cut(module, " ")
		if err := add(folder, "licenses/"+path+"/", "LICENSE*", "NOTICE*"); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// A goTool runs the go command for one target, without the settings of the caller that would change a binary.
type goTool struct{ system, arch string }

func (g goTool) run(args ...string) (string, error) {
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "GOOS="+g.system, "GOARCH="+g.arch,
		"CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0", "GOWORK=off", "GOFLAGS=-trimpath -buildvcs=false")
	command.Stderr = os.Stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s for %s/%s: %w", args[0], g.system, g.arch, err)
	}
	return strings.TrimSpace(string(stdout)), nil
}

func (g goTool) build(name, version string, flags ...string) (file, error) {
	scratch, err := os.MkdirTemp("", "release")
	if err != nil {
		return file{}, err
	}
	defer os.RemoveAll(scratch)
	if g.system == "windows" {
		name += ".exe"
	}
	path := filepath.Join(scratch, name)
	args := append([]string{"build", "-ldflags=-s -w -X main.version=" + version, "-o", path}, flags...)
	if _, err := g.run(append(args, program)...); err != nil {
		return file{}, err
	}
	data, err := os.ReadFile(path)
	return file{name, 0o755, data}, err
}

// modules returns "PATH FOLDER" for Go itself, and for each other module that the program has code from.
func (g goTool) modules() ([]string, error) {
	const format = `{{if .Standard}}go {{.Root}}{{else if not .Module.Main}}{{.Module.Path}} {{.Module.Dir}}{{end}}`
	list, err := g.run("list", "-deps", "-f", format, program)
	return slices.Compact(slices.Sorted(strings.SplitSeq(list, "\n"))), err
}
