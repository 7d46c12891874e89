package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/torpor/torpor/internal/cli/status"
	"github.com/torpor/torpor/internal/cluster/savingsstore"
	"github.com/torpor/torpor/internal/core/fault"
	"github.com/torpor/torpor/internal/core/model"
	"github.com/torpor/torpor/internal/process/command"
)

// priceFlags overrule the install's prices.
type priceFlags struct{ prices status.Prices }

func (f *priceFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Float64Var(&f.prices.CPU, "cpu-price", 0, "price of one core for an hour, in place of the install's")
	flags.Float64Var(&f.prices.Memory, "memory-price", 0, "price of one GiB for an hour, in place of the install's")
	flags.Float64Var(&f.prices.GPU, "gpu-price", 0, "price of one GPU for an hour, in place of the install's")
	flags.StringVar(&f.prices.Currency, "currency", "", "what the prices are in, such as EUR")
}

func (f *priceFlags) check() error {
	for _, price := range []float64{f.prices.CPU, f.prices.Memory, f.prices.GPU} {
		if !savingsstore.IsPrice(price) {
			return command.Usage(fmt.Sprintf("%g is not a price: give one of 0 or more, such as 0.03", price))
		}
	}
	return nil
}

// pricesOf returns the install's prices, with each overruled by its flag. It returns nil if there are none.
func (f *priceFlags) pricesOf(ctx context.Context, k *call, archive *status.Archive) (*status.Prices, error) {
	prices, note, err := archive.Prices(ctx)
	if err != nil {
		return nil, err
	}
	priced := prices.Requests != model.Requests{}
	for flag, price := range map[string]struct{ own, given *float64 }{
		"cpu-price": {&prices.CPU, &f.prices.CPU}, "memory-price": {&prices.Memory, &f.prices.Memory},
		"gpu-price": {&prices.GPU, &f.prices.GPU},
	} {
		if k.cmd.Flags().Changed(flag) {
			*price.own, priced = *price.given, true
		}
	}
	prices.Currency = cmp.Or(fault.Text(f.prices.Currency), prices.Currency)
	if priced {
		return &prices, nil
	} else if note != "" {
		k.Warn(note)
	}
	return nil, nil
}
