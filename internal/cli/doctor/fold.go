package doctor

import (
	"fmt"
	"strings"

	"github.com/torpor/torpor/internal/core/keepawake"
)

// A sameness is what the findings that are said once have in common.
type sameness struct {
	level           Level
	detail, setting string
}

func samenessOf(f Finding) sameness {
	if f.Code == keepawake.HeldAwake {
		// Each hold has an end of its own.
		return sameness{level: f.Level, detail: "it stays up: it is held awake, and torpor status says until when"}
	}
	return sameness{f.Level, f.Detail, f.Setting}
}

// Fold returns the findings with each said once, for all of its subjects. Its fix is that for the first of them.
func Fold(all []Finding) (folded []Finding) {
	const named = 3
	subjects := map[sameness][]string{}
	for _, f := range all {
		key := samenessOf(f)
		if subjects[key] = append(subjects[key], f.Subject); len(subjects[key]) == 1 {
			folded = append(folded, f)
		}
	}
	for i, f := range folded {
		key := samenessOf(f)
		names := subjects[key]
		if folded[i].Subject = strings.Join(names[:min(len(names), named)], ", "); len(names) > named {
			folded[i].Subject += fmt.Sprintf(" and %d more", len(names)-named)
		}
		if len(names) > 1 {
			folded[i].Detail = key.detail
		}
	}
	return folded
}
