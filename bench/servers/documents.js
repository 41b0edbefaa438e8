// The pages and tables that tools return. Each is made once, so that a row measures the engine and not the handler.

/** How many different pages there are, and how many tables. */
export const DOCUMENTS = 8;

const PAGE_BYTES = 40_000;
const TABLE_ROWS = 200;
const CITIES = ['Hamburg', 'Zürich', 'São Paulo', 'Lyon', '東京', 'Portland', 'Kraków'];

const sourceBlock = (n) => String.raw`
/** Formats the price of item ${n} — "net" or "gross" — for a customer in ${CITIES[n % CITIES.length]}. */
export function formatPrice${n}(amount, { currency = "EUR", gross = false } = {}) {
  if (!Number.isFinite(amount)) throw new TypeError("Expected a number, got \"" + amount + "\"");
  const total = gross ? amount * 1.${10 + (n % 15)} : amount;
  const digits = total.toFixed(2).replace(/\B(?=(\d{3})+\.)/g, ",");
  return currency === "EUR" ? digits + " €" : currency + " " + digits;
}
`;

function makePage(number) {
  let page = '';
  for (let n = number * 1000; Buffer.byteLength(page) < PAGE_BYTES; n++) page += sourceBlock(n);
  return page;
}

const makeTable = (number) => ({
  rows: Array.from({ length: TABLE_ROWS }, (_, n) => ({
    id: number * 1000 + n,
    name: `Customer ${number}-${n}`,
    city: CITIES[(number + n) % CITIES.length],
    balance: n * 13 + 0.25,
    active: n % 3 !== 0,
  })),
});

/** The values are parsed from JSON, so that their strings are flat, as those from a file or a database would be. */
function madeOnce(make) {
  const made = [];
  return (number) => (made[number] ??= JSON.parse(JSON.stringify(make(number))));
}

/** 40 kB of source code, with quotes, backslashes, line breaks and a few characters beyond Latin-1. */
export const pageOf = madeOnce(makePage);

/** `{ rows }`: 200 records of five fields. */
export const tableOf = madeOnce(makeTable);
