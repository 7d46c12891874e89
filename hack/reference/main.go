// Command reference writes the generated parts of the docs. With -check it only reports those that are stale.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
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
		{"docs/settings.md", "settings", settingsTable()},
		{"docs/settings.md", "risks", risksTable()},
		{"docs/settings.md", "codes", codes},
		{"docs/commands.md", "commands", commands()},
		{"docs/install.md", "values", values},
	} {
		if err := part.write(*check); err != nil {
			log.Fatal(err)
		}
	}
}

// A part is the text between two comments of a doc.
type part struct{ path, name, text string }

func (p part) write(onlyCheck bool) error {
	doc, err := os.ReadFile(p.path)
	if err != nil {
		return err
	}
	begin, end := "<!-- make reference writes the "+p.name+" here -->\n", "<!-- end of the "+p.name+" -->\n"
	before, rest, _ := strings.Cut(string(doc), begin)
	old, after, marked := strings.Cut(rest, end)
	switch {
	case !marked:
		return fmt.Errorf("%s lacks the two comments between which its %s go", p.path, p.name)
	case old == p.text:
		return nil
	case onlyCheck:
		return fmt.Errorf("the %s in %s are stale: run make reference", p.name, p.path)
	}
	return os.WriteFile(p.path, []byte(before+begin+p.text+end+after), 0o600) //nolint:gosec // A fixed path.
}
