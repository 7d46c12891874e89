package command

import (
	"path"
	"runtime/debug"
	"strings"
)

// version is set by the linker.
var version = "dev"

// standInsDir is where make lays out the stand-ins of modules that cannot be downloaded.
const standInsDir = ".standins"

// fullVersion is the version, and the modules that the program has stand-ins for.
func fullVersion() string {
	var replaced []string
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Replace != nil && path.Dir(module.Replace.Path) == standInsDir {
				replaced = append(replaced, strings.TrimPrefix(module.Path, "github.com/"))
			}
		}
	}
	if len(replaced) == 0 {
		return version
	}
	return version + ", with stand-ins for " + strings.Join(replaced, ", ")
}
