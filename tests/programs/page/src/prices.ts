export interface Item {
  name: string;
  price: number;
}

export const COUPONS: Record<string, { percent: number }> = { SPRING: { percent: 10 } };

export function total(items: Item[]): number {
  let sum = 0; // mark: total
  for (const item of items) {
    sum += item.price; // mark: add
  }
  return sum; // mark: summed
}

export function discounted(amount: number, code: string): number {
  const coupon = COUPONS[code]; // mark: lookup
  return amount * (1 - coupon.percent / 100); // mark: throws
}
