package ui

import (
	"cmp"
	"context"
	"encoding/csv"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/savings"
)

type savingsScreen struct {
	status.DailySavings
	// ByTime means that its groups are days or months, whose order stays.
	ByTime bool `json:"byTime"`
}

func serveSavings(x *exchange) (err error) {
	ctx, given, now := x.request.Context(), x.request.URL.Query(), time.Now()
	q := savings.Query{By: given.Get("by"), Namespace: given.Get("namespace"), Selector: labels.Everything()}
	if q.Since, err = status.ParseSince(given.Get("since"), now); err != nil {
		return badRequest(err)
	} else if err := q.Check(); err != nil {
		return badRequest(err)
	}
	apps, err := x.Apps(ctx, q.Namespace)
	if err != nil {
		return err
	}
	archive, err := status.OpenArchive(ctx, x.Clients, q.Namespace, apps)
	if err != nil {
		return err
	}
	prices, note, err := pricesOf(ctx, archive)
	if err != nil {
		return err
	}
	daily, err := archive.Daily(ctx, q, prices, now)
	switch {
	case err != nil:
		return err
	case given.Get("format") == "csv":
		x.response.Header().Set("Content-Type", "text/csv")
		return csv.NewWriter(x.response).WriteAll(daily.CSV())
	case note != "":
		daily.Notes = append(daily.Notes, note)
	}
	return send(x, savingsScreen{daily, q.ByTime()})
}

// pricesOf returns the install's prices, or nil with a note that says why.
func pricesOf(ctx context.Context, archive *status.Archive) (*status.Prices, string, error) {
	prices, note, err := archive.Prices(ctx)
	switch {
	case prices.Requests != model.Requests{}:
		return &prices, note, err
	case archive.Unseen():
		return nil, "this account may not look for the install, so it sees no prices: add it to the chart's savings.readers", err
	}
	return nil, cmp.Or(note, "to see money, set the chart's savings.prices"), err
}
