/** The greatest common divisor. That of 0 and `n` is `n`. */
export function gcd(a: number, b: number): number {
  return b === 0 ? a : gcd(b, a % b);
}
