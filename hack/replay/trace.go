package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// mostMinutes is ten years.
const mostMinutes = 3650 * 24 * 60

// A trace says in which slots of time each client has made requests.
type trace struct {
	slot    time.Duration
	slots   int
	clients []client
}

type client struct {
	name string
	// used is in order.
	used []int
}

// readTrace reads a text whose first line is a slot's minutes and the number of slots. Each further line is a client,
// and then its used slots, from 0.
func readTrace(text string) (t trace, err error) {
	number, lines := 0, map[string]int{}
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		fields := strings.Fields(line)
		switch number++; {
		case len(fields) == 0:
		case t.slots == 0:
			err = t.readHead(fields)
		case lines[fields[0]] > 0:
			err = fmt.Errorf("client %q is on line %d too: give each one line", fields[0], lines[fields[0]])
		default:
			lines[fields[0]], err = number, t.readClient(fields)
		}
		if err != nil {
			return t, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if len(t.clients) == 0 {
		return t, errors.New("it has no client: after the first line, give each one's name and its used slots")
	}
	return t, nil
}

func (t *trace) readHead(fields []string) error {
	if len(fields) == 2 {
		minutes, badMinutes := strconv.Atoi(fields[0])
		slots, badSlots := strconv.Atoi(fields[1])
		if badMinutes == nil && badSlots == nil && minutes > 0 && slots > 0 && slots <= mostMinutes/minutes {
			t.slot, t.slots = time.Duration(minutes)*time.Minute, slots
			return nil
		}
	}
	return errors.New("give a slot's minutes and the number of slots, such as 10 2016, for up to ten years")
}

func (t *trace) readClient(fields []string) error {
	c := client{name: fields[0]}
	for _, field := range fields[1:] {
		slot, err := strconv.Atoi(field)
		if err != nil || slot < 0 || slot >= t.slots {
			return fmt.Errorf("%q is no slot: give whole numbers from 0 to %d, with spaces between them", field, t.slots-1)
		}
		c.used = append(c.used, slot)
	}
	slices.Sort(c.used)
	c.used = slices.Compact(c.used)
	t.clients = append(t.clients, c)
	return nil
}

// mostlyIdle returns the trace with the clients that have some use, and are idle in over half of the slots.
func (t trace) mostlyIdle(leastUsed int) trace {
	t.clients = slices.DeleteFunc(slices.Clone(t.clients), func(c client) bool { return len(c.used) < leastUsed || 2*len(c.used) >= t.slots })
	return t
}
