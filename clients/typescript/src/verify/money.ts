// The places are ISO 4217's. A browser's own follow local habit, and would show some currencies a hundred times too large.
const places = Object.entries({ 0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF", 2: "XCD XCG", 3: "BHD IQD JOD KWD LYD OMR TND", 4: "CLF UYW" });
const symbols = new Map(Object.entries({ USD: "$", EUR: "€", GBP: "£", JPY: "¥" }));

/** Minor units as "$84.49" or "1,250.00 CHF". Where the size of a unit is not known, as with a token, they stay units. */
export function money(amount: string, currency: string): string {
  const listed = places.find(([, codes]) => codes.split(" ").includes(currency));
  if (!listed && (currency.startsWith("X") || !Intl.supportedValuesOf("currency").includes(currency))) return `${amount} units of ${currency}`;
  const decimals = Number(listed?.[0] ?? 2);
  const whole = (BigInt(amount) / 10n ** BigInt(decimals)).toLocaleString("en-US");
  const number = decimals ? `${whole}.${amount.padStart(decimals, "0").slice(-decimals)}` : whole;
  return symbols.has(currency) ? symbols.get(currency) + number : `${number} ${currency}`;
}
