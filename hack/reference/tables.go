package main

import (
	"strings"

	"github.com/torpor/torpor/internal/core/keepawake"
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

func codesTable() string {
	text := header("Code", "Meaning")
	for _, entry := range keepawake.Catalogue() {
		text += row(code(entry.Code), entry.Meaning)
	}
	return text
}
