// Amounts have no upper bound, so they are bigints, for which Math has no min or max.
export const least = (a: bigint, b: bigint): bigint => (a < b ? a : b);
export const most = (a: bigint, b: bigint): bigint => (a > b ? a : b);
