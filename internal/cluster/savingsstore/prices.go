package savingsstore

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
)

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
				return Prices{}, fmt.Errorf("%s has the %s price %q: give the chart's savings.prices.%[2]s as a number, such as 0.03", s.title(pricesName), key, fault.Cut(text, 30))
			}
		}
	}
	return prices, nil
}
