// Package savingsstore keeps an install's daily totals of savings in ConfigMaps, and reads them for reports.
package savingsstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/torpor/torpor/internal/cluster/kube"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/savings"
	"github.com/torpor/torpor/internal/core/stored"
)

const (
	booksName = "torpor-savings"
	booksKey  = "books"
)

// monthName returns the ConfigMap that has the sheets which end in a day's month. The months take turns with a fixed set of
// names, which a Role can list.
func monthName(day time.Time) string {
	return fmt.Sprintf("%s-%d", booksName, (day.Year()*12+int(day.Month()))%(savings.Months+1))
}

// A Store is where the install in Home has its totals.
type Store struct {
	Clients *kube.Clients
	Home    string
}

// Homes returns the namespaces that have totals, whether or not they still have an install.
func Homes(ctx context.Context, clients *kube.Clients) (homes []string, err error) {
	list, err := clients.Typed.Core.ConfigMaps(metav1.NamespaceAll).List(ctx,
		metav1.ListOptions{FieldSelector: "metadata.name=" + booksName})
	if err != nil {
		return nil, fault.Wrap(err, "look for configmap/"+booksName)
	}
	for _, books := range list.Items {
		homes = append(homes, books.Namespace)
	}
	return homes, nil
}

// get returns an empty ConfigMap in place of one that does not exist. It has no owner, so that it outlasts the install.
func (s Store) get(ctx context.Context, name string) (*corev1.ConfigMap, error) {
	found, err := s.Clients.Typed.Core.ConfigMaps(s.Home).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		found = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"torpor/role": "savings"}}}
	} else if err != nil {
		return nil, fault.Wrap(err, "read "+s.title(name))
	}
	if found.BinaryData == nil {
		found.BinaryData = map[string][]byte{}
	}
	return found, nil
}

func (s Store) title(name string) string { return "configmap/" + name + " in " + s.Home }

func (s Store) put(ctx context.Context, object *corev1.ConfigMap) error {
	_, err := kube.Store(ctx, s.Clients.Typed.Core.ConfigMaps(s.Home), object)
	return fault.Wrap(err, "write "+s.title(object.Name))
}

// books returns empty ones if there are none. Damaged ones begin again at now, since to carry the records over once more
// would count the filed days twice.
func (s Store) books(ctx context.Context, now time.Time) (_ *corev1.ConfigMap, _ stored.Books, damage, err error) {
	object, err := s.get(ctx, booksName)
	if err != nil || object.ResourceVersion == "" {
		return object, stored.Books{}, nil, err
	}
	books, err := stored.Unpack[stored.Books](object.BinaryData[booksKey], s.title(booksName))
	if errors.As(err, new(stored.DamagedError)) {
		return object, stored.Books{Until: now}, err, nil
	}
	return object, books, nil, err
}

// Book adds what the entries have gained, and files the days that have ended. It returns any damage that it has written over.
func (s Store) Book(ctx context.Context, entries []savings.Entry, now time.Time) (damage, err error) {
	object, books, damage, err := s.books(ctx, now)
	if err != nil {
		return nil, err
	}
	books = savings.Keep(books, entries, now)
	var open []stored.Sheet
	for _, sheet := range books.Sheets {
		// A sheet is filed before it leaves the books. If that second write fails, the next booking files it again.
		if sheet = savings.Fit(sheet); !sheet.Last.Before(savings.Midnight(now)) {
			open = append(open, sheet)
			continue
		}
		err = s.file(ctx, sheet, now)
		if err != nil {
			return nil, err
		}
	}
	books.Sheets = open
	object.BinaryData[booksKey] = stored.Pack(object.BinaryData[booksKey], books)
	return damage, s.put(ctx, object)
}

func (s Store) file(ctx context.Context, sheet stored.Sheet, now time.Time) error {
	if sheet.Last.Before(savings.Oldest(now)) {
		return nil
	}
	month, err := s.get(ctx, monthName(sheet.Last))
	if err != nil {
		return err
	}
	maps.DeleteFunc(month.BinaryData, func(day string, _ []byte) bool { return day < savings.Oldest(now).Format(time.DateOnly) })
	month.BinaryData[sheet.Last.Format(time.DateOnly)] = stored.Pack(nil, sheet)
	return s.put(ctx, month)
}

// Sheets returns those that end on since or later, with what the entries have gained since the last booking. It leaves out
// what cannot be read, and says so in faults.
func (s Store) Sheets(ctx context.Context, entries []savings.Entry,
	since, now time.Time) (sheets []stored.Sheet, faults []error, err error) {
	_, books, damage, err := s.books(ctx, now)
	if err != nil {
		return nil, nil, err
	} else if damage != nil {
		faults = append(faults, damage)
	}
	sheets = savings.Book(books, entries, now).Sheets
	for first := since.AddDate(0, 0, 1-since.Day()); !first.After(now); first = first.AddDate(0, 1, 0) {
		month, err := s.get(ctx, monthName(first))
		if err != nil {
			return nil, nil, err
		}
		for day := first; day.Month() == first.Month(); day = day.Add(savings.Day) {
			packed, filed := month.BinaryData[day.Format(time.DateOnly)]
			if !filed || day.Before(since) || slices.ContainsFunc(sheets, func(s stored.Sheet) bool { return s.Last.Equal(day) }) {
				continue
			}
			if sheet, err := stored.Unpack[stored.Sheet](packed, day.Format(time.DateOnly)+" in "+s.title(month.Name)); err != nil {
				faults = append(faults, err)
			} else {
				sheets = append(sheets, sheet)
			}
		}
	}
	return sheets, faults, nil
}

const pricesName = "torpor-prices"

// Prices are for one hour of a core, a GiB and a GPU.
type Prices struct {
	model.Requests
	Currency string
}

// Of returns what some hours of requests cost.
func (p Prices) Of(hours model.Requests) float64 {
	return hours.CPU*p.CPU + hours.Memory*p.Memory + hours.GPU*p.GPU
}

// IsPrice reports whether a number can be one.
func IsPrice(number float64) bool { return number >= 0 && !math.IsInf(number, 0) }

// Prices returns those that the chart has been given, or the zero value.
func (s Store) Prices(ctx context.Context) (Prices, error) {
	object, err := s.get(ctx, pricesName)
	if err != nil {
		return Prices{}, err
	}
	prices := Prices{Currency: fault.Cut(object.Data["currency"], 10)}
	for key, price := range map[string]*float64{"cpu": &prices.CPU, "memory": &prices.Memory, "gpu": &prices.GPU} {
		if text := strings.TrimSpace(object.Data[key]); text != "" {
			if *price, err = strconv.ParseFloat(text, 64); err != nil || !IsPrice(*price) {
				return Prices{}, fmt.Errorf("%s has the %s price %q: give the chart's savings.prices.%[2]s as a number, such as 0.03",
					s.title(pricesName), key, fault.Cut(text, 30))
			}
		}
	}
	return prices, nil
}
