// The booking example, as the campaign sees it: htmx forms under the script tag.
import { type Booking, launchBooking } from "../../support/booking";
import type { Random } from "../random";
import type { Fields, Intent, Site, Summary } from "../site";

type Wish = "book" | "same booking" | "cancel";

const WISHES: Record<Wish, number> = { book: 4, "same booking": 3, cancel: 2 };
/** Neighbours, so that a swap can move one tour's button to where another's was. */
const TOURS = [1, 1, 2, 3, 26, 50];

export function booking(htmx: 2 | 4): Site<Booking[]> {
  return {
    home: "/",
    launch: () => launchBooking(htmx),
    read: (get) => get("/bookings.json"),
    facts,
    summary: facts,
    readSummary,
    plan(random, bookings, done) {
      const live = bookings.filter(({ cancelled }) => !cancelled);
      const wish = random.weighted(WISHES);
      if (wish === "cancel" && live.length) return cancel(random.pick(live));
      const again = wish === "same booking" && bookings.length > 0;
      const intent = book(again ? random.pick(bookings) : draw(random));
      const mistake: Fields = { ...intent.fields, seats: random.pick(["0", "5", "two"]) };
      return {
        ...intent,
        mistake: random.chance(0.25) ? mistake : undefined,
        repeats: done.some(({ fact }) => fact === intent.fact),
      };
    },
  };
}

type Details = Pick<Booking, "tour" | "name" | "seats">;

function draw(random: Random): Details {
  const name = random.pick(["Ada", "Bo", `名前 "O'Neil" & <b>`]);
  return { tour: random.pick(TOURS), name, seats: random.between(1, 4) };
}

function book(details: Details): Intent {
  const [fact, form] = [booked(details), `#tour-${details.tour} form`];
  return {
    fact,
    apply: (facts) => [...facts, fact],
    form,
    button: `${form} > button`,
    lastField: `${form} [name=seats]`,
    fields: { name: details.name, seats: `${details.seats}` },
    updatesSummary: true,
  };
}

function cancel({ number }: Booking): Intent {
  const [fact, form] = [`cancelled ${number}`, `[data-number="${number}"] form`];
  return {
    fact,
    apply: (facts) => [...facts, fact],
    form,
    button: `${form} > button`,
    lastField: `${form} [name=confirm]`,
    fields: { confirm: "yes" },
    updatesSummary: true,
  };
}

function booked({ tour, name, seats }: Details): string {
  return `booked Tour ${tour}: ${seats} for ${name}`;
}

function facts(bookings: Booking[]): string[] {
  const cancelled = bookings.filter(({ cancelled }) => cancelled);
  return [...bookings.map(booked), ...cancelled.map(({ number }) => `cancelled ${number}`)];
}

function readSummary(): Summary {
  const facts: string[] = [];
  for (const row of document.querySelectorAll<HTMLElement>("#bookings [data-number]")) {
    facts.push(`booked ${row.querySelector("p")?.textContent}`);
    if (row.querySelector("strong")) facts.push(`cancelled ${row.dataset.number}`);
  }
  return { facts, admitsStale: false };
}
