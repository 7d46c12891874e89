package savings

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/torpor/torpor/internal/core/app"
	"github.com/torpor/torpor/internal/core/stored"
)

// SheetBytes is the most that a sheet takes when it is stored, so that a month fits into one ConfigMap.
const SheetBytes = 32 << 10

const (
	mostDropped = 50
	// everyLabel is the one that a sheet names as dropped if it has no labels at all.
	everyLabel = "*"
)

func dropped(sheet stored.Sheet, key string) bool {
	return slices.Contains(sheet.Dropped, key) || slices.Contains(sheet.Dropped, everyLabel)
}

// Fit returns a sheet that takes at most SheetBytes. It drops the labels that have the most values first, and so keeps
// such as a team's for longest. The sums stay as they are.
func Fit(sheet stored.Sheet) stored.Sheet {
	for len(stored.Pack(nil, sheet)) > SheetBytes {
		values := map[string]sets.Set[string]{}
		for _, row := range sheet.Rows {
			for key, value := range row.Labels {
				if values[key] == nil {
					values[key] = sets.New[string]()
				}
				values[key].Insert(value)
			}
		}
		if len(values) == 0 {
			break
		}
		keys := slices.SortedFunc(maps.Keys(values), func(a, b string) int {
			return cmp.Or(len(values[b])-len(values[a]), rank(a)-rank(b), cmp.Compare(a, b))
		})
		// Apps may have keys of their own, and to name thousands of those would not fit either.
		if sheet.Dropped = slices.Concat(sheet.Dropped, keys[:1]); len(sheet.Dropped) > mostDropped {
			sheet.Dropped = []string{everyLabel}
		}
		sheet = merge(sheet)
	}
	return sheet
}

// rank is higher for the labels that reports use by themselves.
func rank(key string) int { return slices.Index([]string{app.WorkloadLabel, app.NamespaceLabel}, key) }
