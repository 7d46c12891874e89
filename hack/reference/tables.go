package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/torpor/torpor/internal/core/risk"
	"github.com/torpor/torpor/internal/core/settings"
)

func row(cells ...string) string {
	for i := range cells {
		cells[i] = strings.ReplaceAll(cells[i], "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func header(cells ...string) string {
	return row(cells...) + strings.Repeat("|---", len(cells)) + "|\n"
}

func code[T ~string](text T) string { return "`" + string(text) + "`" }

func settingsTable() string {
	text := header("Key", "Default", "Meaning")
	for _, setting := range settings.Catalogue() {
		text += row(code(setting.Key), setting.Default, setting.Meaning)
	}
	return text
}

func risksTable() string {
	text := header("Risk", "Can be accepted", "Meaning")
	for _, check := range risk.Checks() {
		traits, acceptable := check.Traits(), "no"
		if traits.Acceptable {
			acceptable = "yes"
		}
		text += row(code(traits.Name), acceptable, traits.Meaning)
	}
	return text
}

// codesTable takes each code, with the comment beside it, from the source of package keepawake.
func codesTable(path string) (string, error) {
	source, err := os.ReadFile(path)
	text := header("Code", "Meaning")
	for _, match := range regexp.MustCompile(`\bCode = "([^"]*)" *(?:// )?(.*)`).FindAllStringSubmatch(string(source), -1) {
		if match[2] == "" || strings.Contains(text, "| "+code(match[1])+" |") {
			return "", fmt.Errorf("the code %s in %s needs a name of its own, and a comment", match[1], path)
		}
		text += row(code(match[1]), match[2])
	}
	return text, err
}
