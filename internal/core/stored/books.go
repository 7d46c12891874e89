package stored

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/core/model"
)

// This file has the daily totals of savings, which outlast their apps. Both formats are JSON under gzip.

// BooksVersion is the format of the Books and the Sheets that this Torpor writes.
const BooksVersion = 1

// mostUnpacked is far above what either format takes.
const mostUnpacked = 64 << 20

// Totals are the sums of some apps over some time.
type Totals struct {
	Seconds float64 `json:"seconds,omitempty"`
	Asleep  float64 `json:"asleep,omitempty"`
	// Wakes and Avoided have fractions where a total was spread over days.
	Wakes   float64        `json:"wakes,omitempty"`
	Avoided float64        `json:"avoided,omitempty"`
	Saved   model.Requests `json:"saved,omitzero"`
}

// A Row has the totals of the apps with some labels.
type Row struct {
	Labels labels.Set `json:"labels,omitempty"`
	DryRun bool       `json:"dryRun,omitempty"`
	// From is the row's first day, if that is after its sheet's.
	From time.Time `json:"from,omitzero"`
	Totals
}

// A Sheet has the rows of one day in UTC. It covers several if nobody has kept the books on those.
type Sheet struct {
	Version int `json:"version"`
	// First and Last are the midnights at which its first and its last day begin.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Dropped are the labels that were left out, so that the rows would fit.
	Dropped []string `json:"dropped,omitempty"`
	Rows    []Row    `json:"rows"`
}

// Books have the sheets that are not filed yet, and how much of each app's record is on a sheet.
type Books struct {
	Version int       `json:"version"`
	Until   time.Time `json:"until"`
	// Booked is by a digest of the app's name, and of the time from which its record counts.
	Booked map[string]Totals `json:"booked"`
	Sheets []Sheet           `json:"sheets"`
}

// Pack returns the stored form. old is what it replaces, or nil.
func Pack[T Books | Sheet](old []byte, value T) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, Rewrite(unzip(old), value)) // A Buffer takes everything.
	_ = writer.Close()
	return packed.Bytes()
}

func unzip(packed []byte) string {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return ""
	}
	text, err := io.ReadAll(io.LimitReader(reader, mostUnpacked))
	if err != nil {
		return ""
	}
	return string(text)
}

// A DamagedError says that books or a sheet cannot be read by any Torpor.
type DamagedError struct{ What string }

func (e DamagedError) Error() string { return fmt.Sprint(e.What, " is damaged") }

// Unpack reads the stored form. what names it in errors.
func Unpack[T Books | Sheet](packed []byte, what string) (T, error) {
	var value, none T
	readable, err := decode(unzip(packed), BooksVersion, what, &value)
	switch {
	case err != nil:
		return none, err
	case !readable:
		return none, DamagedError{what}
	}
	return value, nil
}
