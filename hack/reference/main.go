// Command reference writes the generated parts of the docs and of the chart's schema. With -check it only reports those that are stale.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/settings"
)

func main() {
	log.SetFlags(0)
	check := flag.Bool("check", false, "change nothing, and fail if a doc is stale")
	flag.Parse()
	if err := os.Unsetenv("KUBECONFIG"); err != nil { // It would show as a flag's default.
		log.Fatal(err)
	}
	values, err := chartValues("charts/torpor/values.yaml")
	if err != nil {
		log.Fatal(err)
	}
	codes, err := codesTable("internal/core/keepawake/reason.go")
	if err != nil {
		log.Fatal(err)
	}
	for _, part := range []part{
		inDoc("docs/settings.md", "settings", settingsTable()),
		inDoc("docs/settings.md", "risks", risksTable()),
		inDoc("docs/settings.md", "codes", codes),
		inDoc("docs/commands.md", "commands", commands()),
		inDoc("docs/install.md", "values", values),
		{"charts/torpor/values.schema.json", "settings", defaultNames(), `"^(torpor/)?(`, `)$"`},
	} {
		if err := part.write(*check); err != nil {
			log.Fatal(err)
		}
	}
}

// A part is the text between two marks in a file.
type part struct{ path, name, text, begin, end string }

func inDoc(path, name, text string) part {
	return part{path, name, text, "<!-- make reference writes the " + name + " here -->\n", "<!-- end of the " + name + " -->\n"}
}

// defaultNames returns the settings that the chart takes defaults for, as the alternatives of a pattern.
func defaultNames() string {
	var names []string
	for _, setting := range settings.Catalogue() {
		if setting.Key != settings.EnabledKey {
			names = append(names, strings.TrimPrefix(setting.Key, model.Prefix))
		}
	}
	return strings.Join(names, "|")
}

func (p part) write(onlyCheck bool) error {
	doc, err := os.ReadFile(p.path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(doc), p.begin)
	old, after, marked := strings.Cut(rest, p.end)
	switch {
	case !marked:
		return fmt.Errorf("%s lacks the two marks between which its %s go", p.path, p.name)
	case old == p.text:
		return nil
	case onlyCheck:
		return fmt.Errorf("the %s in %s are stale: run make reference", p.name, p.path)
	}
	return os.WriteFile(p.path, []byte(before+p.begin+p.text+p.end+after), 0o600) //nolint:gosec // A fixed path.
}
