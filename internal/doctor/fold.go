package doctor

import (
	"fmt"
	"strings"
)

// Fold returns the findings with each said once, for all of its subjects. Its fix is that for the first of them.
func Fold(all []Finding) (folded []Finding) {
	const named = 3
	type sameness struct {
		level           Level
		detail, setting string
	}
	subjects := map[sameness][]string{}
	for _, f := range all {
		key := sameness{f.Level, f.Detail, f.Setting}
		if subjects[key] = append(subjects[key], f.Subject); len(subjects[key]) == 1 {
			folded = append(folded, f)
		}
	}
	for i, f := range folded {
		names := subjects[sameness{f.Level, f.Detail, f.Setting}]
		if folded[i].Subject = strings.Join(names[:min(len(names), named)], ", "); len(names) > named {
			folded[i].Subject += fmt.Sprintf(" and %d more", len(names)-named)
		}
	}
	return folded
}
