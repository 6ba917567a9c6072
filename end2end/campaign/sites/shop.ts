// The shop, as the campaign sees it: orders, their notes, cancels and a wallet.
import { Redis } from "../../support/redis";
import { type Order as ListedOrder, launchShop } from "../../support/shop";
import type { Random } from "../random";
import type { Fields, Intent, Site, Summary } from "../site";

type Order = ListedOrder & { product: string; note_version: number };
export type Account = { cents: number; orders: Order[] };
type Wish = "order" | "same order" | "note" | "cancel";

const PRODUCTS: Record<string, { name: string; cents: number }> = {
  beans: { name: "Espresso beans", cents: 1850 },
  mug: { name: "Stoneware mug", cents: 2400 },
  kettle: { name: "Pour-over kettle", cents: 6400 },
};
const AS_LOADED: Fields = {
  product: "beans",
  quantity: "1",
  name: "Demo customer",
  address: "1 Example Street, Sampletown",
};
const DEAREST: Fields = { product: "kettle", quantity: "99" };

export function shop(
  wishes: Partial<Record<Wish, number>> = { order: 3, "same order": 3, note: 3, cancel: 3 },
  mistakes = 0.25,
): Site<Account> {
  return {
    home: "/",
    launch,
    read: async (get) => ({
      cents: (await get<{ balance_cents: number }>("/api/account")).balance_cents,
      orders: await get("/api/orders"),
    }),
    facts: (account) => [...summary(account), ...account.orders.flatMap(noteFacts)],
    summary,
    readSummary,
    plan(random, account, done) {
      const live = account.orders.filter((order) => !order.cancelled);
      const affordable = done.filter(({ fields }) => cost(fields) <= account.cents);
      // A second note on one order can clash with the first, if its tab is behind.
      const noted = live.find((order) => order.note);
      if (noted && random.chance(0.6)) return saveNote(noted, done.length);
      const wish = random.weighted(wishes);
      if (wish === "note" && live.length) return saveNote(random.pick(live), done.length);
      if (wish === "cancel" && live.length) return cancel(random.pick(live));
      const again = wish === "same order" && affordable.length > 0;
      const fields = again ? random.pick(affordable).fields : drawOrder(random, account);
      const intent = placeOrder(fields);
      const mistake = random.chance(mistakes) ? drawMistake(random, fields, account) : undefined;
      return { ...intent, mistake, repeats: done.some(({ fact }) => fact === intent.fact) };
    },
  };
}

async function launch(): Promise<AsyncDisposable & { port: number }> {
  const redis = await Redis.launch();
  const server = await launchShop({ REDIS_URL: redis.url, SHOP_LAB: undefined, RUST_LOG: "warn" });
  return {
    port: server.port,
    async [Symbol.asyncDispose](): Promise<void> {
      await server[Symbol.asyncDispose]();
      await redis[Symbol.asyncDispose]();
    },
  };
}

function drawOrder(random: Random, account: Account): Fields {
  const changes: Fields[] = [
    {},
    { quantity: `${random.between(2, 9)}` },
    { product: random.pick(["mug", "kettle"]) },
    { address: `${random.between(2, 99)} Mill Lane` },
    { product: "mug", name: `名前 "O'Neil" & <b>` },
    canAfford(account, DEAREST) ? DEAREST : {},
  ];
  return { ...AS_LOADED, ...random.pick(changes) };
}

function drawMistake(random: Random, fields: Fields, account: Account): Fields {
  const overspend = { ...fields, ...DEAREST, quantity: "98" };
  if (!canAfford(account, overspend) && random.chance(0.7)) return overspend;
  return { ...fields, quantity: random.pick([`${fields.quantity}x`, "0", "100"]) };
}

function placeOrder(fields: Fields): Intent {
  const { product, quantity, name, address } = fields;
  const fact = `ordered ${quantity} × ${PRODUCTS[product].name} for ${name}, ${address}`;
  return {
    fact,
    apply: (facts) => [...addToWallet(facts, -cost(fields)), fact],
    form: ".checkout form",
    button: ".pay button",
    lastField: "#address",
    fields,
    updatesSummary: true,
  };
}

function saveNote(order: Order, serial: number): Intent {
  const note = `Ring bell ${serial}`;
  const [fact] = noteFacts({ ...order, note, note_version: order.note_version + 1 });
  const form = `form[action$="/save-note"]:has([value="${order.number}"])`;
  return {
    fact,
    apply: (facts) => [...facts.filter((old) => !noteFacts(order).includes(old)), fact],
    form,
    button: `${form} button`,
    lastField: `${form} [name=note]`,
    fields: { note },
    overwrites: order.note,
    updatesSummary: false,
  };
}

function cancel(order: Order): Intent {
  const fact = `cancelled ${order.number}`;
  const form = `form[action$="/cancel-order"]:has([value="${order.number}"])`;
  return {
    fact,
    apply: (facts) => [...addToWallet(facts, order.total_cents), fact],
    form,
    button: `${form} button`,
    lastField: `${form} [name=confirm]`,
    fields: { confirm: "yes" },
    updatesSummary: true,
  };
}

/** Not a number unless the fields are an order's. */
function cost({ product, quantity }: Fields): number {
  return PRODUCTS[product]?.cents * Number(quantity);
}

function canAfford(account: Account, fields: Fields): boolean {
  return cost(fields) <= account.cents;
}

function addToWallet(facts: string[], cents: number): string[] {
  return facts.map((fact) => fact.replace(/(?<=^wallet )\d+/, (old) => `${Number(old) + cents}`));
}

/** The version counts the saves. */
function noteFacts({ number, note, note_version }: Order): string[] {
  return note_version ? [`noted "${note}" on ${number}, version ${note_version}`] : [];
}

function summary({ cents, orders }: Account): string[] {
  return [
    `wallet ${cents}`,
    ...orders.map((o) => `ordered ${o.quantity} × ${o.product} for ${o.name}, ${o.address}`),
    ...orders.filter((order) => order.cancelled).map((order) => `cancelled ${order.number}`),
  ];
}

function readSummary(): Summary {
  const text = (within: ParentNode, selector: string): string =>
    within.querySelector(selector)?.textContent ?? "";
  const facts = [`wallet ${Number(text(document, ".wallet p").replace(/\D/g, ""))}`];
  for (const row of document.querySelectorAll(".order")) {
    facts.push(`ordered ${text(row, "h3")} for ${text(row, "p:has(bdi)")}`);
    if (text(row, ".badge") === "Refunded") facts.push(`cancelled ${text(row, "code")}`);
  }
  return { facts, admitsStale: document.body.innerText.includes("ay be out of date") };
}
