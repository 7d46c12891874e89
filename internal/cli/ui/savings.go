package ui

import (
	"encoding/csv"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/core/savings"
)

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
	own, note, err := archive.Prices(ctx)
	if err != nil {
		return err
	}
	prices := &own
	if own.Requests == (model.Requests{}) {
		prices = nil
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
	return send(x, daily)
}
